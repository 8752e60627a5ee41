//! Dispatches that the device generates, which no layer sees as commands.

use anyhow::Result;
use vulkanalia::vk::{BufferUsageFlags as Usage, ImageLayout as Layout};

use super::pattern;
use crate::gpu::{Binding, Capability, Gpu, Image};
use crate::runner::Program;

pub const REQUIRED: &[Capability] =
    &[Capability::GeneratedCommands, Capability::Maintenance5, Capability::Addresses];

pub fn program(gpu: &Gpu, output: Image) -> Result<Program> {
    let (pattern, pattern_set) = pattern(gpu, output)?;
    let groups = gpu.host_buffer_for("Groups", &[0; 4], Usage::STORAGE_BUFFER)?;
    let tally_set = gpu.descriptor_set(&[Binding::StorageBuffer(groups)])?;
    let tally = gpu.compute_pipeline("Tally", "tally.comp", tally_set)?;
    let generated = gpu.generated_dispatches(tally, &[[1, 1, 1], [2, 1, 1], [3, 1, 1]])?;
    let mut program = Program::single(output, move |commands| {
        commands.barrier();
        commands.bind_with(tally, tally_set);
        commands.execute_generated(generated);
        commands.discard(output, Layout::GENERAL);
        commands.bind_with(pattern, pattern_set);
        commands.dispatch_over(output);
        commands.transition(output, Layout::GENERAL, Layout::TRANSFER_SRC_OPTIMAL);
        commands.barrier_for_host();
    });
    program.add_to_report = Box::new(move |gpu, report| {
        report["generated_groups"] = u32::from_ne_bytes(gpu.read(groups)?.as_slice().try_into()?).into();
        Ok(())
    });
    Ok(program)
}
