//! Draws that are newer than the bindings, each before an ordinary one.

use anyhow::{Context, Result};

use super::tile_pass;
use crate::gpu::{Attachment, Gpu, Image};
use crate::quad::Quad;
use crate::runner::Program;

pub fn program(gpu: &Gpu, output: Image) -> Result<Program> {
    let newer = gpu.newer_commands().context("this case needs the test layer")?;
    let (pass, pipeline) = tile_pass(gpu, Attachment::cleared(output))?;
    Ok(Program::single(output, move |commands| {
        commands.pass(&pass, |commands| {
            commands.bind(pipeline);
            Quad::full_screen(0).push(commands);
            commands.draw_indirect2(newer, 3);
            commands.draw(0..6, 0..1);
            commands.draw_future(newer);
            commands.draw(0..6, 0..1);
        });
    }))
}
