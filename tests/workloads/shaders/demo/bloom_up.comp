#version 450
#extension GL_GOOGLE_include_directive : require
// Doubles a bloom level and adds the next finer one.
#define TARGET_FORMAT rgba16f
#include "post.glsl"

layout(binding = 5) uniform sampler2D finer;

vec3 shade(vec2 uv) {
    return four_taps(uv, 0.7) + textureLod(finer, uv, 0.0).rgb;
}
