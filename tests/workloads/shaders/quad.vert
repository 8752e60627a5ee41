#version 450
#extension GL_GOOGLE_include_directive : require
// Places one square.
#include "quad.glsl"

layout(location = 0) out vec2 uv;

void main() {
    vec2 corner = CORNERS[gl_VertexIndex];
    uv = corner * 0.5 + 0.5;
    gl_Position = place(corner);
}
