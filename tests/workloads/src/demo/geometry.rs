//! Draws the solid objects, into the shadow cascades and into the G-buffer.

use anyhow::Result;
use vulkanalia::vk::ImageLayout as Layout;

use super::scene::{Object, Scene};
use super::{FROM_CAMERA, FrameResources, draw_objects, mesh_shaded_by};
use crate::gpu::{
    Attachment, Binding, Commands, Depth, DescriptorSet, Gpu, GraphicsDescription, Pass, Pipeline, Rendering,
    Subpass,
};

/// These must match `CASCADE_RADII` in `frame.glsl`.
const CASCADE_RADII: [f32; 3] = [6.0, 13.0, 27.0];
/// How far outside a cascade an object can stand and still shade it.
const SHADOW_REACH: f32 = 5.0;

struct Material {
    name: &'static str,
    vertex: &'static str,
    fragment: &'static str,
    objects: fn(&Scene) -> &[Object],
}

const MATERIALS: [Material; 5] = [
    Material {
        name: "Buildings",
        vertex: "mesh.vert",
        fragment: "building.frag",
        objects: |scene| &scene.buildings,
    },
    Material { name: "Props", vertex: "mesh.vert", fragment: "plain.frag", objects: |scene| &scene.props },
    Material {
        name: "Characters",
        vertex: "character.vert",
        fragment: "plain.frag",
        objects: |scene| &scene.characters,
    },
    Material {
        name: "Foliage",
        vertex: "foliage.vert",
        fragment: "foliage.frag",
        objects: |scene| &scene.foliage,
    },
    Material {
        name: "Terrain",
        vertex: "mesh.vert",
        fragment: "terrain.frag",
        objects: |scene| &scene.terrain,
    },
];

pub struct Geometry {
    cascades: [Rendering; 3],
    g_buffer: Pass,
    set: DescriptorSet,
    /// Both lists hold a pipeline for each material.
    shadow_pipelines: Vec<Pipeline>,
    g_buffer_pipelines: Vec<Pipeline>,
}

impl Geometry {
    pub fn new(gpu: &Gpu, shared: &FrameResources) -> Result<Self> {
        let sampled = |image| Attachment::cleared(image).stored(Layout::SHADER_READ_ONLY_OPTIMAL);
        let cascades =
            shared.cascades.map(|image| Rendering { depth: Some(sampled(image)), ..Rendering::default() });
        let depth = Attachment::cleared(shared.depth).stored(shared.depth.attachment_layout());
        let subpass = Subpass { colors: &[0, 1], depth: Some(2), ..Subpass::default() };
        let g_buffer =
            gpu.pass("G-buffer pass", &[sampled(shared.albedo), sampled(shared.normal), depth], &[subpass])?;

        let set = gpu.descriptor_set(&[Binding::Uniforms(shared.uniforms)])?;
        let mut shadow_pipelines = Vec::new();
        let mut g_buffer_pipelines = Vec::new();
        for Material { name, vertex, fragment, .. } in MATERIALS {
            let graphics =
                GraphicsDescription { vertex, depth: Depth::TestAndWrite, ..mesh_shaded_by(fragment, set) };
            g_buffer_pipelines.push(gpu.graphics_pipeline(name, &g_buffer.target(0), graphics)?);
            let depth_only = GraphicsDescription { fragment: None, ..graphics };
            shadow_pipelines.push(gpu.graphics_pipeline(
                &format!("{name} shadow"),
                &cascades[0].target(),
                depth_only,
            )?);
        }
        Ok(Self { cascades, g_buffer, set, shadow_pipelines, g_buffer_pipelines })
    }

    pub fn record_shadows(&self, commands: &mut Commands, scene: &Scene) {
        for (index, (cascade, radius)) in self.cascades.iter().zip(CASCADE_RADII).enumerate() {
            commands.label(&format!("Cascade {index}"), |commands| {
                commands.rendering(cascade, |commands| self.draw_casters(commands, scene, radius));
            });
        }
    }

    fn draw_casters(&self, commands: &mut Commands, scene: &Scene, radius: f32) {
        commands.push(&[radius]);
        for (material, &pipeline) in MATERIALS.iter().zip(&self.shadow_pipelines) {
            commands.bind_with(pipeline, self.set);
            let objects = (material.objects)(scene).iter();
            draw_objects(commands, objects.filter(|object| object.nearest_radius < radius + SHADOW_REACH));
        }
    }

    pub fn record_g_buffer(&self, commands: &mut Commands, scene: &Scene) {
        commands.pass(&self.g_buffer, |commands| {
            commands.push(&FROM_CAMERA);
            for (material, &pipeline) in MATERIALS.iter().zip(&self.g_buffer_pipelines) {
                commands.label(material.name, |commands| {
                    commands.bind_with(pipeline, self.set);
                    draw_objects(commands, (material.objects)(scene));
                });
            }
        });
    }
}
