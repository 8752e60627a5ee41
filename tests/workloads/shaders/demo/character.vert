#version 450
#extension GL_GOOGLE_include_directive : require
// Walks a villager round the square.
#include "vertex.glsl"

void main() {
    float stride = sin(9.0 * frame.time + origin_and_angle.w);
    vec3 local = position;
    local.z += stride * sign(position.x) * max(0.5 - position.y, 0.0);
    local.y += 0.04 * abs(stride);
    float walked = frame.time / length(origin_and_angle.xz);
    emit(local, turn(walked) * origin_and_angle.xyz, origin_and_angle.w + walked + 1.57);
}
