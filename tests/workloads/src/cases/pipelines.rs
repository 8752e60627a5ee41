//! Pipelines with unusual stages, and shaders that never run.

use anyhow::Result;
use vulkanalia::vk;

use super::{TILES, tile_pass};
use crate::gpu::{Attachment, Commands, Gpu, GraphicsDescription, Image, Subpass, word_bytes};
use crate::quad::{Quad, draw_tiles, shaded_by};
use crate::runner::Program;

pub fn tessellation(gpu: &Gpu, output: Image) -> Result<Program> {
    let between = &["patches.tesc", "patches.tese", "patches.geom"];
    one_pipeline(
        gpu,
        output,
        "Patches",
        GraphicsDescription { between, ..shaded_by("cheap.frag") },
        |commands| {
            Quad { half_size_ndc: 0.5, ..Quad::full_screen(0) }.draw(commands);
        },
    )
}

pub fn mesh(gpu: &Gpu, output: Image) -> Result<Program> {
    one_pipeline(gpu, output, "Mesh tiles", mesh_tiles(), |commands| {
        Quad::full_screen(0).push(commands);
        commands.draw_mesh_tasks(3);
    })
}

pub fn mesh_indirect(gpu: &Gpu, output: Image) -> Result<Program> {
    let indirect =
        |name, words| gpu.host_buffer_for(name, &word_bytes(words), vk::BufferUsageFlags::INDIRECT_BUFFER);
    let groups = indirect("Groups", &[3, 1, 1, 1, 1, 1])?;
    let count = indirect("Count", &[2])?;
    one_pipeline(gpu, output, "Mesh tiles", mesh_tiles(), move |commands| {
        Quad::full_screen(0).push(commands);
        commands.draw_mesh_tasks_indirect(groups);
        Quad::full_screen(1).push(commands);
        commands.draw_mesh_tasks_indirect_count(groups, count);
    })
}

fn mesh_tiles() -> GraphicsDescription<'static> {
    GraphicsDescription { vertex: "tiles.task", between: &["tiles.mesh"], ..shaded_by("cheap.frag") }
}

pub fn unbound(gpu: &Gpu, output: Image) -> Result<Program> {
    let (pass, tiles) = tile_pass(gpu, Attachment::cleared(output))?;
    gpu.graphics_pipeline("Never bound", &pass.target(0), shaded_by("unbound.frag"))?;
    gpu.name_shader("unused.frag", "unused.frag")?;
    Ok(Program::single(output, move |commands| {
        commands.pass(&pass, |commands| {
            commands.bind(tiles);
            draw_tiles(commands, 0..TILES, TILES);
        });
    }))
}

fn one_pipeline(
    gpu: &Gpu,
    output: Image,
    name: &str,
    graphics: GraphicsDescription,
    draw: impl Fn(&mut Commands) + 'static,
) -> Result<Program> {
    let pass = gpu.pass("Main pass", &[Attachment::cleared(output).output()], &[Subpass::COLOR])?;
    let pipeline = gpu.graphics_pipeline(name, &pass.target(0), graphics)?;
    Ok(Program::single(output, move |commands| {
        commands.pass(&pass, |commands| {
            commands.bind(pipeline);
            draw(commands);
        });
    }))
}
