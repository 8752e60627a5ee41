//! Other ways than `Commands::barrier` to order everything before against everything after.

use anyhow::{Context, Result};
use vulkanalia::prelude::v1_3::*;

use super::commands::{ANY_ACCESS, ANY_STAGE};
use super::{Commands, Gpu};

const ANY_STAGE2: vk::PipelineStageFlags2 = vk::PipelineStageFlags2::ALL_COMMANDS;
const ANY_ACCESS2: vk::AccessFlags2 = vk::AccessFlags2::MEMORY_READ.union(vk::AccessFlags2::MEMORY_WRITE);

impl Gpu {
    pub fn event(&self) -> Result<vk::Event> {
        Ok(create!(self, create_event, destroy_event, &vk::EventCreateInfo::default()))
    }
}

impl Commands<'_> {
    pub fn barrier2(&mut self) {
        record!(self, cmd_pipeline_barrier2(&vk::DependencyInfo::builder().memory_barriers(&[everything()])));
    }

    /// Sets the event, waits for it and resets it. Its next use must come after a barrier.
    pub fn event_barrier(&mut self, event: vk::Event) {
        let memory = [vk::MemoryBarrier::builder().src_access_mask(ANY_ACCESS).dst_access_mask(ANY_ACCESS)];
        let buffers: [vk::BufferMemoryBarrier; 0] = [];
        let images: [vk::ImageMemoryBarrier; 0] = [];
        record!(self, cmd_set_event(event, ANY_STAGE));
        record!(self, cmd_wait_events(&[event], ANY_STAGE, ANY_STAGE, &memory, &buffers, &images));
        record!(self, cmd_reset_event(event, ANY_STAGE));
    }

    pub fn event_barrier2(&mut self, event: vk::Event) {
        let memory = [everything()];
        let dependency = vk::DependencyInfo::builder().memory_barriers(&memory);
        record!(self, cmd_set_event2(event, &dependency));
        record!(self, cmd_wait_events2(&[event], &[dependency]));
        record!(self, cmd_reset_event2(event, ANY_STAGE2));
    }
}

fn everything() -> vk::MemoryBarrier2 {
    vk::MemoryBarrier2::builder()
        .src_stage_mask(ANY_STAGE2)
        .src_access_mask(ANY_ACCESS2)
        .dst_stage_mask(ANY_STAGE2)
        .dst_access_mask(ANY_ACCESS2)
        .build()
}
