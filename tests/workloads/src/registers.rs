//! A shader that needs local memory and three that do not, and what the driver says of each.

use anyhow::Result;
use serde_json::{Map, Value};
use vulkanalia::vk::ImageLayout as Layout;

use crate::gpu::{Attachment, Binding, Gpu, Pipeline, RGBA8, Rendering, Target};
use crate::quad::{Quad, shaded_by};
use crate::runner::Program;

#[derive(Clone, Copy)]
pub struct Pipelines {
    spills: Pipeline,
    frugal: Pipeline,
    heavy: Pipeline,
}

impl Pipelines {
    /// Allocates no memory, so it works on a driver that has no GPU behind it.
    pub fn new(gpu: &Gpu) -> Result<Self> {
        let layout = gpu.storage_image_layout()?;
        Ok(Self {
            spills: gpu.compute_pipeline("Spills", "spills.comp", layout)?,
            frugal: gpu.compute_pipeline("Frugal", "frugal.comp", layout)?,
            heavy: gpu.graphics_pipeline("Heavy", &Target::color(RGBA8), shaded_by("heavy.frag"))?,
        })
    }

    /// Returns the driver's statistics, by shader file.
    pub fn ask_driver(self, gpu: &Gpu) -> Result<Value> {
        let mut by_file = Map::new();
        for (pipeline, file) in [
            (self.spills, "spills.comp"),
            (self.frugal, "frugal.comp"),
            (self.heavy, "quad.vert"),
            (self.heavy, "heavy.frag"),
        ] {
            if let Some(statistics) = gpu.driver_statistics(pipeline, file)? {
                by_file.insert(file.to_owned(), statistics);
            }
        }
        Ok(by_file.into())
    }

    pub fn program(self, gpu: &Gpu, size: u32) -> Result<Program> {
        let output = gpu.image("Output", RGBA8, size)?;
        let set = gpu.descriptor_set(&[Binding::StorageImage(output)])?;
        let rendering = Rendering::color(Attachment::loaded(output, Layout::GENERAL).output());
        Ok(Program::single(output, move |commands| {
            commands.discard(output, Layout::GENERAL);
            for pipeline in [self.spills, self.frugal] {
                commands.bind_with(pipeline, set);
                commands.dispatch_over(output);
                commands.barrier();
            }
            commands.rendering(&rendering, |commands| {
                commands.bind(self.heavy);
                Quad { iterations: 100, ..Quad::full_screen(0) }.draw(commands);
            });
        }))
    }
}
