#version 450
#extension GL_GOOGLE_include_directive : require
// Inverts what the previous subpass drew.
#include "quad.glsl"

layout(input_attachment_index = 0, binding = 3) uniform subpassInput previous;
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 color;

void main() {
    color = vec4((1.0 - subpassLoad(previous).rgb) * (0.75 + 0.25 * uv.x), 1.0);
}
