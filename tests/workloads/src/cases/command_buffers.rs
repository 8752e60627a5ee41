//! Frames in which what is executed differs from any one command buffer as recorded.

use anyhow::Result;
use vulkanalia::vk::{self, ImageLayout as Layout};

use super::{TILES, pattern, tile_pass};
use crate::gpu::{Attachment, Gpu, Image, Rendering};
use crate::quad::{Quad, draw_tiles, shaded_by};
use crate::runner::Program;

pub fn secondaries(gpu: &Gpu, output: Image) -> Result<Program> {
    let (pass, tiles) = tile_pass(gpu, Attachment::loaded(output, Layout::GENERAL))?;
    let (pattern, set) = pattern(gpu, output)?;
    Ok(Program::new(output, move |frame| {
        let background = frame.secondary(None, |commands| {
            commands.bind_with(pattern, set);
            commands.dispatch_over(output);
        })?;
        let mut draws = Vec::new();
        for indices in [0..4, 4..TILES] {
            draws.push(frame.secondary(Some(pass.raw), |commands| {
                commands.cover(output);
                commands.bind(tiles);
                draw_tiles(commands, indices, TILES);
            })?);
        }
        frame.record(|commands| {
            commands.discard(output, Layout::GENERAL);
            commands.execute(&[background]);
            let contents = vk::SubpassContents::SECONDARY_COMMAND_BUFFERS;
            commands.pass_with(&pass, contents, |commands| commands.execute(&draws));
        })
    }))
}

pub fn suspended(gpu: &Gpu, output: Image) -> Result<Program> {
    let rendering = Rendering::color(Attachment::cleared(output).output());
    let tiles = gpu.graphics_pipeline("Tiles", &rendering.target(), shaded_by("cheap.frag"))?;
    Ok(Program::new(output, move |frame| {
        for (flags, indices) in
            [(vk::RenderingFlags::SUSPENDING, 0..4), (vk::RenderingFlags::RESUMING, 4..TILES)]
        {
            frame.record(|commands| {
                commands.rendering(&Rendering { flags, ..rendering }, |commands| {
                    commands.bind(tiles);
                    draw_tiles(commands, indices, TILES);
                });
            })?;
        }
        Ok(())
    }))
}

pub fn reused(gpu: &Gpu, output: Image) -> Result<Program> {
    let (pass, tiles) = tile_pass(gpu, Attachment::loaded(output, Layout::TRANSFER_SRC_OPTIMAL))?;
    let reused = gpu.record(vk::CommandBufferUsageFlags::SIMULTANEOUS_USE, None, |commands| {
        commands.pass(&pass, |commands| {
            commands.bind(tiles);
            for index in 0..4 {
                // Faint, and never cleared, so that the image shows how many times the buffer ran.
                let mut tile = Quad::tile(index, 4);
                tile.color[3] = 0.1;
                tile.draw(commands);
            }
        });
    })?;
    let mut program = Program::new(output, move |frame| {
        frame.add(reused);
        frame.add(reused);
        Ok(())
    });
    program.set_up = Some(gpu.record(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT, None, |commands| {
        commands.discard(output, Layout::TRANSFER_DST_OPTIMAL);
        commands.clear_color(output, [0.0, 0.0, 0.0, 1.0]);
        commands.transition(output, Layout::TRANSFER_DST_OPTIMAL, Layout::TRANSFER_SRC_OPTIMAL);
    })?);
    Ok(program)
}
