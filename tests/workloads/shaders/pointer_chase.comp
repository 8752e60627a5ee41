#version 450
#extension GL_GOOGLE_include_directive : require
// Each load needs the one before.

#include "limits.glsl"

void main() {
    uint node = (gl_GlobalInvocationID.x * 2654435761u) & mask();
    for (int step = int(steps); step > 0; step--) {
        node = words[node];
    }
    keep(uintBitsToFloat(node));
}
