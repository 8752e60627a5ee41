//! Objects that are made anew in every frame, so that the driver gives old handles new meanings.

use anyhow::Result;
use vulkanalia::vk::{CommandBufferUsageFlags as Usage, CommandPoolCreateFlags as PoolFlags};

use super::Rows;
use crate::gpu::{Gpu, Image, spirv};
use crate::quad::shaded_by;
use crate::runner::Program;

pub fn program(gpu: &Gpu, output: Image) -> Result<Program> {
    let rows = Rows::new(gpu, output)?;
    let empty = |flags| gpu.record_in(gpu.new_pool(gpu.queue, flags)?, Usage::empty(), None, |_| ());
    let in_reset_pool = empty(PoolFlags::empty())?;
    let reset_alone = empty(PoolFlags::RESET_COMMAND_BUFFER)?;
    let mut mark = None;
    Ok(Program::new(output, move |frame| {
        let gpu = frame.gpu;
        gpu.destroy_since(*mark.get_or_insert_with(|| gpu.mark()));
        let (name, fragment) = [("Even", "cheap.frag"), ("Odd", "stripes.frag")][frame.index as usize % 2];
        let entry = |file| spirv(file).and_then(|code| Ok((gpu.new_module(file, &code)?, c"main")));
        let entries = [entry("quad.vert")?, entry(fragment)?];
        let pipeline =
            gpu.pipeline_of_entries(name, &rows.pass(0).target(0), shaded_by(fragment), entries)?;
        // This buffer is never freed: it goes with its pool.
        let pool = gpu.new_pool(gpu.queue, PoolFlags::TRANSIENT)?;
        frame.add(
            gpu.record_in(pool, Usage::ONE_TIME_SUBMIT, None, |commands| rows.draw(commands, pipeline, 0))?,
        );
        frame.add(gpu.reset_pool_and_record(in_reset_pool, |commands| rows.draw(commands, pipeline, 1))?);
        frame.add(gpu.reset_and_record(reset_alone, |commands| rows.draw(commands, pipeline, 2))?);
        Ok(())
    }))
}
