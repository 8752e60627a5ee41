#version 450
#extension GL_GOOGLE_include_directive : require
// Reads the whole buffer in order, again and again.

#include "limits.glsl"

void main() {
    uint sum = 0u;
    for (uint round = 0u; round < uint(steps); round++) {
        for (uint word = gl_GlobalInvocationID.x * 4u; word <= mask(); word += gl_NumWorkGroups.x * 1024u) {
            uint at = (word + round * 4096u) & mask() & ~3u;
            sum += words[at] + words[at + 1u] + words[at + 2u] + words[at + 3u];
        }
    }
    keep(uintBitsToFloat(sum));
}
