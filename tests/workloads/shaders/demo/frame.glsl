// The camera, the sun and the sky.

layout(binding = 0) uniform Frame {
    vec3 eye;
    float time;
    vec3 right;
    float size;
    vec3 up;
    vec3 forward;
} frame;

const float FOCAL = 1.9, NEAR = 4.0, FAR = 500.0;
const vec3 TO_SUN = normalize(vec3(-0.8, 0.42, 0.15));
const vec3 SUN_RIGHT = normalize(vec3(0.15, 0.0, 0.8));
const vec3 SUN_COLOR = vec3(2.4, 1.6, 0.95);
const float CASCADE_RADII[3] = float[](6.0, 13.0, 27.0);

vec4 to_camera_clip(vec3 world) {
    vec3 d = world - frame.eye;
    float z = dot(d, frame.forward);
    return vec4(FOCAL * dot(d, frame.right), -FOCAL * dot(d, frame.up), (z - NEAR) * FAR / (FAR - NEAR), z);
}

vec3 to_sun_clip(vec3 world, float radius) {
    vec2 across = vec2(dot(world, SUN_RIGHT), -dot(world, cross(TO_SUN, SUN_RIGHT)));
    return vec3(across / radius, 0.5 - dot(world, TO_SUN) / 80.0);
}

// Scaled so that a distance along the view axis multiplies it.
vec3 view_ray(vec2 uv) {
    vec2 ndc = (2.0 * uv - 1.0) / FOCAL;
    return frame.forward + ndc.x * frame.right - ndc.y * frame.up;
}

vec3 sky_color(vec3 direction) {
    float height = clamp(direction.y * 6.0, 0.0, 1.0);
    vec3 horizon = mix(vec3(0.75, 0.42, 0.4), vec3(1.5, 0.75, 0.3), dot(direction, TO_SUN) * 0.5 + 0.5);
    return mix(horizon, vec3(0.13, 0.24, 0.55), sqrt(height));
}
