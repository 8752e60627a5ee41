#version 450
#extension GL_GOOGLE_include_directive : require
// Waits for quad.iterations texels, each at a place that the one before has chosen.
#include "quad.glsl"

layout(binding = 4) uniform sampler2D noise;
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 color;

void main() {
    vec2 place = uv;
    for (int i = 0; i < min(int(quad.iterations), 1000); i++) {
        place = fract(textureLod(noise, place, 0.0).xy * 61.3 + uv * 917.1 + place.yx);
    }
    color = vec4(place, 0.5, quad.color.a);
}
