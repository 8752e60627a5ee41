//! What only a steered layer follows: the dynamic state that experiments change, and the ends of pipeline layouts.

use vulkanalia_sys as vk;

use super::{command_hooks, destroy_hooks};
use crate::ffi::slice;

/// Any other layer stays out of these calls.
pub const STEERED_ONLY: [&str; 3] =
    ["vkCmdSetScissor", "vkCmdSetColorBlendEnable", "vkDestroyPipelineLayout"];

command_hooks! {
    cmd_set_scissor(first: u32, count: u32, scissors: *const vk::Rect2D)
        => |recording| recording.steer.as_mut().map(|it| it.scissors.set(first, slice(scissors, count)));
    cmd_set_scissor_with_count(count: u32, scissors: *const vk::Rect2D) => |recording| {
        if let Some(steer) = &mut recording.steer {
            steer.scissors.clear();
            steer.scissors.set(0, slice(scissors, count));
        }
    };
    cmd_set_color_blend_enable(first: u32, count: u32, enables: *const vk::Bool32)
        => |recording| recording.steer.as_mut().map(|it| it.blends.set(first, slice(enables, count)));
}

destroy_hooks! {
    destroy_pipeline_layout(layout: vk::PipelineLayout) => |_device| ();
}
