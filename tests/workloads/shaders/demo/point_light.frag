#version 450
#extension GL_GOOGLE_include_directive : require
// Adds one lamp's light to the pixels that its sphere covers.
#include "forward.glsl"

layout(binding = 5) uniform sampler2D albedos;

void main() {
    vec4 normal = texelFetch(normals, ivec2(gl_FragCoord.xy), 0);
    vec3 to_light = surface.origin.xyz - frame.eye - view_ray(gl_FragCoord.xy / frame.size) * normal.w;
    float range = length(to_light) + 0.01;
    float falloff = max(1.0 - range / (0.9 * surface.origin.w), 0.0);
    float light = 2.5 * falloff * falloff * max(dot(normal.xyz, to_light) / range, 0.0);
    color = vec4(texelFetch(albedos, ivec2(gl_FragCoord.xy), 0).rgb * surface.color * light, 1.0);
}
