// The inputs and outputs that the mesh vertex shaders share.
#include "frame.glsl"
#include "surface.glsl"

// A cascade's radius, or 0 for the camera.
layout(push_constant) uniform View { float cascade_radius; };

layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
layout(location = 2) in vec3 color;
layout(location = 3) in vec4 origin_and_angle;
layout(location = 4) in vec4 tint_and_scale;
layout(location = 0) out Surface surface;

mat3 turn(float angle) {
    float c = cos(angle), s = sin(angle);
    return mat3(c, 0, -s, 0, 1, 0, s, 0, c);
}

void emit(vec3 local, vec3 origin, float angle) {
    mat3 rotation = turn(angle);
    vec3 world = origin + rotation * local * tint_and_scale.w;
    surface = Surface(world, rotation * normal, color * tint_and_scale.rgb, vec4(origin, tint_and_scale.w));
    gl_Position = cascade_radius > 0.0 ? vec4(to_sun_clip(world, cascade_radius), 1.0) : to_camera_clip(world);
}
