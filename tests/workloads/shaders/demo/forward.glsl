// The inputs and outputs of fragment shaders that blend a mesh into the HDR image.
#include "frame.glsl"
#include "surface.glsl"

layout(binding = 4) uniform sampler2D normals;
layout(location = 0) in Surface surface;
layout(location = 0) out vec4 color;

// 0 where a sphere faces the camera, and 1 at its outline.
float rim() {
    vec3 normal = normalize(surface.world - surface.origin.xyz);
    return 1.0 - min(abs(dot(normal, normalize(frame.eye - surface.world))), 1.0);
}
