#version 450
// A band from the top to the bottom of the image, at one depth.

layout(push_constant) uniform Band {
    vec4 color;
    float left, right, depth, hole_until;
} band;

void main() {
    vec2 corner = vec2[](vec2(0, -1), vec2(1, -1), vec2(1, 1), vec2(0, -1), vec2(1, 1), vec2(0, 1))[gl_VertexIndex];
    gl_Position = vec4(mix(band.left, band.right, corner.x) * 2.0 - 1.0, corner.y, band.depth, 1.0);
}
