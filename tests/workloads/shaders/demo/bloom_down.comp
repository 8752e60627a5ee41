#version 450
#extension GL_GOOGLE_include_directive : require
// Halves a bloom level.
#define TARGET_FORMAT rgba16f
#include "post.glsl"

vec3 shade(vec2 uv) {
    return 0.6 * four_taps(uv, 1.0) + 0.4 * four_taps(uv, 2.0);
}
