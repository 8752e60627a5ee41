#version 450
#extension GL_GOOGLE_include_directive : require
// Lifts puffs of smoke from a chimney, each facing the camera.
#include "frame.glsl"

layout(push_constant) uniform Emitter { vec3 chimney; float puffs; };
layout(location = 0) out vec3 corner_and_age;

const vec2 CORNERS[6] = vec2[](vec2(-1, -1), vec2(1, -1), vec2(1, 1), vec2(-1, -1), vec2(1, 1), vec2(-1, 1));

void main() {
    float puff = float(gl_InstanceIndex), age = fract(puff / puffs + 0.2 * frame.time);
    vec3 center = chimney + age * vec3(1.8 * age + 0.3 * sin(7.0 * puff), 3.5, 0.3 * cos(5.0 * puff));
    vec2 corner = CORNERS[gl_VertexIndex];
    corner_and_age = vec3(corner, age);
    gl_Position = to_camera_clip(center + (0.2 + 0.7 * age) * (corner.x * frame.right + corner.y * frame.up));
}
