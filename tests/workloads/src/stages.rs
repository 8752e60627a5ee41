//! Draws that each spend their time in one known stage, and share no shader.

use anyhow::{Result, ensure};

use crate::gpu::{Attachment, Gpu, Graphics, RGBA8, Subpass};
use crate::quad::shaded_by;
use crate::runner::Program;

/// Every draw's work goes with the image's area. This keeps it far from a driver's watchdog.
const MAX_SIZE: u32 = 2048;

pub fn program(gpu: &Gpu, size: u32) -> Result<Program> {
    ensure!(size <= MAX_SIZE, "size {size} could hang the device: pass --size {MAX_SIZE} or less");
    // The label, the shaders' name, the push constants of `stages.glsl`, and the specialisation constant.
    let draws = [
        ("Vertex-heavy", "vertex_heavy", size / 4, 0.0, None),
        ("Pixel-heavy", "pixel_heavy", 1, 0.0, None),
        ("Vertex loop", "vertex_loop", size / 16, 16_000.0, None),
        ("Pixel loop", "pixel_loop", size / 4, 6500.0, None),
        ("Specialised", "specialised", 1, 0.0, Some(200)),
    ];
    let output = gpu.image("Output", RGBA8, size)?;
    let pass = gpu.pass("Main pass", &[Attachment::cleared(output).output()], &[Subpass::COLOR])?;
    let pipelines = draws.iter().map(|&(label, shaders, _, _, constant)| {
        let vertex = format!("{shaders}.vert");
        let fragment = format!("{shaders}.frag");
        let graphics = Graphics { vertex: &vertex, constant, ..shaded_by(&fragment) };
        gpu.graphics_pipeline(label, &pass.target(0), graphics)
    });
    let pipelines = pipelines.collect::<Result<Vec<_>>>()?;

    Ok(Program::single(output, move |commands| {
        commands.pass(&pass, |commands| {
            for (&pipeline, (label, _, columns, iterations, _)) in pipelines.iter().zip(draws) {
                commands.label(label, |commands| {
                    commands.bind(pipeline);
                    commands.push(&[columns as f32, iterations]);
                    commands.draw(0..6 * columns * columns, 0..1);
                });
            }
        });
    }))
}
