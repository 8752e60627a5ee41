//! Programs whose draws have a known ranking by cost.

use std::ops::Range;

use anyhow::{Result, ensure};

use crate::gpu::{Attachment, Commands, Gpu, RGBA8, Rendering, Subpass};
use crate::quad::{Quad, shaded_by};
use crate::runner::Program;

/// The limit of the loop in `heavy.frag`. Lavapipe silently ends a shader's loops after 65,535 iterations.
const MAX_ITERATIONS: u64 = 65_000;
/// This limit keeps one draw short of a driver's watchdog, whatever the flags say.
const MAX_PIXEL_ITERATIONS: u64 = 1 << 34;

pub fn heavy_and_cheap(
    gpu: &Gpu,
    size: u32,
    dynamic: bool,
    heavy_only: bool,
    iterations: Option<u32>,
) -> Result<Program> {
    let iterations = iterations.unwrap_or(if gpu.software { 600 } else { 2000 });
    check_work(size, iterations, 1)?;
    let output = gpu.image("Output", RGBA8, size)?;
    let attachment = Attachment::cleared(output).output();
    let rendering = Rendering::color(attachment);
    let pass = (!dynamic).then(|| gpu.pass("Main pass", &[attachment], &[Subpass::COLOR])).transpose()?;
    let target = pass.as_ref().map_or_else(|| rendering.target(), |pass| pass.target(0));
    let heavy = gpu.graphics_pipeline("Heavy", &target, shaded_by("heavy.frag"))?;
    let cheap = gpu.graphics_pipeline("Cheap", &target, shaded_by("cheap.frag"))?;

    let draw_cheap = move |commands: &mut Commands, indices: Range<u32>| {
        if heavy_only {
            return;
        }
        commands.bind(cheap);
        for tile in indices.map(|index| Quad::tile(index, 50)) {
            // The tiles are shrunk, because pixels are most of what a cheap draw costs on a software device.
            let center_ndc = tile.center_ndc.map(|ndc| ndc / 4.0);
            Quad { center_ndc, half_size_ndc: tile.half_size_ndc / 4.0, ..tile }.draw(commands);
        }
    };
    let draw = move |commands: &mut Commands| {
        draw_cheap(commands, 0..25);
        commands.bind(heavy);
        Quad { iterations, ..Quad::full_screen(0) }.draw(commands);
        draw_cheap(commands, 25..50);
    };
    Ok(Program::single(output, move |commands| match &pass {
        Some(pass) => commands.pass(pass, draw),
        None => commands.rendering(&rendering, draw),
    }))
}

pub fn ratio(gpu: &Gpu, size: u32, iterations: Option<u32>) -> Result<Program> {
    let unit = iterations.unwrap_or(if gpu.software { 100 } else { 400 });
    check_work(size, unit, 4)?;
    let output = gpu.image("Output", RGBA8, size)?;
    let pass = gpu.pass("Main pass", &[Attachment::cleared(output).output()], &[Subpass::COLOR])?;
    let heavy = gpu.graphics_pipeline("Heavy", &pass.target(0), shaded_by("heavy.frag"))?;
    Ok(Program::single(output, move |commands| {
        commands.pass(&pass, |commands| {
            commands.bind(heavy);
            for (index, units) in (0..).zip([1, 2, 4, 1]) {
                Quad { iterations: units * unit, ..Quad::full_screen(index) }.draw(commands);
            }
        });
    }))
}

/// Refuses a draw that could hang the device. The costliest draw runs `largest_units` times the `iterations`.
pub fn check_work(size: u32, iterations: u32, largest_units: u64) -> Result<()> {
    let limit = MAX_ITERATIONS.min(MAX_PIXEL_ITERATIONS / u64::from(size).pow(2)) / largest_units;
    ensure!(
        u64::from(iterations) <= limit,
        "{iterations} iterations at size {size} could hang the device: pass --iterations {limit} or less"
    );
    Ok(())
}
