#version 450
#extension GL_GOOGLE_include_directive : require
// Shades waves that reflect the sky and refract the sea bed.
#include "cost.glsl"
#include "forward.glsl"
#include "noise.glsl"

layout(binding = 5) uniform sampler2D refraction;

float waves(vec2 p) {
    return fractal_noise(p * vec2(0.5, 0.9) + 0.4 * frame.time, 3);
}

vec4 shade(vec3 world) {
    vec2 p = world.xz;
    float range = distance(world, frame.eye), height = waves(p);
    vec2 slope = (height - vec2(waves(p + vec2(0.1, 0)), waves(p + vec2(0, 0.1)))) * 90.0 / (range + 20.0);
    vec3 normal = normalize(vec3(slope.x, 1.0, slope.y)), direction = (world - frame.eye) / range;

    float bed = texelFetch(normals, ivec2(gl_FragCoord.xy + CARRY * p), 0).w;
    float depth = bed > 0.0 ? max(bed - dot(world - frame.eye, frame.forward), 0.0) : 99.0;
    vec3 below = textureLod(refraction, gl_FragCoord.xy / frame.size + 0.02 * slope, 0.0).rgb * vec3(0.4, 0.9, 0.9);
    below = mix(below, vec3(0.01, 0.07, 0.12), smoothstep(0.0, 5.0, depth));

    float fresnel = 0.04 + 0.96 * pow(clamp(1.0 + dot(direction, normal), 0.001, 1.0), 4.0);
    vec3 water = mix(below, sky_color(reflect(direction, normal)), fresnel);
    water += 0.5 * (1.0 - smoothstep(0.0, height + 0.01, depth));
    return vec4(water, 1.0 - smoothstep(120.0, 360.0, range));
}

void main() {
    vec4 shaded = vec4(0.0);
    for (int left = repeats(); left > 0; left--) {
        shaded = shade(surface.world + CARRY * shaded.rgb);
    }
    color = shaded;
}
