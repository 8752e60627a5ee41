// What the post-processing shaders share. Each defines TARGET_FORMAT, and shade() for one pixel.

layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 2, TARGET_FORMAT) uniform writeonly image2D target;
layout(binding = 4) uniform sampler2D source;

vec3 shade(vec2 uv);

vec3 tap(vec2 uv, vec2 offset_px) {
    return textureLod(source, uv + offset_px / vec2(textureSize(source, 0)), 0.0).rgb;
}

vec3 four_taps(vec2 uv, float px) {
    return 0.25 * (tap(uv, vec2(-px, -px)) + tap(uv, vec2(px, -px)) + tap(uv, vec2(-px, px)) + tap(uv, vec2(px, px)));
}

float luminance(vec3 color) {
    return dot(color, vec3(0.2126, 0.7152, 0.0722));
}

void main() {
    ivec2 pixel = ivec2(gl_GlobalInvocationID.xy), size = imageSize(target);
    if (all(lessThan(pixel, size))) {
        imageStore(target, pixel, vec4(shade((vec2(pixel) + 0.5) / vec2(size)), 1.0));
    }
}
