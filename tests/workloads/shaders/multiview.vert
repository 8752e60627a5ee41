#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_multiview : require
// Places one square, shifted differently for each view.
#include "quad.glsl"

layout(location = 0) out vec2 uv;

void main() {
    vec2 corner = CORNERS[gl_VertexIndex];
    uv = corner * 0.5 + 0.5;
    gl_Position = place(corner);
    gl_Position.x += (float(gl_ViewIndex) - 0.5) * quad.depth;
    // Clear of the edges: lavapipe 22.3 can put a clipped triangle in the wrong view.
    gl_Position.xy *= 0.7;
}
