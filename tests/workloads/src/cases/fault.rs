//! Objects for a pretended fault to lie in: an image, a buffer, and a buffer that has been freed. It never faults.

use anyhow::Result;
use vulkanalia::vk::BufferUsageFlags as Usage;

use super::Rows;
use crate::gpu::{Gpu, Image};
use crate::runner::Program;

pub fn program(gpu: &Gpu, output: Image) -> Result<Program> {
    let rows = Rows::new(gpu, output)?;
    let tiles = rows.tiles(gpu)?;
    gpu.upload("Particles", &[0; 768], Usage::STORAGE_BUFFER)?;
    let mark = gpu.mark();
    gpu.upload("Old particles", &[0; 256], Usage::STORAGE_BUFFER)?;
    gpu.destroy_since(mark);
    Ok(Program::new(output, move |frame| {
        frame.record(|commands| {
            rows.draw(commands, tiles, 0);
            rows.draw(commands, tiles, 1);
        })?;
        frame.record(|commands| rows.draw(commands, tiles, 2))?;
        Ok(())
    }))
}
