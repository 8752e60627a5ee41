//! Ways to supply shaders other than a module for each stage of a whole pipeline.

use anyhow::{Result, bail};
use vulkanalia::vk::{GraphicsPipelineLibraryFlagsEXT as LibraryPart, ImageLayout as Layout};

use super::TILES;
use crate::gpu::{Attachment, Binding, Capability, Gpu, Image, MissingCapability, Rendering};
use crate::quad::{draw_tiles, shaded_by};
use crate::runner::Program;

pub fn chained(gpu: &Gpu, output: Image) -> Result<Program> {
    if !gpu.has(Capability::Maintenance5) && !gpu.has(Capability::Libraries) {
        bail!(MissingCapability("VK_KHR_maintenance5".to_owned()));
    }
    let rendering = Rendering::color(Attachment::loaded(output, Layout::GENERAL).output());
    let tiles =
        gpu.chained_graphics("Tiles", &rendering.target(), shaded_by("cheap.frag"), c"Chained pixels")?;
    let set = gpu.descriptor_set(&[Binding::StorageImage(output)])?;
    let pattern = gpu.chained_compute("Pattern", "pattern.comp", set)?;
    Ok(Program::single(output, move |commands| {
        commands.discard(output, Layout::GENERAL);
        commands.bind_with(pattern, set);
        commands.dispatch_over(output);
        commands.rendering(&rendering, |commands| {
            commands.bind(tiles);
            draw_tiles(commands, 0..TILES, TILES);
        });
    }))
}

pub fn libraries(gpu: &Gpu, output: Image) -> Result<Program> {
    let rendering = Rendering::color(Attachment::cleared(output).output());
    let library = |name, part, fragment| gpu.library(name, part, &rendering.target(), shaded_by(fragment));
    let input = library("Input part", LibraryPart::VERTEX_INPUT_INTERFACE, "")?;
    let vertex = library("Vertex part", LibraryPart::PRE_RASTERIZATION_SHADERS, "")?;
    let cheap = library("Cheap part", LibraryPart::FRAGMENT_SHADER, "cheap.frag")?;
    let stripes = library("Stripes part", LibraryPart::FRAGMENT_SHADER, "stripes.frag")?;
    let blend = library("Output part", LibraryPart::FRAGMENT_OUTPUT_INTERFACE, "")?;
    let link = |name, fragment, optimise| gpu.link(name, [input, fragment, vertex, blend], optimise);
    let draws = [
        (link("Fast cheap", cheap, false)?, 0..2),
        (link("Fast stripes", stripes, false)?, 2..5),
        (link("Optimised stripes", stripes, true)?, 5..TILES),
    ];
    Ok(Program::single(output, move |commands| {
        commands.rendering(&rendering, |commands| {
            for (pipeline, indices) in draws.clone() {
                commands.bind(pipeline);
                draw_tiles(commands, indices, TILES);
            }
        });
    }))
}

pub fn objects(gpu: &Gpu, output: Image) -> Result<Program> {
    let rendering = Rendering::color(Attachment::loaded(output, Layout::GENERAL).output());
    let set = gpu.descriptor_set(&[Binding::StorageImage(output)])?;
    let [pattern] = gpu.shader_objects([("Pattern object", "pattern.comp")], Some(set))?;
    let [vertex] = gpu.shader_objects([("Vertex object", "quad.vert")], None)?;
    let [cheap] = gpu.shader_objects([("Cheap object", "cheap.frag")], None)?;
    let [stripes] = gpu.shader_objects([("Stripes object", "stripes.frag")], None)?;
    let linked =
        gpu.shader_objects([("Linked vertex", "pair.vert"), ("Linked pixels", "pair.frag")], None)?;
    let copy = gpu.shader_from_binary("Binary object", stripes)?;
    let pipeline = gpu.graphics_pipeline("After objects", &rendering.target(), shaded_by("heavy.frag"))?;
    let program = Program::single(output, move |commands| {
        commands.discard(output, Layout::GENERAL);
        commands.bind_compute_shader(pattern, set);
        commands.dispatch_over(output);
        commands.rendering(&rendering, |commands| {
            commands.set_all_state(output);
            commands.bind_shaders(&[vertex]);
            for (fragment, indices) in [(cheap, 0..2), (stripes, 2..5), (copy.unwrap_or(stripes), 5..6)] {
                commands.bind_shaders(&[fragment]);
                draw_tiles(commands, indices, TILES);
            }
            commands.bind_shaders(&linked);
            draw_tiles(commands, 6..8, TILES);
            commands.bind(pipeline);
            commands.cover(output);
            draw_tiles(commands, 8..TILES, TILES);
        });
    });
    Ok(program.reporting("binary", copy.is_some()))
}
