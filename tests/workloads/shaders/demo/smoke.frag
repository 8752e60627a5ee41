#version 450
#extension GL_GOOGLE_include_directive : require
// Shades a soft, ragged puff.
#include "noise.glsl"

layout(location = 0) in vec3 corner_and_age;
layout(location = 0) out vec4 color;

void main() {
    float shape = max(1.0 - length(corner_and_age.xy), 0.0) * noise(2.0 * corner_and_age.xy + 9.0 * corner_and_age.z);
    color = vec4(0.75, 0.68, 0.66, 0.8 * shape * (1.0 - corner_and_age.z));
}
