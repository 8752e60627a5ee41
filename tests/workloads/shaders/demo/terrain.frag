#version 450
#extension GL_GOOGLE_include_directive : require
// Blends sand, grass, rock and cobbled streets by height, slope and place.
#include "g_buffer.glsl"
#include "noise.glsl"

// The distance to the nearest of some scattered points.
float cobbles(vec2 p) {
    float nearest = 1.0;
    for (int i = 0; i < 9; i++) {
        vec2 cell = floor(p) + vec2(i % 3 - 1, i / 3 - 1);
        nearest = min(nearest, distance(p, cell + vec2(hash(cell), hash(cell + 17.0))));
    }
    return nearest;
}

void main() {
    vec3 p = surface.world;
    float patches = fractal_noise(0.5 * p.xz, 5);
    vec3 albedo = mix(vec3(0.07, 0.2, 0.03), vec3(0.3, 0.4, 0.08), patches);
    albedo = mix(vec3(0.3, 0.27, 0.24) * (0.5 + patches), albedo, smoothstep(0.55, 0.75, surface.normal.y));
    albedo = mix(vec3(0.75, 0.62, 0.4), albedo, smoothstep(0.5, 0.9, p.y + 0.5 * patches - 0.2));
    float radius = length(p.xz) + 0.5 * patches - 0.25;
    float street = min(min(radius - 4.9, abs(radius - 8.3) - 0.7), max(abs(p.x) - 0.6, radius - 14.0));
    vec3 stone = vec3(0.45, 0.39, 0.33) * (1.1 - 0.6 * cobbles(2.5 * p.xz));
    store(mix(stone, albedo, smoothstep(-0.2, 0.2, street)), 0.0, surface.normal);
}
