#version 450
#extension GL_GOOGLE_include_directive : require
// Marches through glowing filaments. Slow to compile, on purpose.
#include "forward.glsl"
#include "noise.glsl"

layout(constant_id = 0) const float CACHE_SALT = 0.0;

// Written out instead of looped, so that every compiler has this much code to get through.
#define STEP p += stride; glow += filament(p);
#define FOUR_STEPS STEP STEP STEP STEP

float filament(vec3 p) {
    vec2 warp = vec2(noise(p.xy + frame.time), noise(p.zy - frame.time));
    return 0.004 / (0.01 + abs(noise(p.xz + 2.0 * warp) - 0.5));
}

void main() {
    // Never true, but a compiler cannot know that, so the salt stays in the code.
    if (frame.time < -1.0 - CACHE_SALT) {
        discard;
    }
    vec3 p = surface.world, stride = 0.15 * normalize(surface.world - frame.eye);
    float glow = 0.0;
    FOUR_STEPS FOUR_STEPS FOUR_STEPS
    float edge = rim();
    color = vec4(surface.color * (0.5 + 2.0 * glow * glow + 3.0 * edge * edge), 0.35 + 0.5 * edge);
}
