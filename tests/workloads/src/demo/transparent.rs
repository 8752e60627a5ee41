//! Blends water, a force field and smoke over the lit image.

use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::Result;
use vulkanalia::vk::ImageLayout as Layout;

use super::scene::Scene;
use super::{FROM_CAMERA, FrameResources, draw_objects, mesh_shaded_by};
use crate::gpu::{
    Attachment, Binding, Blend, Commands, Depth, DescriptorSet, Gpu, GraphicsDescription, Image, Pipeline,
    RGBA16F, Rendering,
};

pub struct Transparent {
    hdr: Image,
    refraction: Image,
    rendering: Rendering,
    set: DescriptorSet,
    water: Pipeline,
    /// The dome is plain glass until the force field is compiled, so that every frame has the same number of ergs.
    dome: Pipeline,
    smoke: Pipeline,
}

impl Transparent {
    pub fn new(gpu: &Gpu, shared: &FrameResources) -> Result<Self> {
        let refraction = gpu.image("Refraction", RGBA16F, shared.hdr.size)?;
        let color = Attachment::loaded(shared.hdr, Layout::TRANSFER_SRC_OPTIMAL)
            .stored(Layout::SHADER_READ_ONLY_OPTIMAL);
        let depth = Attachment::loaded(shared.depth, shared.depth.attachment_layout());
        let rendering = Rendering { depth: Some(depth), ..Rendering::color(color) };
        let bindings = [
            Binding::Uniforms(shared.uniforms),
            Binding::Texture(shared.normal),
            Binding::Texture(refraction),
        ];
        let set = gpu.descriptor_set(&bindings)?;
        let pipeline = |name, graphics| gpu.graphics_pipeline(name, &rendering.target(), graphics);
        let smoke =
            GraphicsDescription { vertex: "smoke.vert", attributes: [0, 0], ..blended("smoke.frag", set) };
        Ok(Self {
            hdr: shared.hdr,
            refraction,
            rendering,
            set,
            water: pipeline("Water", blended("water.frag", set))?,
            dome: pipeline("Glass", blended("glass.frag", set))?,
            smoke: pipeline("Smoke", smoke)?,
        })
    }

    pub fn compile_force_field(&mut self, gpu: &Gpu) -> Result<()> {
        // A constant that is new on every run, and changes no pixel, gets the hitch past the driver's disk cache.
        let salt = SystemTime::now().duration_since(UNIX_EPOCH)?.subsec_micros() as f32;
        let graphics =
            GraphicsDescription { constant: Some(salt.to_bits()), ..blended("force_field.frag", self.set) };
        self.dome = gpu.graphics_pipeline("Force field", &self.rendering.target(), graphics)?;
        Ok(())
    }

    pub fn record(&self, commands: &mut Commands, scene: &Scene) {
        commands.discard(self.refraction, Layout::TRANSFER_DST_OPTIMAL);
        commands.copy_image(self.hdr, self.refraction);
        commands.transition(self.refraction, Layout::TRANSFER_DST_OPTIMAL, Layout::SHADER_READ_ONLY_OPTIMAL);
        commands.rendering(&self.rendering, |commands| {
            commands.push(&FROM_CAMERA);
            for (name, pipeline, objects) in
                [("Water", self.water, &scene.water), ("Dome", self.dome, &scene.domes)]
            {
                commands.label(name, |commands| {
                    commands.bind_with(pipeline, self.set);
                    draw_objects(commands, objects);
                });
            }
            commands.label("Smoke", |commands| {
                commands.bind_with(self.smoke, self.set);
                for (&[x, y, z], puffs) in scene.chimneys.iter().zip((8..).step_by(4)) {
                    commands.push(&[x, y, z, puffs as f32]);
                    commands.draw(0..6, 0..puffs);
                }
            });
        });
    }
}

fn blended(fragment: &str, set: DescriptorSet) -> GraphicsDescription<'_> {
    GraphicsDescription { blend: Blend::Alpha, depth: Depth::Test, ..mesh_shaded_by(fragment, set) }
}
