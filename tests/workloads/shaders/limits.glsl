// What the shaders of the workload `limits` share.

layout(local_size_x = 256) in;
layout(binding = 1, std430) buffer Words { uint words[]; };
layout(push_constant) uniform Push { float steps; float scale; };

// The buffer's length is a power of two.
uint mask() {
    return uint(words.length()) - 1u;
}

// A result that is never stored would let the compiler drop the work.
void keep(float result) {
    if (result == -123.456) {
        words[0] = 0u;
    }
}
