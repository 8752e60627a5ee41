"""Five rounds of a dispatch, a clear and three draws through moderngl, without a window."""

import moderngl

gl = moderngl.create_standalone_context(require=430)
move = gl.compute_shader("""#version 430
    layout(local_size_x = 3) in;
    layout(std430, binding = 0) buffer Corners { vec2 corners[]; };
    void main() { corners[gl_LocalInvocationIndex] += 0.1 * vec2(gl_LocalInvocationID.x & 1u, gl_LocalInvocationID.x >> 1); }
""")
shade = gl.program(
    vertex_shader="#version 330\nin vec2 corner; void main() { gl_Position = vec4(corner, 0, 1); }",
    fragment_shader="#version 330\nout vec4 color; void main() { color = sin(gl_FragCoord); }",
)
corners = gl.buffer(bytes(24))
corners.bind_to_storage_buffer(0)
triangle = gl.vertex_array(shade, corners, "corner")
target = gl.simple_framebuffer((64, 64))
target.use()
for _ in range(5):
    move.run()
    gl.memory_barrier()
    target.clear()
    for instances in range(1, 4):
        triangle.render(instances=instances)
    assert any(target.read())
