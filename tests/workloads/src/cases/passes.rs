//! Render passes that a layer cannot freely split or stamp.

use anyhow::Result;
use vulkanalia::vk;

use super::{TILES, tile_pass};
use crate::gpu::{Attachment, Binding, Blend, Gpu, GraphicsDescription, Image, RGBA8, Subpass};
use crate::quad::{Quad, draw_tiles, shaded_by};
use crate::runner::Program;

pub fn subpasses(gpu: &Gpu, output: Image) -> Result<Program> {
    let intermediate = gpu.image("Intermediate", RGBA8, output.size)?;
    let pass = gpu.pass(
        "Main pass",
        &[Attachment::cleared(intermediate), Attachment::overwritten(output).output()],
        &[Subpass::COLOR, Subpass { colors: &[1], inputs: &[0], ..Subpass::default() }],
    )?;
    let tiles = gpu.graphics_pipeline("Tiles", &pass.target(0), shaded_by("cheap.frag"))?;
    let input = gpu.descriptor_set(&[Binding::Input(intermediate)])?;
    let invert = GraphicsDescription { set: Some(input), blend: Blend::Off, ..shaded_by("input.frag") };
    let invert = gpu.graphics_pipeline("Invert", &pass.target(1), invert)?;
    let overlay = gpu.graphics_pipeline("Overlay", &pass.target(1), shaded_by("cheap.frag"))?;
    Ok(Program::single(output, move |commands| {
        commands.pass(&pass, |commands| {
            commands.bind(tiles);
            draw_tiles(commands, 0..6, TILES);
            commands.next_subpass();
            commands.bind_with(invert, input);
            Quad::full_screen(0).draw(commands);
            commands.bind(overlay);
            draw_tiles(commands, 6..TILES, TILES);
        });
    }))
}

pub fn multiview(gpu: &Gpu, size: u32) -> Result<Program> {
    let output = gpu.image_with("Output", RGBA8, size, 2, vk::SampleCountFlags::_1)?;
    let pass = gpu.pass("Main pass", &[Attachment::cleared(output).output()], &[Subpass::COLOR])?;
    let graphics = GraphicsDescription { vertex: "multiview.vert", ..shaded_by("cheap.frag") };
    let tiles = gpu.graphics_pipeline("Tiles", &pass.target(0), graphics)?;
    Ok(Program::single(output, move |commands| {
        commands.pass(&pass, |commands| {
            commands.bind(tiles);
            draw_tiles(commands, 0..TILES, TILES);
        });
    }))
}

pub fn occlusion(gpu: &Gpu, output: Image) -> Result<Program> {
    let (pass, tiles) = tile_pass(gpu, Attachment::cleared(output))?;
    let query = gpu.occlusion_query()?;
    let mut program = Program::single(output, move |commands| {
        commands.reset_queries(query, 1);
        commands.pass(&pass, |commands| {
            commands.bind(tiles);
            draw_tiles(commands, 0..3, TILES);
            commands.count_samples(query, |commands| draw_tiles(commands, 3..6, TILES));
            draw_tiles(commands, 6..TILES, TILES);
        });
    });
    program.add_to_report = Box::new(move |gpu, report| {
        let [samples] = gpu.query_results(query)?;
        report["samples_passed"] = samples.into();
        Ok(())
    });
    Ok(program)
}

pub fn many(gpu: &Gpu, output: Image, draws: u32) -> Result<Program> {
    let (pass, tiles) = tile_pass(gpu, Attachment::cleared(output))?;
    Ok(Program::single(output, move |commands| {
        commands.pass(&pass, |commands| {
            commands.bind(tiles);
            draw_tiles(commands, 0..draws, draws);
        });
    }))
}
