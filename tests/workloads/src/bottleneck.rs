//! Frames with one known bottleneck, for experiments to find.

use std::time::{Duration, Instant};

use anyhow::Result;
use vulkanalia::vk::{self, ImageLayout as Layout};

use crate::gpu::{Attachment, Binding, Commands, Gpu, GraphicsDescription, RGBA8, Subpass};
use crate::known_cost::check_work;
use crate::quad::{Quad, draw_tiles, shaded_by};
use crate::runner::Program;

/// How long recording each frame takes where the CPU is the bottleneck.
const CPU_FRAME_TIME: Duration = Duration::from_millis(15);

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Bottleneck {
    Pixels,
    Geometry,
    Textures,
    Cpu,
}

/// The pass "Costly" has the bottleneck. "Cheap" draws with the same pipeline as that of `Pixels`.
pub fn program(gpu: &Gpu, size: u32, bottleneck: Bottleneck) -> Result<Program> {
    let iterations = if gpu.software { 1000 } else { 400 };
    check_work(size, iterations, 1)?;
    let texture_size = match bottleneck {
        Bottleneck::Textures if !gpu.software => 8192,
        _ => 64,
    };
    let noise = |index: u32| {
        (index.wrapping_mul(0x9e37_79b9).rotate_left(15).wrapping_mul(0x85eb_ca6b)).to_le_bytes()
    };
    let texels =
        gpu.host_buffer("Texels", &Vec::from_iter((0..texture_size * texture_size).flat_map(noise)))?;
    let texture = gpu.image("Noise", RGBA8, texture_size)?;
    let output = gpu.image("Output", RGBA8, size)?;
    let set = gpu.descriptor_set(&[Binding::Texture(texture)])?;
    let pass = gpu.pass("Main pass", &[Attachment::cleared(output).output()], &[Subpass::COLOR])?;
    let pipeline = |name, graphics| gpu.graphics_pipeline(name, &pass.target(0), graphics);
    let heavy = pipeline("Heavy", shaded_by("heavy.frag"))?;
    let grid = pipeline(
        "Grid",
        GraphicsDescription { vertex: "vertex_loop.vert", ..shaded_by("vertex_loop.frag") },
    )?;
    let scattered =
        pipeline("Scattered", GraphicsDescription { set: Some(set), ..shaded_by("scattered.frag") })?;

    let costly = move |commands: &mut Commands| match bottleneck {
        Bottleneck::Pixels | Bottleneck::Cpu => {
            commands.bind(heavy);
            Quad {
                iterations: if bottleneck == Bottleneck::Cpu { 1 } else { iterations },
                ..Quad::full_screen(0)
            }
            .draw(commands);
        }
        Bottleneck::Geometry => {
            let columns = size / 8;
            commands.bind(grid);
            commands.push(&[columns as f32, 4.0 * iterations as f32]);
            commands.draw(0..6 * columns * columns, 0..1);
        }
        Bottleneck::Textures => {
            commands.bind_with(scattered, set);
            Quad { iterations: 16, ..Quad::full_screen(0) }.draw(commands);
        }
    };
    let mut program = Program::single(output, move |commands| {
        let start = Instant::now();
        while bottleneck == Bottleneck::Cpu && start.elapsed() < CPU_FRAME_TIME {
            std::hint::spin_loop();
        }
        commands.pass(&pass, |commands| {
            commands.label("Costly", costly);
            commands.label("Cheap", |commands| {
                commands.bind(heavy);
                draw_tiles(commands, 0..2, 64);
            });
        });
    });
    program.set_up = Some(gpu.record(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT, None, |commands| {
        commands.discard(texture, Layout::TRANSFER_DST_OPTIMAL);
        commands.copy_buffer_to_image(texels, texture);
        commands.transition(texture, Layout::TRANSFER_DST_OPTIMAL, Layout::SHADER_READ_ONLY_OPTIMAL);
    })?);
    Ok(program)
}
