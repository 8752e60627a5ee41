"""A wgpu program without a window: five submits, each with a labelled dispatch and two draws."""

import sys

import wgpu
from wgpu.backends.wgpu_native.extras import set_instance_extras

SHADER = """
@group(0) @binding(0) var<storage, read_write> numbers: array<u32>;

@compute @workgroup_size(64)
fn count(@builtin(global_invocation_id) id: vec3<u32>) { numbers[id.x] += id.x; }

@vertex
fn corner(@builtin(vertex_index) index: u32) -> @builtin(position) vec4<f32> {
    return vec4(f32(index & 1u) * 4.0 - 1.0, f32(index >> 1u) * 4.0 - 1.0, 0.0, 1.0);
}

@fragment
fn paint(@builtin(position) at: vec4<f32>) -> @location(0) vec4<f32> { return vec4(sin(at.xy), 0.0, 1.0); }
"""

if "--debug" in sys.argv:
    set_instance_extras(flags=["Debug"])
adapter = next(a for a in wgpu.gpu.enumerate_adapters_sync() if a.info["backend_type"] == "Vulkan")
device = adapter.request_device_sync()
module = device.create_shader_module(code=SHADER)
numbers = device.create_buffer(size=1024, usage="STORAGE|COPY_SRC")
target = device.create_texture(size=(128, 128, 1), format="rgba8unorm", usage="RENDER_ATTACHMENT").create_view()
compute = device.create_compute_pipeline(layout="auto", compute={"module": module, "entry_point": "count"})
render = device.create_render_pipeline(
    layout="auto",
    vertex={"module": module, "entry_point": "corner"},
    fragment={"module": module, "entry_point": "paint", "targets": [{"format": "rgba8unorm"}]},
)
bindings = device.create_bind_group(
    layout=compute.get_bind_group_layout(0), entries=[{"binding": 0, "resource": {"buffer": numbers}}]
)

for _ in range(5):
    encoder = device.create_command_encoder()
    counting = encoder.begin_compute_pass(label="Counting")
    counting.set_pipeline(compute)
    counting.set_bind_group(0, bindings)
    counting.dispatch_workgroups(4)
    counting.end()
    painting = encoder.begin_render_pass(
        label="Painting", color_attachments=[{"view": target, "load_op": "clear", "store_op": "store"}]
    )
    painting.set_pipeline(render)
    painting.draw(3)
    painting.draw(3)
    painting.end()
    device.queue.submit([encoder.finish()])

print(device.queue.read_buffer(numbers).cast("I")[7])
