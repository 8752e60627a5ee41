#version 450
#extension GL_GOOGLE_include_directive : require
// Estimates how much nearby geometry hides each point from the sky.
#include "cost.glsl"
#include "frame.glsl"
#include "noise.glsl"

layout(binding = 4) uniform sampler2D normals;
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 color;

const int SAMPLES = 16;

vec4 fetch(vec2 at) {
    return texelFetch(normals, ivec2(clamp(at * frame.size, 0.0, frame.size - 1.0)), 0);
}

float visibility(vec2 uv) {
    vec4 center = fetch(uv);
    float hidden = 0.0;
    if (center.w > 0.0) {
        vec3 point = view_ray(uv) * center.w;
        float angle = 6.283 * hash(gl_FragCoord.xy);
        for (int i = 0; i < SAMPLES; i++) {
            angle += 2.4;
            vec2 at = uv + vec2(cos(angle), sin(angle)) * 1.3 * (float(i) + 1.0) / (SAMPLES * center.w);
            vec3 to = view_ray(at) * fetch(at).w - point;
            hidden += max(dot(to, center.xyz) - 0.1, 0.0) / (dot(to, to) + 0.1);
        }
    }
    return max(1.0 - 2.5 * hidden / SAMPLES, 0.0);
}

void main() {
    float visible = 0.0;
    for (int left = repeats(); left > 0; left--) {
        visible = visibility(uv + CARRY * visible);
    }
    color = vec4(visible);
}
