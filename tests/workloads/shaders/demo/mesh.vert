#version 450
#extension GL_GOOGLE_include_directive : require
// Places a rigid mesh.
#include "vertex.glsl"

void main() {
    emit(position, origin_and_angle.xyz, origin_and_angle.w);
}
