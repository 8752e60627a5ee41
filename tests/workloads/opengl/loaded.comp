#version 450
layout(local_size_x = 8) in;
layout(constant_id = 3) const uint STEP = 1;
layout(std430, binding = 0) buffer Numbers { uint numbers[]; };

void main() {
    numbers[gl_LocalInvocationIndex] += STEP;
}
