//! Dispatches that each run into one known limit of a GPU, and a draw.

use anyhow::Result;
use vulkanalia::vk;

use crate::gpu::{Attachment, Binding, Gpu, RGBA8, Subpass};
use crate::quad::{Quad, shaded_by};
use crate::runner::Program;

struct Dispatch {
    label: &'static str,
    shader: &'static str,
    groups: u32,
    steps: f32,
}

/// Each has the groups and steps that take about 2 ms on a large GPU.
const DISPATCHES: [Dispatch; 5] = [
    Dispatch { label: "FMA loop", shader: "fma_loop.comp", groups: 8448, steps: 400.0 },
    Dispatch { label: "Pointer chase", shader: "pointer_chase.comp", groups: 8448, steps: 40.0 },
    Dispatch { label: "Stream", shader: "stream.comp", groups: 1056, steps: 10.0 },
    Dispatch { label: "Divergent", shader: "divergent.comp", groups: 8448, steps: 1000.0 },
    Dispatch { label: "Few groups", shader: "few_groups.comp", groups: 4, steps: 30_000.0 },
];

pub fn program(gpu: &Gpu, size: u32) -> Result<Program> {
    // A software renderer gets the same commands, with little to do.
    let bytes = if gpu.software { 1 << 16 } else { 512 << 20 };
    let shrink = if gpu.software { 200 } else { 1 };
    let words = gpu.buffer("Words", bytes, vk::BufferUsageFlags::STORAGE_BUFFER)?;
    let set = gpu.descriptor_set(&[Binding::StorageBuffer(words)])?;
    let link = gpu.compute_pipeline("Link", "link.comp", set)?;
    let pipelines =
        DISPATCHES.iter().map(|dispatch| gpu.compute_pipeline(dispatch.label, dispatch.shader, set));
    let pipelines = pipelines.collect::<Result<Vec<_>>>()?;
    let output = gpu.image("Output", RGBA8, size)?;
    let pass = gpu.pass("Draw", &[Attachment::cleared(output).output()], &[Subpass::COLOR])?;
    let heavy = gpu.graphics_pipeline("Heavy", &pass.target(0), shaded_by("heavy.frag"))?;

    let mut program = Program::single(output, move |commands| {
        for (&pipeline, Dispatch { label, groups, steps, .. }) in pipelines.iter().zip(DISPATCHES) {
            commands.label(label, |commands| {
                commands.bind_with(pipeline, set);
                commands.push(&[(steps / shrink as f32).ceil(), 0.999]);
                commands.dispatch(groups.div_ceil(shrink));
            });
            commands.barrier();
        }
        commands.pass(&pass, |commands| {
            commands.bind(heavy);
            Quad { iterations: 400 / shrink, ..Quad::full_screen(0) }.draw(commands);
        });
    });
    program.set_up = Some(gpu.record(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT, None, |commands| {
        commands.bind_with(link, set);
        commands.dispatch(1024);
        commands.barrier();
    })?);
    Ok(program)
}
