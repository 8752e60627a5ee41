#version 450
// Fills an image with a chequered gradient.

layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 2, rgba8) uniform writeonly image2D target;

void main() {
    ivec2 pixel = ivec2(gl_GlobalInvocationID.xy), size = imageSize(target);
    if (all(lessThan(pixel, size))) {
        imageStore(target, pixel, vec4(vec2(pixel) / vec2(size), (pixel.x / 16 + pixel.y / 16) % 2, 2.0) * 0.5);
    }
}
