#version 450
#extension GL_GOOGLE_include_directive : require
// Does work in proportion to quad.iterations.
#include "quad.glsl"

layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 color;

const int MAX_ITERATIONS = 65000;

void main() {
    // The logistic map has no closed form for a compiler to find, and stays clear of denormals and infinities.
    vec4 x = 0.2 + 0.6 * vec4(uv, 1.0 - uv);
    vec4 rate = 3.5 + 0.45 * vec4(uv.yx, 1.0 - uv.yx);
    int iterations = min(int(quad.iterations), MAX_ITERATIONS);
    for (int i = 0; i < iterations; i++) {
        x = rate * (x - x * x);
    }
    color = vec4(quad.color.rgb * mix(x.rgb, x.aaa, 0.25), quad.color.a);
}
