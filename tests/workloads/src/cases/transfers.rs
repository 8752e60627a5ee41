//! Copies, clears and indirect commands, chained so that the image depends on each.

use anyhow::Result;
use vulkanalia::vk::{self, ImageLayout as Layout};

use super::{depth_tested_tiles, pattern};
use crate::gpu::{Attachment, Buffer, Commands, DEPTH, Gpu, Image, RGBA8, Subpass, word_bytes};
use crate::quad::{Quad, draw_tiles};
use crate::runner::Program;

const SOURCE: Layout = Layout::TRANSFER_SRC_OPTIMAL;
const DESTINATION: Layout = Layout::TRANSFER_DST_OPTIMAL;
pub const SWATCH_SIZE: u32 = 16;
const ROW_BYTES: u64 = 4 * SWATCH_SIZE as u64;

pub fn program(gpu: &Gpu, output: Image) -> Result<Program> {
    let swatch = gpu.image("Swatch", RGBA8, SWATCH_SIZE)?;
    let texels = gpu.buffer("Texels", ROW_BYTES * u64::from(SWATCH_SIZE), vk::BufferUsageFlags::empty())?;
    let depth = gpu.image("Depth", DEPTH, output.size)?;
    // The buffer holds a draw's arguments, and then a dispatch's.
    let staging =
        gpu.host_buffer("Staging", &word_bytes(&[6, 1, 0, 0, output.groups(), output.groups(), 1]))?;
    let arguments =
        gpu.buffer("Indirect arguments", staging.size_bytes, vk::BufferUsageFlags::INDIRECT_BUFFER)?;
    let attachments =
        [Attachment::loaded(output, DESTINATION).output(), Attachment::loaded(depth, DESTINATION)];
    let pass = gpu.pass("Main pass", &attachments, &[Subpass::COLOR_AND_DEPTH])?;
    let tiles = depth_tested_tiles(gpu, &pass.target(0))?;
    let (pattern, set) = pattern(gpu, output)?;

    Ok(Program::single(output, move |commands| {
        paint_swatch(commands, swatch, texels);
        commands.copy_buffer(staging, arguments);
        commands.discard(output, Layout::GENERAL);
        commands.bind_with(pattern, set);
        commands.dispatch_indirect(arguments, 16);
        commands.transition(output, Layout::GENERAL, DESTINATION);
        commands.copy_image(swatch, output);
        commands.barrier();
        commands.blit(swatch, output, output.size / 2..output.size);
        commands.discard(depth, DESTINATION);
        // This depth cuts the far tiles in two.
        commands.clear_depth(depth, 0.5);
        commands.pass(&pass, |commands| {
            commands.bind(tiles);
            draw_tiles(commands, 0..3, 4);
            Quad::tile(3, 4).push(commands);
            commands.draw_indirect(arguments, 0);
        });
    }))
}

/// Takes the swatch through a buffer and back, gaining two stripes on the way.
pub fn paint_swatch(commands: &mut Commands, swatch: Image, texels: Buffer) {
    commands.discard(swatch, DESTINATION);
    commands.clear_color(swatch, [0.2, 0.6, 1.0, 1.0]);
    commands.transition(swatch, DESTINATION, SOURCE);
    commands.copy_image_to_buffer(swatch, texels);
    commands.barrier();
    commands.fill_buffer(texels, 2 * ROW_BYTES..6 * ROW_BYTES, 0xff20_40ff);
    let ramp: Vec<u8> = (0..=255).collect();
    commands.update_buffer(texels, 10 * ROW_BYTES, &ramp);
    commands.transition(swatch, SOURCE, DESTINATION);
    commands.copy_buffer_to_image(texels, swatch);
    commands.transition(swatch, DESTINATION, SOURCE);
}
