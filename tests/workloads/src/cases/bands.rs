//! Five bands in three targets, whose pixels have known histories. `opengl/bands.c` draws the same.
//!
//! In eighths of the width: a floor on 0..6, a wall behind it on 2..8, glass on 1..4, a fence on 0..5 with a hole on
//! 0..3, and a sky everywhere that the floor's stencil keeps out.

use anyhow::Result;
use vulkanalia::vk::{self, CompareOp, ImageLayout as Layout, StencilOp};

use super::pattern;
use crate::gpu::{Attachment, Blend, DEPTH_STENCIL, Depth, Gpu, Graphics, Image, RGBA8, RGBA16F, Subpass};
use crate::runner::Program;

/// The name, the colour, the left and right edge, the depth, and the end of the hole.
const BANDS: [(&str, [f32; 4], [f32; 4]); 5] = [
    ("Floor", [0.25, 0.5, 0.75, 1.0], [0.0, 6.0, 0.5, 0.0]),
    ("Wall", [0.0, 1.0, 0.0, 1.0], [2.0, 8.0, 0.75, 0.0]),
    ("Glass", [1.0, 0.0, 0.0, 0.5], [1.0, 4.0, 0.25, 0.0]),
    ("Fence", [1.0, 1.0, 0.0, 1.0], [0.0, 5.0, 0.125, 3.0]),
    ("Sky", [0.0, 0.0, 1.0, 1.0], [0.0, 8.0, 0.0625, 0.0]),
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
    let state = move |name| Graphics {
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
        ..Graphics::default()
    };
    let pipelines = BANDS
        .iter()
        .map(|it| gpu.graphics_pipeline(it.0, &pass.target(0), state(it.0)))
        .collect::<Result<Vec<_>>>()?;
    let later = image("Pattern", RGBA8)?;
    let (compute, set) = pattern(gpu, later)?;
    Ok(Program::single(output, move |commands| {
        // What is bound before the pass is used after it.
        commands.discard(later, Layout::GENERAL);
        commands.bind_with(compute, set);
        commands.pass(&pass, |commands| {
            for ((name, color, [left, right, depth, hole]), &pipeline) in BANDS.into_iter().zip(&pipelines) {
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
