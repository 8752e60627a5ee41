//! Saves the last frame's image.

use std::path::Path;

use anyhow::{Context, Result};
use vulkanalia::vk;

use crate::gpu::{Buffer, Gpu, Image, Recorded};

pub struct ReadBack<'a> {
    path: &'a Path,
    image: Image,
    buffer: Buffer,
    /// These commands run last in a frame that is saved.
    pub commands: Recorded,
}

impl<'a> ReadBack<'a> {
    pub fn new(gpu: &Gpu, image: Image, path: &'a Path) -> Result<Self> {
        let pixels = vec![0; (image.size * image.size * image.layers * 4) as usize];
        let buffer = gpu.host_buffer("Read-back", &pixels)?;
        let commands = gpu.record(vk::CommandBufferUsageFlags::empty(), None, |commands| {
            commands.copy_image_to_buffer(image, buffer);
            commands.barrier_for_host();
        })?;
        Ok(Self { path, image, buffer, commands })
    }

    /// Writes the image as binary PPM. Layers come out one below the other.
    pub fn save(&self, gpu: &Gpu) -> Result<()> {
        let Image { size, layers, .. } = self.image;
        let mut ppm = format!("P6\n{size} {}\n255\n", size * layers).into_bytes();
        ppm.extend(gpu.read(self.buffer)?.chunks_exact(4).flat_map(|rgba| &rgba[..3]));
        // The file is renamed into place, so that a reader never sees half of it.
        let next = self.path.with_extension("next");
        std::fs::write(&next, ppm)
            .and_then(|()| std::fs::rename(next, self.path))
            .with_context(|| format!("cannot write {}", self.path.display()))
    }
}
