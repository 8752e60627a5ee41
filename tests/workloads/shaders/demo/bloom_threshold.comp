#version 450
#extension GL_GOOGLE_include_directive : require
// Keeps what is bright enough to bloom, and sums luminance for the exposure.
#define TARGET_FORMAT rgba16f
#include "post.glsl"

// Integers, because their sum does not depend on the order of the additions.
layout(binding = 1) buffer Luminance { uint sum; uint count; };

vec3 shade(vec2 uv) {
    vec3 color = four_taps(uv, 0.5);
    if (gl_LocalInvocationIndex == 0) {
        atomicAdd(sum, uint(256.0 * min(luminance(color), 16.0)));
        atomicAdd(count, 1);
    }
    return max(color - 1.2, 0.0);
}
