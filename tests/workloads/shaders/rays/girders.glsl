#extension GL_EXT_ray_tracing : require

layout(binding = 2, rgba8) uniform writeonly image2D target;
layout(binding = 3) uniform accelerationStructureEXT scene;
layout(location = 0) rayPayloadEXT vec3 color;

vec3 shoot(ivec2 at) {
    vec2 place = 3.5 * (vec2(at) + 0.5) / vec2(gl_LaunchSizeEXT.xy);
    traceRayEXT(scene, gl_RayFlagsNoneEXT, 0xff, 0, 0, 0, vec3(place, -1.0), 0.0, vec3(0.02, 0.01, 1), 9.0, 0);
    return color;
}

mat4 grade(ivec2 at, float lift) {
    return mat4(1.0 - lift * float(at.x & 1));
}
