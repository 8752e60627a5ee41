// Lets `--slow-water` and `--slow-ssao` make a shader do its work several times.

layout(constant_id = 0) const float COST = 1.0;

// Scales one repeat's result into the next one's input: too small to change a pixel, but no compiler can drop it.
const float CARRY = 1e-30;

// The fraction of COST is the share of the image's strips that get one more.
int repeats() {
    float strip = fract(floor(gl_FragCoord.x / 16.0) * 0.618034);
    return int(COST) + int(fract(COST) > 0.0 && strip < fract(COST));
}
