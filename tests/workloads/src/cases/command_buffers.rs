//! Frames in which what is executed differs from any one command buffer as recorded.

use std::sync::Barrier;
use std::{panic, thread};

use anyhow::Result;
use vulkanalia::vk::{self, CommandBufferUsageFlags as Usage, HasBuilder, ImageLayout as Layout};

use super::{Rows, TILES, pattern, tile_pass};
use crate::gpu::{Attachment, Gpu, Image, Rendering};
use crate::quad::{Quad, draw_tiles, shaded_by};
use crate::runner::Program;

const SECONDARIES: vk::SubpassContents = vk::SubpassContents::SECONDARY_COMMAND_BUFFERS;
const THREADS: u32 = 8;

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
            commands.pass_with(&pass, SECONDARIES, |commands| commands.execute(&draws));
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
    let reused = gpu.record(Usage::SIMULTANEOUS_USE, None, |commands| {
        commands.pass(&pass, |commands| {
            commands.bind(tiles);
            for index in 0..4 {
                // The tiles are faint and never cleared, so that the image shows how many times the buffer ran.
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
    program.set_up = Some(gpu.record(Usage::ONE_TIME_SUBMIT, None, |commands| {
        commands.discard(output, Layout::TRANSFER_DST_OPTIMAL);
        commands.clear_color(output, [0.0, 0.0, 0.0, 1.0]);
        commands.transition(output, Layout::TRANSFER_DST_OPTIMAL, Layout::TRANSFER_SRC_OPTIMAL);
    })?);
    Ok(program)
}

pub fn simultaneous(gpu: &Gpu, output: Image) -> Result<Program> {
    let rows = Rows::new(gpu, output)?;
    let tiles = rows.tiles(gpu)?;
    let stripes = gpu.graphics_pipeline("Twice", &rows.loading.target(0), shaded_by("stripes.frag"))?;
    let inheritance = vk::CommandBufferInheritanceInfo::builder().render_pass(rows.loading.raw);
    let twice =
        gpu.record(Usage::SIMULTANEOUS_USE | Usage::RENDER_PASS_CONTINUE, Some(&inheritance), |commands| {
            commands.cover(output);
            commands.bind(stripes);
            draw_tiles(commands, 3..5, TILES);
        })?;
    Ok(Program::new(output, move |frame| {
        let between = frame.secondary(Some(rows.loading.raw), |commands| {
            commands.cover(output);
            commands.bind(tiles);
            draw_tiles(commands, 6..8, TILES);
        })?;
        frame.record(|commands| {
            commands.label("Inline", |commands| rows.draw(commands, tiles, 0));
            commands.label("Shared", |commands| {
                commands.pass_with(&rows.loading, SECONDARIES, |commands| {
                    commands.execute(&[twice, between, twice])
                });
            });
        })
    }))
}

pub fn threads(gpu: &Gpu, output: Image) -> Result<Program> {
    let rows = Rows::new(gpu, output)?;
    let tiles = rows.tiles(gpu)?;
    let pools = (0..THREADS).map(|_| gpu.new_pool(gpu.queue, vk::CommandPoolCreateFlags::TRANSIENT));
    let pools = pools.collect::<Result<Vec<_>>>()?;
    Ok(Program::new(output, move |frame| {
        let gpu = frame.gpu;
        let all_started = Barrier::new(pools.len());
        let record = |index: u32, pool| -> Result<_> {
            let pass = rows.pass(index);
            let inheritance = vk::CommandBufferInheritanceInfo::builder().render_pass(pass.raw);
            let usage = Usage::ONE_TIME_SUBMIT | Usage::RENDER_PASS_CONTINUE;
            all_started.wait();
            let secondary = gpu.record_in(pool, usage, Some(&inheritance), |commands| {
                commands.cover(output);
                commands.bind(tiles);
                draw_tiles(commands, 2 * index..2 * index + 2, 2 * THREADS);
            })?;
            let primary = gpu.record_in(pool, Usage::ONE_TIME_SUBMIT, None, |commands| {
                commands.label(&format!("Thread {index}"), |commands| {
                    commands.pass_with(pass, SECONDARIES, |commands| commands.execute(&[secondary]));
                });
            })?;
            Ok((primary, secondary))
        };
        thread::scope(|scope| {
            let threads: Vec<_> =
                (0..).zip(&pools).map(|(index, &pool)| scope.spawn(move || record(index, pool))).collect();
            for thread in threads {
                let (primary, secondary) =
                    thread.join().unwrap_or_else(|cause| panic::resume_unwind(cause))?;
                frame.add_and_free(primary);
                frame.free_later(secondary);
            }
            Ok(())
        })
    }))
}
