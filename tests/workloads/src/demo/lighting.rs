//! Turns the G-buffer into a lit HDR image.

use anyhow::Result;
use vulkanalia::vk::ImageLayout as Layout;

use super::scene::Scene;
use super::{FROM_CAMERA, FrameResources, draw_objects, mesh_shaded_by};
use crate::gpu::{
    Attachment, Binding, Blend, Commands, Depth, DescriptorSet, Gpu, GraphicsDescription, Image, Pass,
    Pipeline, RGBA8, Rendering, Subpass,
};

pub struct Lighting {
    hdr: Image,
    /// The step that computes occlusion, and then the one that blurs it.
    ssao_steps: Vec<(Rendering, Pipeline, DescriptorSet)>,
    pass: Pass,
    set: DescriptorSet,
    sun: Pipeline,
    point_light: Pipeline,
    sky: Pipeline,
}

impl Lighting {
    pub fn new(gpu: &Gpu, shared: &FrameResources) -> Result<Self> {
        let uniforms = Binding::Uniforms(shared.uniforms);
        let mut ssao_steps = Vec::new();
        let mut occlusion = shared.normal;
        for (name, fragment) in [("SSAO", "ssao.frag"), ("SSAO blur", "ssao_blur.frag")] {
            let set = gpu.descriptor_set(&[uniforms, Binding::Texture(occlusion)])?;
            occlusion = gpu.image(name, RGBA8, shared.hdr.size / 2)?;
            let rendering =
                Rendering::color(Attachment::overwritten(occlusion).stored(Layout::SHADER_READ_ONLY_OPTIMAL));
            ssao_steps.push((
                rendering,
                gpu.graphics_pipeline(name, &rendering.target(), full_screen(fragment, set))?,
                set,
            ));
        }

        let depth_layout = shared.depth.attachment_layout();
        let attachments = [
            Attachment::loaded(shared.hdr, Layout::TRANSFER_DST_OPTIMAL).stored(Layout::TRANSFER_SRC_OPTIMAL),
            Attachment::loaded(shared.depth, depth_layout).stored(depth_layout),
        ];
        let pass = gpu.pass("Lighting pass", &attachments, &[Subpass::COLOR_AND_DEPTH])?;
        let textures = [shared.normal, shared.albedo, occlusion].into_iter().chain(shared.cascades);
        let bindings: Vec<_> = textures.map(Binding::Texture).chain([uniforms]).collect();
        let set = gpu.descriptor_set(&bindings)?;
        let pipeline = |name, graphics| gpu.graphics_pipeline(name, &pass.target(0), graphics);
        Ok(Self {
            hdr: shared.hdr,
            ssao_steps,
            set,
            sun: pipeline("Sun", GraphicsDescription { blend: Blend::Add, ..full_screen("sun.frag", set) })?,
            point_light: pipeline(
                "Point light",
                GraphicsDescription { blend: Blend::Add, ..mesh_shaded_by("point_light.frag", set) },
            )?,
            sky: pipeline("Sky", GraphicsDescription { depth: Depth::Test, ..full_screen("sky.frag", set) })?,
            pass,
        })
    }

    /// Each layer overwrites the one before, so more layers cost time and change no pixel.
    pub fn record_occlusion(&self, commands: &mut Commands, layers: u32) {
        let (rendering, pipeline, set) = self.ssao_steps[0];
        commands.rendering(&rendering, |commands| {
            commands.bind_with(pipeline, set);
            commands.draw(0..3, 0..layers);
        });
    }

    pub fn record(&self, commands: &mut Commands, scene: &Scene, ssao_layers: u32) {
        commands.label("SSAO", |commands| {
            self.record_occlusion(commands, ssao_layers);
            let (blur, pipeline, set) = self.ssao_steps[1];
            commands.rendering(&blur, |commands| draw_full_screen(commands, pipeline, set));
        });
        commands.discard(self.hdr, Layout::TRANSFER_DST_OPTIMAL);
        commands.clear_color(self.hdr, [0.0; 4]);
        commands.pass(&self.pass, |commands| {
            commands.label("Sun", |commands| draw_full_screen(commands, self.sun, self.set));
            commands.label("Point lights", |commands| {
                commands.bind_with(self.point_light, self.set);
                commands.push(&FROM_CAMERA);
                draw_objects(commands, &scene.lights);
            });
            commands.label("Sky", |commands| draw_full_screen(commands, self.sky, self.set));
        });
    }
}

fn full_screen(fragment: &str, set: DescriptorSet) -> GraphicsDescription<'_> {
    GraphicsDescription {
        vertex: "full_screen.vert",
        fragment: Some(fragment),
        set: Some(set),
        ..GraphicsDescription::default()
    }
}

fn draw_full_screen(commands: &mut Commands, pipeline: Pipeline, set: DescriptorSet) {
    commands.bind_with(pipeline, set);
    commands.draw(0..3, 0..1);
}
