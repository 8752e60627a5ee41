//! A deferred renderer that draws a village on an island, with the frame structure of a game.

mod camera;
mod geometry;
mod lighting;
mod meshes;
mod post;
mod scene;
mod slowdowns;
mod transparent;
mod vector;

use anyhow::Result;
use vulkanalia::vk;

use self::geometry::Geometry;
use self::lighting::Lighting;
use self::post::Post;
use self::scene::{Object, Scene};
pub use self::slowdowns::Slowdowns;
use self::transparent::Transparent;
use crate::gpu::{
    Buffer, Commands, DEPTH, DescriptorSet, Gpu, GraphicsDescription, Image, RGBA8, RGBA16F, Recorded,
    float_bytes, word_bytes,
};
use crate::runner::Program;

const LATE_PIPELINE_FRAME: u32 = 20;
/// The push constant of `vertex.glsl` that picks the camera, not a shadow cascade.
const FROM_CAMERA: [f32; 1] = [0.0];

/// The resources that the stages of a frame hand to each other.
struct FrameResources {
    uniforms: Buffer,
    cascades: [Image; 3],
    /// Its alpha channel says how much the surface glows.
    albedo: Image,
    /// Its alpha channel holds the distance along the view axis, or 0 for the sky.
    normal: Image,
    depth: Image,
    hdr: Image,
}

impl FrameResources {
    fn new(gpu: &Gpu, size: u32) -> Result<Self> {
        let cascade = |index| gpu.image(&format!("Shadow cascade {index}"), DEPTH, size);
        Ok(Self {
            uniforms: gpu.buffer(
                "Frame uniforms",
                camera::UNIFORM_BYTES,
                vk::BufferUsageFlags::UNIFORM_BUFFER,
            )?,
            cascades: [cascade(0)?, cascade(1)?, cascade(2)?],
            albedo: gpu.image("G-buffer albedo", RGBA8, size)?,
            normal: gpu.image("G-buffer normal", RGBA16F, size)?,
            depth: gpu.image("G-buffer depth", DEPTH, size)?,
            hdr: gpu.image("HDR colour", RGBA16F, size)?,
        })
    }
}

pub fn program(gpu: &Gpu, size: u32, slowdowns: Slowdowns) -> Result<Program> {
    let scene = Scene::new();
    let ([vertices, instances, indices], set_up) = upload(gpu, &scene)?;
    let output = gpu.image("Output", RGBA8, size)?;
    let shared = FrameResources::new(gpu, size)?;
    let geometry = Geometry::new(gpu, &shared)?;
    let lighting = Lighting::new(gpu, &shared)?;
    let mut transparent = Transparent::new(gpu, &shared)?;
    let post = Post::new(gpu, shared.hdr, output)?;

    let mut program = Program::new(output, move |frame| {
        if frame.index == LATE_PIPELINE_FRAME {
            transparent.compile_force_field(frame.gpu)?;
        }
        let uniforms = camera::uniforms(frame.index, size);
        let index = frame.index;
        frame.record(|commands| {
            commands.label("Upload", |commands| {
                commands.barrier();
                commands.update_buffer(shared.uniforms, 0, &uniforms);
            });
            commands.bind_geometry(vertices, instances, indices);
            commands.label("Shadows", |commands| geometry.record_shadows(commands, &scene));
            commands.label("G-buffer", |commands| geometry.record_g_buffer(commands, &scene));
            for pass in slowdowns.extra_passes_in(index) {
                commands.label(&pass.name, |commands| lighting.record_occlusion(commands, pass.layers));
            }
            let ssao_layers = slowdowns.ssao_layers_in(index);
            commands.label("Lighting", |commands| lighting.record(commands, &scene, ssao_layers));
            commands.label("Transparent", |commands| transparent.record(commands, &scene));
        })?;
        frame.record(|commands| commands.label("Post-processing", |commands| post.record(commands)))
    });
    program.set_up = Some(set_up);
    Ok(program)
}

/// Returns the vertex, instance and index buffers, and the commands that fill them.
fn upload(gpu: &Gpu, scene: &Scene) -> Result<([Buffer; 3], Recorded)> {
    let mut copies = Vec::new();
    let mut stage = |name, bytes: Vec<u8>, usage| -> Result<Buffer> {
        let buffer = gpu.buffer(name, bytes.len() as u64, usage)?;
        copies.push((gpu.host_buffer(&format!("{name} (staging)"), &bytes)?, buffer));
        Ok(buffer)
    };
    let buffers = [
        stage(
            "Vertices",
            float_bytes(scene.meshes.vertices.as_flattened()),
            vk::BufferUsageFlags::VERTEX_BUFFER,
        )?,
        stage("Instances", float_bytes(scene.instances.as_flattened()), vk::BufferUsageFlags::VERTEX_BUFFER)?,
        stage("Indices", word_bytes(&scene.meshes.indices), vk::BufferUsageFlags::INDEX_BUFFER)?,
    ];
    let set_up = gpu.record(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT, None, |commands| {
        for (from, to) in copies {
            commands.copy_buffer(from, to);
        }
    })?;
    Ok((buffers, set_up))
}

/// Describes a pipeline that reads the vertex and instance buffers.
fn mesh_shaded_by(fragment: &str, set: DescriptorSet) -> GraphicsDescription<'_> {
    let cull = vk::CullModeFlags::BACK;
    GraphicsDescription {
        vertex: "mesh.vert",
        fragment: Some(fragment),
        set: Some(set),
        cull,
        attributes: [3, 2],
        ..GraphicsDescription::default()
    }
}

fn draw_objects<'a>(commands: &mut Commands, objects: impl IntoIterator<Item = &'a Object>) {
    for Object { mesh, instances, .. } in objects {
        let draw = if mesh.indexed { Commands::draw_indexed } else { Commands::draw };
        draw(commands, mesh.range.clone(), instances.clone());
    }
}
