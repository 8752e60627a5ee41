#version 450
#extension GL_GOOGLE_include_directive : require
// Independent chains of arithmetic, and no memory.

#include "limits.glsl"

void main() {
    vec4 value = vec4(gl_GlobalInvocationID.x) + vec4(0, 1, 2, 3);
    for (int step = int(steps); step > 0; step--) {
        for (int again = 0; again < 16; again++) {
            value = fma(value, vec4(scale), vec4(0.5));
        }
    }
    keep(dot(value, vec4(1)));
}
