#version 450
#extension GL_GOOGLE_include_directive : require
// Blurs along edges to hide their steps.
#define TARGET_FORMAT rgba8
#include "post.glsl"

vec3 shade(vec2 uv) {
    float nw = luminance(tap(uv, vec2(-0.5, -0.5))), ne = luminance(tap(uv, vec2(0.5, -0.5)));
    float sw = luminance(tap(uv, vec2(-0.5, 0.5))), se = luminance(tap(uv, vec2(0.5, 0.5)));
    vec2 along = vec2(sw + se - nw - ne, nw + sw - ne - se);
    along /= length(along) + 0.1;
    return 0.5 * (tap(uv, 0.6 * along) + tap(uv, -0.6 * along));
}
