#version 450
#extension GL_GOOGLE_include_directive : require
// Adds bloom, exposes, and maps to display values.
#define TARGET_FORMAT rgba8
#include "post.glsl"

layout(binding = 1) readonly buffer Luminance { uint sum; uint count; };
layout(binding = 5) uniform sampler2D bloom;

vec3 shade(vec2 uv) {
    float exposure = 0.3 / (0.15 + float(sum) / (256.0 * float(count)));
    float vignette = 1.0 - 0.7 * dot(uv - 0.5, uv - 0.5);
    vec3 x = (tap(uv, vec2(0)) + 0.35 * textureLod(bloom, uv, 0.0).rgb) * exposure * vignette;
    // Narkowicz's fit of the ACES curve.
    vec3 mapped = x * (2.51 * x + 0.03) / (x * (2.43 * x + 0.59) + 0.14);
    return pow(clamp(mapped, 0.0, 1.0), vec3(1.0 / 2.2));
}
