#version 450
#extension GL_GOOGLE_include_directive : require
// Mottles leaves.
#include "g_buffer.glsl"
#include "noise.glsl"

void main() {
    float leaves = fractal_noise(4.0 * (surface.world.xz + surface.world.y), 2);
    store(surface.color * (0.6 + leaves), 0.0, surface.normal + vec3(0, leaves, 0));
}
