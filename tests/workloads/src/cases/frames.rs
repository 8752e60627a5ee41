//! Frames whose numbers, lengths and ends are known.

use std::collections::VecDeque;
use std::time::Duration;

use anyhow::Result;
use vulkanalia::vk::{CommandBufferUsageFlags as Usage, FrameBoundaryFlagsEXT as Boundary};

use super::{Options, Rows, tile_pass};
use crate::gpu::{Attachment, Batch, Capability, Gpu, Image, Submit};
use crate::quad::Quad;
use crate::runner::Program;

pub fn hitch(gpu: &Gpu, output: Image, options: Options) -> Result<Program> {
    let (pass, tiles) = tile_pass(gpu, Attachment::cleared(output))?;
    let record = move |gpu: &Gpu, usage, number: u32| {
        gpu.record(usage, None, |commands| {
            commands.pass(&pass, |commands| {
                commands.bind(tiles);
                Quad { half_size_ndc: 0.25, ..Quad::full_screen(number) }.push(commands);
                commands.draw(0..6, number..number + 1);
            });
        })
    };
    let prerecorded = options.prerecorded.then(|| record(gpu, Usage::empty(), 0)).transpose()?;
    let ahead = (0..options.ahead).map(|number| record(gpu, Usage::ONE_TIME_SUBMIT, number));
    let mut ahead = ahead.collect::<Result<VecDeque<_>>>()?;
    Ok(Program::new(output, move |frame| {
        if let Some(prerecorded) = prerecorded {
            frame.add(prerecorded);
        } else {
            ahead.push_back(record(frame.gpu, Usage::ONE_TIME_SUBMIT, frame.index + options.ahead)?);
            if let Some(due) = ahead.pop_front() {
                frame.add_and_free(due);
            }
        }
        let slow_ms = if options.slow_frames.contains(&frame.index) { options.slow_ms } else { 0 };
        std::thread::sleep(Duration::from_millis(options.frame_ms.saturating_add(slow_ms)));
        Ok(())
    }))
}

pub fn unmarked(gpu: &Gpu, output: Image) -> Result<Program> {
    let rows = Rows::new(gpu, output)?;
    let tiles = rows.tiles(gpu)?;
    Ok(Program::new(output, move |frame| {
        for (row, label) in (0..).zip(["First", "Second", "Last"]) {
            frame.begin_batch(Batch::default())?;
            frame.record(|commands| commands.label(label, |commands| rows.draw(commands, tiles, row)))?;
        }
        Ok(())
    }))
}

pub fn boundary(gpu: &Gpu, output: Image, submit2: bool) -> Result<Program> {
    let rows = Rows::new(gpu, output)?;
    let tiles = rows.tiles(gpu)?;
    let is_marked = gpu.has(Capability::FrameBoundary);
    let how = if submit2 { Submit::Version2 } else { Submit::Plain };
    let program = Program::new(output, move |frame| {
        for (row, flags) in (0..).zip([Some(Boundary::empty()), None, Some(Boundary::FRAME_END)]) {
            let boundary = flags.filter(|_| is_marked).map(|flags| (flags, frame.index.into()));
            frame.begin_batch(Batch { how, boundary, ..Batch::default() })?;
            frame.record(|commands| rows.draw(commands, tiles, row))?;
        }
        Ok(())
    });
    Ok(program.reporting("boundary", is_marked))
}
