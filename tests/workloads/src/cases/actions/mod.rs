//! Every command that is an erg, but for meshes and rays, with every kind of barrier between them.

mod copies;
mod draws;

use anyhow::Result;
use vulkanalia::vk::{BufferUsageFlags as Usage, ImageLayout as Layout};

use self::copies::Copies;
use self::draws::Draws;
use super::pattern;
use crate::gpu::{Capability, Gpu, Image, word_bytes};
use crate::runner::Program;

pub const OPTIONAL: &[Capability] = &[
    Capability::IndirectCount,
    Capability::MultiDraw,
    Capability::TransformFeedback,
    Capability::ConditionalRendering,
];

pub fn program(gpu: &Gpu, output: Image) -> Result<Program> {
    let (pattern, set) = pattern(gpu, output)?;
    let tint = gpu.offset_compute_pipeline("Tint", "frugal.comp", set)?;
    let half = output.groups() / 2;
    let groups = gpu.host_buffer_for("Groups", &word_bytes(&[half, half, 1]), Usage::INDIRECT_BUFFER)?;
    let events = [gpu.event()?, gpu.event()?];
    let copies = Copies::new(gpu, output)?;
    let draws = Draws::new(gpu, output)?;
    Ok(Program::single(output, move |commands| {
        commands.discard(output, Layout::GENERAL);
        commands.bind_with(pattern, set);
        commands.dispatch_over(output);
        commands.event_barrier(events[0]);
        commands.bind(tint);
        commands.dispatch_indirect(groups, 0);
        commands.event_barrier2(events[1]);
        commands.dispatch_from(half..output.groups());
        commands.transition(output, Layout::GENERAL, Layout::TRANSFER_DST_OPTIMAL);
        copies.record(commands);
        draws.record(commands);
    }))
}
