#version 450
#extension GL_GOOGLE_include_directive : require
// Stores the vertex colour, which glows where it is above 1.
#include "g_buffer.glsl"

void main() {
    float glow = step(1.5, surface.color.r);
    store(surface.color / (1.0 + glow), glow, surface.normal);
}
