#version 450
#extension GL_GOOGLE_include_directive : require
// Shades a square with as little work as possible.
#include "quad.glsl"

layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 color;

void main() {
    color = vec4(quad.color.rgb * (0.75 + 0.25 * uv.y), quad.color.a);
}
