//! Builds acceleration structures, and traces rays through them with every kind of shader for triangles.

use anyhow::Result;
use vulkanalia::vk::{
    BufferUsageFlags as Usage, BuildAccelerationStructureFlagsKHR as Flags, ImageLayout as Layout,
};

use crate::gpu::{Binding, Capability, Gpu, Image, StructureInstance, word_bytes};
use crate::runner::Program;

pub const REQUIRED: &[Capability] =
    &[Capability::RayPipelines, Capability::AccelerationStructures, Capability::Addresses];
const SHADERS: [&str; 5] =
    ["camera.rgen", "background.rmiss", "surface.rchit", "hole.rahit", "brighten.rcall"];
const CORNERS: [[f32; 3]; 3] = [[0.1, -0.8, 0.0], [0.8, 0.7, 0.0], [-0.8, 0.6, 0.0]];

pub fn program(gpu: &Gpu, output: Image, defer: bool) -> Result<Program> {
    let triangle = gpu.triangle_structure("Triangle", &CORNERS, Flags::empty())?;
    let clone = gpu.triangle_structure("Cloned triangle", &CORNERS, Flags::empty())?;
    let scene = gpu.instance_structure(
        "Scene",
        &[StructureInstance { of: clone, offset: [0.0; 3], mask: 0xff }],
        Flags::empty(),
    )?;
    let set = gpu.descriptor_set(&[Binding::StorageImage(output), Binding::Scene(scene)])?;
    let rays = gpu.ray_pipeline("Rays", SHADERS, set, defer)?;
    // The direct command traces the top quarter of the image, and the indirect one the rest.
    let top_rows = output.size / 4;
    let rest = word_bytes(&[output.size, output.size - top_rows, 1]);
    let rest = gpu.upload("Launch size", &rest, Usage::INDIRECT_BUFFER)?;
    let program = Program::single(output, move |commands| {
        commands.barrier();
        commands.build(&triangle);
        commands.barrier();
        commands.clone_structure(&triangle, &clone);
        commands.barrier();
        commands.build(&scene);
        commands.discard(output, Layout::GENERAL);
        commands.bind_with(rays.pipeline, set);
        commands.push(&[0.0]);
        commands.trace(&rays, output.size, top_rows);
        commands.barrier();
        commands.push(&[top_rows as f32]);
        commands.trace_indirect(&rays, rest);
        commands.transition(output, Layout::GENERAL, Layout::TRANSFER_SRC_OPTIMAL);
    });
    Ok(program.reporting("deferred", rays.was_deferred))
}
