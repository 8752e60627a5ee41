//! Dynamic state, which only features follow.

use vulkanalia_sys as vk;

use super::macros::command_hooks;
use crate::api::ffi::slice;
use crate::state::events::{CommandEvent, StateChange};
use crate::timing::recording::Recording;

/// # Safety
/// The program is about to make this change.
unsafe fn report(recording: &mut Recording, change: StateChange) {
    // SAFETY: by the contract above.
    unsafe { recording.notify(CommandEvent::SetState(change)) }
}

command_hooks! {
    cmd_set_scissor(first: u32, count: u32, scissors: *const vk::Rect2D)
        => |recording| report(recording, StateChange::Scissors { first, scissors: slice(scissors, count) });
    cmd_set_scissor_with_count(count: u32, scissors: *const vk::Rect2D)
        => |recording| report(recording, StateChange::ScissorsWithCount(slice(scissors, count)));
    cmd_set_color_blend_enable(first: u32, count: u32, enables: *const vk::Bool32)
        => |recording| report(recording, StateChange::BlendEnables { first, enables: slice(enables, count) });
    cmd_set_color_write_mask(first: u32, count: u32, masks: *const vk::ColorComponentFlags)
        => |recording| report(recording, StateChange::ColourWriteMasks { first, masks: slice(masks, count) });
    cmd_set_depth_test_enable(is_on: vk::Bool32) => |recording| report(recording, StateChange::DepthTest(is_on));
    cmd_set_depth_write_enable(is_on: vk::Bool32) => |recording| report(recording, StateChange::DepthWrite(is_on));
    cmd_set_depth_bounds_test_enable(is_on: vk::Bool32)
        => |recording| report(recording, StateChange::DepthBoundsTest(is_on));
    cmd_set_stencil_test_enable(is_on: vk::Bool32) => |recording| report(recording, StateChange::StencilTest(is_on));
    cmd_set_stencil_write_mask(faces: vk::StencilFaceFlags, mask: u32)
        => |recording| report(recording, StateChange::StencilWriteMask { faces, mask });
}
