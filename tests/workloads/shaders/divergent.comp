#version 450
#extension GL_GOOGLE_include_directive : require
// One thread in eight works.

#include "limits.glsl"

void main() {
    float value = float(gl_GlobalInvocationID.x);
    if (gl_LocalInvocationID.x % 8u == 0u) {
        for (int step = int(steps) * 16; step > 0; step--) {
            value = fma(value, scale, 0.5);
        }
    }
    keep(value);
}
