//! A dispatch counts an indirect draw's vertices. The program fails if the count is ever wrong.

use anyhow::{Result, ensure};
use vulkanalia::vk::BufferUsageFlags as Usage;

use super::tile_pass;
use crate::gpu::{Attachment, Binding, Gpu, Image, word_bytes};
use crate::quad::Quad;
use crate::runner::Program;

const VERTICES: u32 = 6;

pub fn program(gpu: &Gpu, output: Image) -> Result<Program> {
    let empty_draw = word_bytes(&[0, 1, 0, 0]);
    let whole_draw = word_bytes(&[VERTICES, 1, 0, 0]);
    let counted = gpu.buffer("Counted", empty_draw.len() as u64, Usage::STORAGE_BUFFER)?;
    let arguments = gpu.host_buffer_for("Indirect arguments", &whole_draw, Usage::INDIRECT_BUFFER)?;
    let set = gpu.descriptor_set(&[Binding::StorageBuffer(counted)])?;
    let tally = gpu.compute_pipeline("Tally", "tally.comp", set)?;
    let (pass, tiles) = tile_pass(gpu, Attachment::cleared(output))?;

    Ok(Program::new(output, move |frame| {
        ensure!(frame.gpu.read(arguments)? == whole_draw, "an indirect draw had the wrong arguments");
        frame.record(|commands| {
            commands.update_buffer(counted, 0, &empty_draw);
            commands.barrier();
            commands.label("Feed", |commands| {
                commands.bind_with(tally, set);
                commands.dispatch(VERTICES);
            });
            commands.barrier();
            commands.copy_buffer(counted, arguments);
            commands.barrier();
            commands.pass(&pass, |commands| {
                commands.bind(tiles);
                Quad::full_screen(0).push(commands);
                commands.draw_indirect(arguments, 0);
            });
            commands.barrier_for_host();
        })
    }))
}
