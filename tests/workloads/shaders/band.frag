#version 450
// Writes a band's colour to two targets, the second eight times as bright.

layout(push_constant) uniform Band {
    vec4 color;
    float left, right, depth, hole_until;
} band;
layout(location = 0) out vec4 color;
layout(location = 1) out vec4 glow;

void main() {
    if (gl_FragCoord.x < band.hole_until)
        discard;
    color = band.color;
    glow = vec4(8.0 * band.color.rgb, band.color.a);
}
