#version 450
#extension GL_GOOGLE_include_directive : require
// A long chain of arithmetic, which is dispatched with too few groups.

#include "limits.glsl"

void main() {
    float value = float(gl_GlobalInvocationID.x);
    for (int step = int(steps) * 16; step > 0; step--) {
        value = fma(value, scale, 0.5);
    }
    keep(value);
}
