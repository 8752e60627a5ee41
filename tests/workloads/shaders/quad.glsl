// What the shaders that draw squares share.

layout(push_constant) uniform Quad {
    vec4 color;
    vec2 center;
    float half_size;
    float angle;
    float depth;
    float iterations;
} quad;

const vec2 CORNERS[6] = vec2[](vec2(-1, -1), vec2(1, -1), vec2(1, 1), vec2(-1, -1), vec2(1, 1), vec2(-1, 1));

// The square slopes in depth, so that a depth test can cut it in two.
vec4 place(vec2 corner) {
    float c = cos(quad.angle), s = sin(quad.angle);
    return vec4(quad.center + mat2(c, s, -s, c) * corner * quad.half_size, quad.depth + 0.05 * corner.x, 1.0);
}
