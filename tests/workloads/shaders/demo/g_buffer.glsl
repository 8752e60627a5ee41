// The inputs and outputs that the G-buffer's fragment shaders share.
#include "frame.glsl"
#include "surface.glsl"

layout(location = 0) in Surface surface;
layout(location = 0) out vec4 albedo_and_glow;
layout(location = 1) out vec4 normal_and_distance;

void store(vec3 albedo, float glow, vec3 normal) {
    albedo_and_glow = vec4(albedo, glow);
    normal_and_distance = vec4(normalize(normal), dot(surface.world - frame.eye, frame.forward));
}
