//! Frames that wait for the host, or that spread over several queues or devices.

use std::ops::Range;
use std::time::Duration;

use anyhow::Result;
use vulkanalia::vk::{self, CommandBufferUsageFlags as Usage, ImageLayout as Layout};

use super::{TILES, tile_pass};
use crate::frame::Frame;
use crate::gpu::{
    Attachment, Batch, Binding, Commands, Gpu, Image, Needs, Pass, Pipeline, Queues, RGBA8, Submit, Subpass,
    word_bytes,
};
use crate::quad::{draw_tiles, shaded_by};
use crate::runner::Program;

pub fn wait_before_signal(gpu: &Gpu, output: Image) -> Result<Program> {
    let (pass, tiles) = tile_pass(gpu, Attachment::cleared(output))?;
    let timeline = gpu.timeline()?;
    Ok(Program::new(output, move |frame| {
        let value = u64::from(frame.index) + 1;
        frame.begin_batch(Batch { wait: Some(timeline), wait_value: Some(value), ..Batch::default() })?;
        frame.after_submit = Some(Box::new(move |gpu| {
            std::thread::sleep(Duration::from_millis(20));
            gpu.signal(timeline, value)
        }));
        frame.record(|commands| draw(commands, &pass, tiles, 0..TILES))
    }))
}

pub fn queues(gpu: &Gpu, output: Image, prerecorded: bool) -> Result<Program> {
    let staging =
        gpu.host_buffer("Staging", &word_bytes(&[0xff20_2060, 0xff20_6020, 0xff60_2020, 0xff40_4040]))?;
    let colors = gpu.buffer("Colours", staging.size_bytes, vk::BufferUsageFlags::STORAGE_BUFFER)?;
    let set = gpu.descriptor_set(&[Binding::StorageBuffer(colors), Binding::StorageImage(output)])?;
    let palette = gpu.compute_pipeline("Palette", "palette.comp", set)?;
    let (first, tiles) = tile_pass(gpu, Attachment::loaded(output, Layout::GENERAL))?;
    let loaded = Attachment::loaded(output, Layout::TRANSFER_SRC_OPTIMAL).output();
    let later = gpu.pass("Later pass", &[loaded], &[Subpass::COLOR])?;

    let Queues { graphics, compute, transfer } = gpu.more_queues;
    let queues = [transfer, compute, graphics, gpu.queue];
    let record = move |gpu: &Gpu, step: usize, pool, usage| {
        gpu.record_in(pool, usage, None, |commands| match step {
            0 => commands.copy_buffer(staging, colors),
            1 => {
                commands.discard(output, Layout::GENERAL);
                commands.bind_with(palette, set);
                commands.dispatch_over(output);
            }
            2 => draw(commands, &first, tiles, 0..4),
            _ => draw(commands, &later, tiles, 4..TILES),
        })
    };
    let mut steps = Vec::new();
    let mut wait = None;
    for (step, queue) in queues.into_iter().enumerate() {
        let pool = gpu.new_pool(queue, vk::CommandPoolCreateFlags::empty())?;
        let signal = (step + 1 < queues.len()).then(|| gpu.semaphore()).transpose()?;
        let recorded = prerecorded.then(|| record(gpu, step, pool, Usage::empty())).transpose()?;
        steps.push((Batch { queue: Some(queue), wait, signal, ..Batch::default() }, pool, recorded));
        wait = signal;
    }
    let program = Program::new(output, move |frame| {
        for (step, &(batch, pool, recorded)) in steps.iter().enumerate() {
            frame.begin_batch(batch)?;
            match recorded {
                Some(recorded) => frame.add(recorded),
                None => frame.add_and_free(record(frame.gpu, step, pool, Usage::ONE_TIME_SUBMIT)?),
            }
        }
        Ok(())
    });
    Ok(program.reporting("queues", 1 + queues[..3].iter().filter(|&&queue| queue != gpu.queue).count()))
}

pub fn devices(gpu: &Gpu, output: Image) -> Result<Program> {
    let (pass, tiles) = tile_pass(gpu, Attachment::cleared(output))?;
    let second = Gpu::new(Needs::default(), false)?;
    let attachment = Attachment::cleared(second.image("Second output", RGBA8, output.size)?).output();
    let second_pass = second.pass("Second pass", &[attachment], &[Subpass::COLOR])?;
    let stripes =
        second.graphics_pipeline("Second device", &second_pass.target(0), shaded_by("stripes.frag"))?;
    let fence = second.fence()?;
    let mut second = Some(second);
    Ok(Program::new(output, move |frame| {
        if frame.is_last {
            second = None;
            frame.is_steady = false;
        }
        if let Some(second) = &second {
            let mut other = Frame::new(second, frame.index, false, Submit::Plain, None);
            other.record(|commands| draw(commands, &second_pass, stripes, 0..4))?;
            other.finish(None, fence)?;
            frame.ergs += other.ergs;
            frame.submits += other.submits;
        }
        frame.record(|commands| draw(commands, &pass, tiles, 0..TILES))
    }))
}

fn draw(commands: &mut Commands, pass: &Pass, pipeline: Pipeline, indices: Range<u32>) {
    commands.pass(pass, |commands| {
        commands.bind(pipeline);
        draw_tiles(commands, indices, TILES);
    });
}
