//! Fragment shaders without loops or branches, for a cost model to put in order.

use anyhow::Result;
use vulkanalia::vk::{self, ImageLayout as Layout};

use crate::gpu::{Attachment, Binding, Gpu, GraphicsDescription, RGBA8, Subpass, shader_files};
use crate::quad::shaded_by;
use crate::runner::Program;

/// This must match `IMAGE_SIZE` in `blocks.glsl`.
const TEXTURE_SIZE: u32 = 256;
/// Each row adds up to 1, so that values stay in range.
const MATRIX: [[f32; 4]; 4] =
    [[0.4, 0.1, 0.2, 0.3], [0.3, 0.4, 0.1, 0.2], [0.2, 0.3, 0.4, 0.1], [0.1, 0.2, 0.3, 0.4]];

pub fn program(gpu: &Gpu, size: u32) -> Result<Program> {
    let texels = gpu.host_buffer("Texels", &texels())?;
    let texture = gpu.image("Texture", RGBA8, TEXTURE_SIZE)?;
    let set = gpu.descriptor_set(&[Binding::Texture(texture)])?;
    let output = gpu.image("Output", RGBA8, size)?;
    let pass = gpu.pass("Main pass", &[Attachment::cleared(output).output()], &[Subpass::COLOR])?;
    let pipelines = shader_files().filter_map(|file| {
        let name = file.strip_prefix("rank_")?.strip_suffix(".frag")?;
        let graphics = GraphicsDescription { vertex: "full_screen.vert", set: Some(set), ..shaded_by(file) };
        Some(gpu.graphics_pipeline(name, &pass.target(0), graphics))
    });
    let pipelines = pipelines.collect::<Result<Vec<_>>>()?;

    let mut program = Program::single(output, move |commands| {
        commands.pass(&pass, |commands| {
            commands.push(MATRIX.as_flattened());
            for &pipeline in &pipelines {
                commands.bind_with(pipeline, set);
                commands.draw(0..3, 0..1);
            }
        });
    });
    program.set_up = Some(gpu.record(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT, None, |commands| {
        commands.discard(texture, Layout::TRANSFER_DST_OPTIMAL);
        commands.copy_buffer_to_image(texels, texture);
        commands.transition(texture, Layout::TRANSFER_DST_OPTIMAL, Layout::SHADER_READ_ONLY_OPTIMAL);
    })?);
    Ok(program)
}

/// Generates smooth waves with some grain, as in a photograph.
fn texels() -> Vec<u8> {
    let byte = |index: u32| {
        let channel = (index % 4) as f32;
        let x = (index / 4 % TEXTURE_SIZE) as f32;
        let y = (index / 4 / TEXTURE_SIZE) as f32;
        let wave = (0.05 * x + 2.0 * channel).sin() * (0.03 * y * (channel + 1.0)).cos();
        (120.0 + 100.0 * wave) as u8 + (index.wrapping_mul(0x9e37_79b9) >> 28) as u8
    };
    (0..4 * TEXTURE_SIZE * TEXTURE_SIZE).map(byte).collect()
}
