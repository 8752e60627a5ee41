#version 450
#extension GL_GOOGLE_include_directive : require
// Lights the G-buffer with the sun, through the shadow cascades, and with the sky.
#include "frame.glsl"

layout(binding = 4) uniform sampler2D normals;
layout(binding = 5) uniform sampler2D albedos;
layout(binding = 6) uniform sampler2D occlusion;
layout(binding = 7) uniform sampler2D cascade0;
layout(binding = 8) uniform sampler2D cascade1;
layout(binding = 9) uniform sampler2D cascade2;
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 color;

float sunlight(sampler2D cascade, float radius, vec3 world, vec3 normal) {
    // The offset along the normal keeps a surface from shading itself.
    vec3 clip = to_sun_clip(world + normal * (0.04 + 4.0 * radius / frame.size), radius);
    float lit = 0.0;
    for (int i = 0; i < 9; i++) {
        vec2 at = 0.5 * clip.xy + 0.5 + vec2(i % 3 - 1, i / 3 - 1) / frame.size;
        lit += step(clip.z - 0.001, textureLod(cascade, at, 0.0).r);
    }
    return lit / 9.0;
}

void main() {
    vec4 normal = texelFetch(normals, ivec2(gl_FragCoord.xy), 0);
    if (normal.w == 0.0) {
        discard;
    }
    vec4 albedo = texelFetch(albedos, ivec2(gl_FragCoord.xy), 0);
    vec3 world = frame.eye + view_ray(uv) * normal.w;
    float radius = length(world.xz) + 0.5 * abs(world.y), lit;
    if (radius < 0.9 * CASCADE_RADII[0]) {
        lit = sunlight(cascade0, CASCADE_RADII[0], world, normal.xyz);
    } else if (radius < 0.9 * CASCADE_RADII[1]) {
        lit = sunlight(cascade1, CASCADE_RADII[1], world, normal.xyz);
    } else {
        lit = sunlight(cascade2, CASCADE_RADII[2], world, normal.xyz);
    }
    vec3 ambient = mix(vec3(0.12, 0.1, 0.1), vec3(0.2, 0.26, 0.42), 0.5 + 0.5 * normal.y);
    vec3 light = SUN_COLOR * lit * max(dot(normal.xyz, TO_SUN), 0.0) + ambient * textureLod(occlusion, uv, 0.0).r;
    color = vec4(albedo.rgb * (light + 8.0 * albedo.a), 1.0);
}
