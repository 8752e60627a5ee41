//! Changes the state that is built into a pipeline, in a deep copy of its create info.

use ergscope_model::experiment::Change;
use ergscope_probe::snapshots::PixelTestStep;
use vulkanalia_sys as vk;

/// One step of the test that finds why a draw does not show at a pixel.
#[derive(Clone, Copy)]
pub struct TestStep {
    pub step: PixelTestStep,
    pub pixel: [u32; 2],
}

/// Shrinks a scissor to its first pixel.
pub fn one_pixel(scissor: vk::Rect2D) -> vk::Rect2D {
    let vk::Extent2D { width, height } = scissor.extent;
    vk::Rect2D { extent: vk::Extent2D { width: width.min(1), height: height.min(1) }, ..scissor }
}

/// Shrinks a scissor to the given pixel, or to nothing if the pixel lies outside it.
pub fn narrow_to_pixel(scissor: vk::Rect2D, [x, y]: [u32; 2]) -> vk::Rect2D {
    let holds =
        |px: u32, start: i32, length: u32| px.checked_sub(start as u32).is_some_and(|offset| offset < length);
    let vk::Rect2D { offset, extent } = scissor;
    if holds(x, offset.x, extent.width) && holds(y, offset.y, extent.height) {
        vk::Rect2D {
            offset: vk::Offset2D { x: x as i32, y: y as i32 },
            extent: vk::Extent2D { width: 1, height: 1 },
        }
    } else {
        vk::Rect2D { offset, extent: vk::Extent2D { width: 0, height: 0 } }
    }
}

/// # Safety
/// `items` is null, or holds `count` items that nothing else uses.
unsafe fn items_mut<'a, T>(items: *const T, count: u32) -> &'a mut [T] {
    if items.is_null() {
        &mut []
    } else {
        // SAFETY: by the contract above.
        unsafe { std::slice::from_raw_parts_mut(items.cast_mut(), count as usize) }
    }
}

/// # Safety
/// `info` is a deep copy that nothing else uses.
unsafe fn scissors<'a>(info: &vk::GraphicsPipelineCreateInfo) -> &'a mut [vk::Rect2D] {
    // SAFETY: by the contract above.
    unsafe {
        info.viewport_state.as_ref().map_or(&mut [], |state| items_mut(state.scissors, state.scissor_count))
    }
}

/// # Safety
/// `info` is a deep copy that nothing else uses.
unsafe fn blend_attachments<'a>(
    info: &vk::GraphicsPipelineCreateInfo,
) -> &'a mut [vk::PipelineColorBlendAttachmentState] {
    // SAFETY: by the contract above.
    unsafe {
        info.color_blend_state
            .as_ref()
            .map_or(&mut [], |state| items_mut(state.attachments, state.attachment_count))
    }
}

/// Applies an experiment's change, if that is one of fixed state.
///
/// # Safety
/// `info` is a deep copy that nothing else uses.
pub unsafe fn apply_change(info: &vk::GraphicsPipelineCreateInfo, change: Change) {
    // SAFETY: by the contract above.
    unsafe {
        match change {
            Change::Scissor => {
                for scissor in scissors(info) {
                    *scissor = one_pixel(*scissor);
                }
            }
            Change::Blending => {
                for attachment in blend_attachments(info) {
                    attachment.blend_enable = vk::FALSE;
                }
            }
            _ => {}
        }
    }
}

/// Makes the pipeline draw to one pixel without writing, and with only the tests that the step has reached.
///
/// # Safety
/// `info` is a deep copy that nothing else uses.
pub unsafe fn apply_test_step(info: &vk::GraphicsPipelineCreateInfo, TestStep { step, pixel }: TestStep) {
    // SAFETY: by the contract above.
    unsafe {
        for scissor in scissors(info) {
            *scissor = narrow_to_pixel(*scissor, pixel);
        }
        for attachment in blend_attachments(info) {
            attachment.color_write_mask = vk::ColorComponentFlags::empty();
        }
        if let Some(state) = info.depth_stencil_state.cast_mut().as_mut() {
            state.depth_write_enable = vk::FALSE;
            state.front.write_mask = 0;
            state.back.write_mask = 0;
            state.stencil_test_enable &= u32::from(step >= PixelTestStep::Stencil);
            state.depth_test_enable &= u32::from(step == PixelTestStep::Depth);
            state.depth_bounds_test_enable &= u32::from(step == PixelTestStep::Depth);
        }
        if step == PixelTestStep::Cover
            && let Some(state) = info.multisample_state.cast_mut().as_mut()
        {
            state.alpha_to_coverage_enable = vk::FALSE;
            state.sample_shading_enable = vk::FALSE;
        }
    }
}
