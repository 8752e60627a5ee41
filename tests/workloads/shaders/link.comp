#version 450
#extension GL_GOOGLE_include_directive : require
// Links the words into one cycle, in an order that defeats the caches.

#include "limits.glsl"

void main() {
    for (uint node = gl_GlobalInvocationID.x; node <= mask(); node += gl_NumWorkGroups.x * 256u) {
        words[node] = (node * 1664525u + 1013904223u) & mask();
    }
}
