//! What only a steered layer follows: the dynamic state that experiments and tests of a pixel change, and the ends of pipeline layouts.

use vulkanalia_sys as vk;

use super::{command_hooks, destroy_hooks};
use crate::ffi::slice;

/// Any other layer stays out of these calls.
pub const STEERED_ONLY: [&str; 5] =
    ["vkCmdSetScissor", "vkCmdSetColor", "vkCmdSetDepth", "vkCmdSetStencil", "vkDestroyPipelineLayout"];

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
    cmd_set_color_write_mask(first: u32, count: u32, masks: *const vk::ColorComponentFlags)
        => |recording| recording.steer.as_mut().map(|it| it.tests.colour_masks.set(first, slice(masks, count)));
    cmd_set_depth_test_enable(is_on: vk::Bool32) => |recording| recording.steer.as_mut().map(|it| it.tests.depth = is_on);
    cmd_set_depth_write_enable(is_on: vk::Bool32)
        => |recording| recording.steer.as_mut().map(|it| it.tests.depth_write = is_on);
    cmd_set_depth_bounds_test_enable(is_on: vk::Bool32)
        => |recording| recording.steer.as_mut().map(|it| it.tests.depth_bounds = is_on);
    cmd_set_stencil_test_enable(is_on: vk::Bool32)
        => |recording| recording.steer.as_mut().map(|it| it.tests.stencil = is_on);
    cmd_set_stencil_write_mask(faces: vk::StencilFaceFlags, mask: u32) => |recording| {
        for side in (0..2).filter(|side| faces.bits() >> side & 1 == 1) {
            recording.steer.iter_mut().for_each(|it| it.tests.stencil_masks.set(side, &[mask]));
        }
    };
}

destroy_hooks! {
    destroy_pipeline_layout(layout: vk::PipelineLayout) => |_device| ();
}
