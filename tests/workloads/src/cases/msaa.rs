//! Multisampled rendering with a resolve, in each of the three ways that Vulkan offers.

use anyhow::Result;
use vulkanalia::vk;

use super::{TILES, depth_tested_tiles};
use crate::gpu::{Attachment, DEPTH, Gpu, Image, RGBA8, Rendering, Submit, Subpass};
use crate::quad::draw_tiles;
use crate::runner::Program;

/// Creates the colour, depth and resolve attachments. Only the last is stored, so a layer that splits the pass must store
/// the others.
fn attachments(gpu: &Gpu, output: Image) -> Result<[Attachment; 3]> {
    let multisampled = |name, format| gpu.image_with(name, format, output.size, 1, vk::SampleCountFlags::_4);
    Ok([
        Attachment::cleared(multisampled("Multisampled colour", RGBA8)?),
        Attachment::cleared(multisampled("Multisampled depth", DEPTH)?),
        Attachment::overwritten(output).output(),
    ])
}

pub fn render_pass(gpu: &Gpu, output: Image) -> Result<Program> {
    let subpass = Subpass { resolves: &[2], ..Subpass::COLOR_AND_DEPTH };
    let pass = gpu.pass("Main pass", &attachments(gpu, output)?, &[subpass])?;
    let tiles = depth_tested_tiles(gpu, &pass.target(0))?;
    Ok(Program::single(output, move |commands| {
        commands.pass(&pass, |commands| {
            commands.bind(tiles);
            draw_tiles(commands, 0..TILES, TILES);
        });
    }))
}

pub fn render_pass2(gpu: &Gpu, output: Image) -> Result<Program> {
    let pass = gpu.resolving_pass2("Main pass", attachments(gpu, output)?)?;
    let tiles = depth_tested_tiles(gpu, &pass.target(0))?;
    let mut program = Program::single(output, move |commands| {
        commands.pass2(&pass, |commands| {
            commands.bind(tiles);
            draw_tiles(commands, 0..TILES, TILES);
        });
    });
    program.submit = Submit::Version2;
    Ok(program)
}

pub fn dynamic(gpu: &Gpu, output: Image) -> Result<Program> {
    let [color, depth, resolve] = attachments(gpu, output)?;
    let rendering = Rendering { depth: Some(depth), resolve: Some(resolve), ..Rendering::color(color) };
    let tiles = depth_tested_tiles(gpu, &rendering.target())?;
    Ok(Program::single(output, move |commands| {
        commands.rendering(&rendering, |commands| {
            commands.bind(tiles);
            draw_tiles(commands, 0..4, TILES);
            commands.clear_attachment(output.size / 4, [1.0, 0.9, 0.2, 1.0]);
            draw_tiles(commands, 4..TILES, TILES);
        });
    }))
}
