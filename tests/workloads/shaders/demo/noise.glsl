// Value noise.

float hash(vec2 p) {
    vec3 q = fract(p.xyx * 0.1031);
    q += dot(q, q.yzx + 33.33);
    return fract((q.x + q.y) * q.z);
}

float noise(vec2 p) {
    vec2 cell = floor(p), t = smoothstep(0.0, 1.0, fract(p));
    float low = mix(hash(cell), hash(cell + vec2(1, 0)), t.x);
    float high = mix(hash(cell + vec2(0, 1)), hash(cell + vec2(1, 1)), t.x);
    return mix(low, high, t.y);
}

float fractal_noise(vec2 p, int octaves) {
    float sum = 0.0, weight = 0.5;
    for (int i = 0; i < octaves; i++) {
        sum += weight * noise(p);
        p = mat2(1.6, 1.2, -1.2, 1.6) * p;
        weight *= 0.5;
    }
    return sum;
}
