//! Five bands in three targets, whose pixels have known histories. `opengl/bands.c` draws the same.
//!
//! In eighths of the width: a floor on 0..6, a wall behind it on 2..8, glass on 1..4, a fence on 0..5 with a hole on
//! 0..3, and a sky everywhere that the floor's stencil keeps out.

use anyhow::Result;
use vulkanalia::vk::{self, CompareOp, ImageLayout as Layout, StencilOp};

use super::pattern;
use crate::gpu::{
    Attachment, Blend, DEPTH_STENCIL, Depth, Gpu, GraphicsDescription, Image, RGBA8, RGBA16F, Subpass,
};
use crate::runner::Program;

struct Band {
    name: &'static str,
    color: [f32; 4],
    /// The left edge, the right edge and the end of the hole are in eighths of the width.
    left: f32,
    right: f32,
    hole: f32,
    depth: f32,
}

const BANDS: [Band; 5] = [
    Band { name: "Floor", color: [0.25, 0.5, 0.75, 1.0], left: 0.0, right: 6.0, hole: 0.0, depth: 0.5 },
    Band { name: "Wall", color: [0.0, 1.0, 0.0, 1.0], left: 2.0, right: 8.0, hole: 0.0, depth: 0.75 },
    Band { name: "Glass", color: [1.0, 0.0, 0.0, 0.5], left: 1.0, right: 4.0, hole: 0.0, depth: 0.25 },
    Band { name: "Fence", color: [1.0, 1.0, 0.0, 1.0], left: 0.0, right: 5.0, hole: 3.0, depth: 0.125 },
    Band { name: "Sky", color: [0.0, 0.0, 1.0, 1.0], left: 0.0, right: 8.0, hole: 0.0, depth: 0.0625 },
];

pub fn program(gpu: &Gpu, output: Image, has_dynamic_tests: bool) -> Result<Program> {
    let image = |name, format| gpu.image(name, format, output.size);
    let kept = |image: Image| Attachment::cleared(image).stored(image.attachment_layout());
    let attachments = [
        Attachment::cleared(output).output(),
        kept(image("Glow", RGBA16F)?),
        kept(image("Depth", DEPTH_STENCIL)?),
    ];
    let pass =
        gpu.pass("Bands", &attachments, &[Subpass { colors: &[0, 1], depth: Some(2), ..Subpass::COLOR }])?;
    let stencil = |compare_op, pass_op| {
        Some(vk::StencilOpState {
            compare_op,
            pass_op,
            compare_mask: 255,
            write_mask: 255,
            reference: 1,
            ..Default::default()
        })
    };
    let state = move |name| GraphicsDescription {
        vertex: "band.vert",
        fragment: Some("band.frag"),
        blend: Blend::Alpha,
        depth: if name == "Glass" { Depth::Test } else { Depth::TestAndWrite },
        stencil: match name {
            "Floor" => stencil(CompareOp::ALWAYS, StencilOp::REPLACE),
            "Sky" => stencil(CompareOp::NOT_EQUAL, StencilOp::KEEP),
            _ => None,
        },
        has_dynamic_tests,
        ..GraphicsDescription::default()
    };
    let pipelines = BANDS
        .iter()
        .map(|band| gpu.graphics_pipeline(band.name, &pass.target(0), state(band.name)))
        .collect::<Result<Vec<_>>>()?;
    let later = image("Pattern", RGBA8)?;
    let (compute, set) = pattern(gpu, later)?;
    Ok(Program::single(output, move |commands| {
        // What is bound before the pass is used after it.
        commands.discard(later, Layout::GENERAL);
        commands.bind_with(compute, set);
        commands.pass(&pass, |commands| {
            for (Band { name, color, left, right, hole, depth }, &pipeline) in
                BANDS.into_iter().zip(&pipelines)
            {
                commands.label(name, |commands| {
                    commands.bind(pipeline);
                    commands.set_tests(&state(name));
                    commands.push(
                        [color, [left / 8.0, right / 8.0, depth, hole / 8.0 * output.size as f32]]
                            .as_flattened(),
                    );
                    commands.draw(0..6, 0..1);
                });
            }
        });
        commands.dispatch_over(later);
    }))
}
