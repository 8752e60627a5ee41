//! Takes the HDR image to the output with compute shaders: bloom, tone map and anti-aliasing.

use anyhow::Result;
use vulkanalia::vk::{self, ImageLayout as Layout};

use crate::gpu::{Binding, Buffer, Commands, DescriptorSet, Gpu, Image, Pipeline, RGBA8, RGBA16F};

const BLOOM_LEVELS: usize = 4;

/// One dispatch that writes one image.
struct Step {
    pipeline: Pipeline,
    set: DescriptorSet,
    target: Image,
}

impl Step {
    fn new(gpu: &Gpu, name: &str, shader: &str, inputs: &[Binding], target: Image) -> Result<Self> {
        let set = gpu.descriptor_set(&[inputs, &[Binding::StorageImage(target)]].concat())?;
        Ok(Self { pipeline: gpu.compute_pipeline(name, shader, set)?, set, target })
    }

    fn record(&self, commands: &mut Commands, after: Layout) {
        commands.discard(self.target, Layout::GENERAL);
        commands.bind_with(self.pipeline, self.set);
        commands.dispatch_over(self.target);
        commands.transition(self.target, Layout::GENERAL, after);
    }
}

pub struct Post {
    luminance_sum: Buffer,
    /// This step also sums the luminance that sets the exposure.
    threshold: Step,
    downsample: Vec<Step>,
    upsample: Vec<Step>,
    tone_map: Step,
    fxaa: Step,
}

impl Post {
    pub fn new(gpu: &Gpu, hdr: Image, output: Image) -> Result<Self> {
        use Binding::{StorageBuffer, Texture};
        let luminance_sum = gpu.buffer("Luminance sum", 8, vk::BufferUsageFlags::STORAGE_BUFFER)?;
        let level = |name: &str, index: usize| {
            gpu.image(&format!("{name} {index}"), RGBA16F, hdr.size >> (index + 1))
        };

        let mut levels = vec![level("Bloom down", 0)?];
        let inputs = [Texture(hdr), StorageBuffer(luminance_sum)];
        let threshold = Step::new(gpu, "Bloom threshold", "bloom_threshold.comp", &inputs, levels[0])?;

        let mut downsample = Vec::new();
        for index in 1..BLOOM_LEVELS {
            levels.push(level("Bloom down", index)?);
            let name = format!("Bloom downsample {index}");
            let inputs = [Texture(levels[index - 1])];
            downsample.push(Step::new(gpu, &name, "bloom_down.comp", &inputs, levels[index])?);
        }

        let mut upsample = Vec::new();
        let mut bloom = levels[BLOOM_LEVELS - 1];
        for index in (0..BLOOM_LEVELS - 1).rev() {
            let inputs = [Texture(bloom), Texture(levels[index])];
            bloom = level("Bloom up", index)?;
            upsample.push(Step::new(
                gpu,
                &format!("Bloom upsample {index}"),
                "bloom_up.comp",
                &inputs,
                bloom,
            )?);
        }

        let ldr = gpu.image("LDR colour", RGBA8, hdr.size)?;
        let inputs = [Texture(hdr), Texture(bloom), StorageBuffer(luminance_sum)];
        let tone_map = Step::new(gpu, "Tone map", "tone_map.comp", &inputs, ldr)?;
        let fxaa = Step::new(gpu, "FXAA", "fxaa.comp", &[Texture(ldr)], output)?;
        Ok(Self { luminance_sum, threshold, downsample, upsample, tone_map, fxaa })
    }

    pub fn record(&self, commands: &mut Commands) {
        let sampled = Layout::SHADER_READ_ONLY_OPTIMAL;
        commands.fill_buffer(self.luminance_sum, 0..self.luminance_sum.size_bytes, 0);
        commands.label("Bloom", |commands| {
            commands.label("Threshold", |commands| self.threshold.record(commands, sampled));
            for (name, steps) in [("Downsample", &self.downsample), ("Upsample", &self.upsample)] {
                commands.label(name, |commands| {
                    for step in steps {
                        step.record(commands, sampled);
                    }
                });
            }
        });
        commands.label("Tone map", |commands| self.tone_map.record(commands, sampled));
        commands.label("FXAA", |commands| self.fxaa.record(commands, Layout::TRANSFER_SRC_OPTIMAL));
    }
}
