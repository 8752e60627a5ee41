#version 450
#extension GL_GOOGLE_include_directive : require
// Bends a tree in the wind.
#include "vertex.glsl"
#include "noise.glsl"

void main() {
    float gust = fractal_noise(0.2 * origin_and_angle.xz + frame.time, 2) - 0.4;
    emit(position + vec3(0.08 * gust * position.y * position.y, 0, 0), origin_and_angle.xyz, origin_and_angle.w);
}
