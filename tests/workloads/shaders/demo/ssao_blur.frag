#version 450
// Averages the noise out of the occlusion.

layout(binding = 4) uniform sampler2D occlusion;
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 color;

void main() {
    vec2 pixel = 1.0 / vec2(textureSize(occlusion, 0));
    color = vec4(0.0);
    for (int i = 0; i < 4; i++) {
        color += 0.25 * texture(occlusion, uv + (vec2(i & 1, i >> 1) - 0.5) * 1.5 * pixel);
    }
}
