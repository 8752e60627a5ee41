//! Labels that cross passes and command buffers, and names that every output format must escape.

use anyhow::Result;
use vulkanalia::vk::ImageLayout as Layout;

use super::TILES;
use crate::gpu::{Attachment, Capability, Gpu, Image, Submit, Subpass};
use crate::quad::{draw_tiles, shaded_by};
use crate::runner::Program;

const AWKWARD_LABELS: [&str; 3] = ["<img src=x onerror=alert(1)>", "=1+1", "\"quoted\", ünï\u{1b}[31m"];
const DRAWS: u32 = 8;

pub fn program(gpu: &Gpu, output: Image) -> Result<Program> {
    let between = Layout::COLOR_ATTACHMENT_OPTIMAL;
    let first = gpu.pass("First pass", &[Attachment::cleared(output).stored(between)], &[Subpass::COLOR])?;
    let middle =
        gpu.pass("Middle pass", &[Attachment::loaded(output, between).stored(between)], &[Subpass::COLOR])?;
    let last = gpu.pass("Last pass", &[Attachment::loaded(output, between).output()], &[Subpass::COLOR])?;
    gpu.name_shader("cheap.frag", "<script>alert(2)</script>")?;
    // The three passes are compatible, so one pipeline serves them all.
    let tiles = gpu.graphics_pipeline("@SUM(1,2)", &first.target(0), shaded_by("cheap.frag"))?;

    let mut program = Program::new(output, move |frame| {
        frame.record(|commands| {
            commands.bind(tiles);
            commands.pass(&first, |commands| {
                draw_tiles(commands, 0..1, DRAWS);
                for (index, label) in (1..).zip(AWKWARD_LABELS) {
                    commands.label(label, |commands| draw_tiles(commands, index..index + 1, DRAWS));
                }
                commands.begin_label("Straddles");
                draw_tiles(commands, 4..5, DRAWS);
            });
            commands.end_label();
            commands.begin_label("Across buffers");
            commands.pass(&middle, |commands| draw_tiles(commands, 5..6, DRAWS));
        })?;
        frame.record(|commands| {
            commands.bind(tiles);
            commands.pass(&middle, |commands| draw_tiles(commands, 6..7, DRAWS));
            commands.end_label();
            commands.pass(&last, |commands| draw_tiles(commands, 7..DRAWS, DRAWS));
        })
    });
    program.submit = Submit::Labelled(c"Queue label");
    Ok(program)
}

pub fn marker(gpu: &Gpu, output: Image) -> Result<Program> {
    let pass = gpu.pass("Main pass", &[Attachment::cleared(output).output()], &[Subpass::COLOR])?;
    let tiles = gpu.graphics_pipeline("", &pass.target(0), shaded_by("cheap.frag"))?;
    gpu.mark_pipeline(tiles, c"Marked pipeline")?;
    let program = Program::single(output, move |commands| {
        commands.pass(&pass, |commands| {
            commands.bind(tiles);
            draw_tiles(commands, 0..1, TILES);
            commands.marker(c"Outer", |commands| {
                draw_tiles(commands, 1..3, TILES);
                commands.marker(c"Inner", |commands| draw_tiles(commands, 3..6, TILES));
                commands.insert_marker(c"Inserted");
                draw_tiles(commands, 6..8, TILES);
            });
            draw_tiles(commands, 8..TILES, TILES);
        });
    });
    Ok(program.reporting("marker", gpu.has(Capability::DebugMarker)))
}
