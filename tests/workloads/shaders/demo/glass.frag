#version 450
#extension GL_GOOGLE_include_directive : require
// Stands in for the force field until that is compiled.
#include "forward.glsl"

void main() {
    color = vec4(surface.color, 0.1 + 0.5 * rim());
}
