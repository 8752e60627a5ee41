#version 450
#extension GL_GOOGLE_include_directive : require
// Paints the evening sky and its clouds.
#include "frame.glsl"
#include "noise.glsl"

layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 color;

void main() {
    vec3 direction = normalize(view_ray(uv));
    vec3 sky = sky_color(direction);
    if (direction.y > 0.0) {
        float cloud = fractal_noise(direction.xz / (direction.y + 0.08) + 0.05 * frame.time, 6);
        sky = mix(sky, vec3(1.3, 0.8, 0.65), smoothstep(0.5, 0.8, cloud) * min(30.0 * direction.y, 1.0));
    }
    color = vec4(sky, 1.0);
}
