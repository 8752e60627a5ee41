//! Draws that each spend their time in one known stage, and share no shader.

use anyhow::{Result, ensure};

use crate::gpu::{Attachment, Gpu, GraphicsDescription, RGBA8, Subpass};
use crate::quad::shaded_by;
use crate::runner::Program;

/// Every draw's work goes with the image's area. This keeps it far from a driver's watchdog.
const MAX_SIZE: u32 = 2048;

struct StageDraw {
    label: &'static str,
    /// The name of both shader files, without their endings.
    shaders: &'static str,
    /// The columns and the iterations are the push constants of `stages.glsl`.
    columns: u32,
    iterations: f32,
    /// The fragment shader's specialisation constant.
    constant: Option<u32>,
}

pub fn program(gpu: &Gpu, size: u32) -> Result<Program> {
    ensure!(size <= MAX_SIZE, "size {size} could hang the device: pass --size {MAX_SIZE} or less");
    let draws = [
        StageDraw {
            label: "Vertex-heavy",
            shaders: "vertex_heavy",
            columns: size / 4,
            iterations: 0.0,
            constant: None,
        },
        StageDraw {
            label: "Pixel-heavy",
            shaders: "pixel_heavy",
            columns: 1,
            iterations: 0.0,
            constant: None,
        },
        StageDraw {
            label: "Vertex loop",
            shaders: "vertex_loop",
            columns: size / 16,
            iterations: 16_000.0,
            constant: None,
        },
        StageDraw {
            label: "Pixel loop",
            shaders: "pixel_loop",
            columns: size / 4,
            iterations: 6500.0,
            constant: None,
        },
        StageDraw {
            label: "Specialised",
            shaders: "specialised",
            columns: 1,
            iterations: 0.0,
            constant: Some(200),
        },
    ];
    let output = gpu.image("Output", RGBA8, size)?;
    let pass = gpu.pass("Main pass", &[Attachment::cleared(output).output()], &[Subpass::COLOR])?;
    let pipelines = draws.iter().map(|&StageDraw { label, shaders, constant, .. }| {
        let vertex = format!("{shaders}.vert");
        let fragment = format!("{shaders}.frag");
        let graphics = GraphicsDescription { vertex: &vertex, constant, ..shaded_by(&fragment) };
        gpu.graphics_pipeline(label, &pass.target(0), graphics)
    });
    let pipelines = pipelines.collect::<Result<Vec<_>>>()?;

    Ok(Program::single(output, move |commands| {
        commands.pass(&pass, |commands| {
            for (&pipeline, &StageDraw { label, columns, iterations, .. }) in pipelines.iter().zip(&draws) {
                commands.label(label, |commands| {
                    commands.bind(pipeline);
                    commands.push(&[columns as f32, iterations]);
                    commands.draw(0..6 * columns * columns, 0..1);
                });
            }
        });
    }))
}
