#version 450
#extension GL_GOOGLE_include_directive : require
// Paints plaster, roof tiles and lit windows.
#include "g_buffer.glsl"
#include "noise.glsl"

void main() {
    vec3 local = surface.world - surface.origin.xyz;
    vec2 wall = vec2(dot(local.xz, vec2(surface.normal.z, -surface.normal.x)), local.y);
    vec3 albedo = surface.color * (0.8 + 0.3 * noise(5.0 * wall));
    float glow = 0.0;
    if (surface.normal.y > 0.3) {
        albedo *= 0.7 + 0.4 * fract(3.5 * local.y);
    } else if (surface.color.g > 0.4) {
        vec2 cell = wall / 0.9, within = abs(fract(cell) - vec2(0.5, 0.75));
        if (within.x < 0.17 && within.y < 0.2 && wall.y > 0.0) {
            glow = 0.4 * step(0.35, hash(floor(cell) + floor(surface.origin.xz + 0.37)));
            albedo = glow > 0.0 ? vec3(1.0, 0.6, 0.2) : vec3(0.03, 0.04, 0.07);
        }
    }
    store(albedo, glow, surface.normal);
}
