//! Commands that lavapipe lacks. Each draws instances of a quad in their place.

use vulkanalia_sys as vk;

use crate::creation::Device;

unsafe fn draw_quads(buffer: vk::CommandBuffer, instances: u32) {
    // SAFETY: the buffer is recording within a render pass, with a pipeline bound.
    unsafe { (Device::of(buffer).next.draw)(buffer, 6, instances, 0, 0) }
}

/// `vkCmdDrawIndirect2KHR`. The count of draws is at byte 44 of its `VkDrawIndirect2InfoKHR`.
pub unsafe extern "system" fn draw_indirect2(buffer: vk::CommandBuffer, info: *const [u32; 12]) {
    // SAFETY: the arguments are valid.
    unsafe { draw_quads(buffer, (*info)[11]) }
}

/// `vkCmdDrawFutureTEST`, which no registry has. It takes more parameters than there are registers, and checks them.
#[allow(clippy::too_many_arguments)]
pub unsafe extern "system" fn draw_future(
    buffer: vk::CommandBuffer,
    first: u32,
    half: f32,
    second: u64,
    third: u32,
    fourth: u32,
    fifth: u32,
    sixth: u32,
    seventh: u32,
    eighth: u32,
    ninth: u64,
) {
    assert_eq!([first, third, fourth, fifth, sixth, seventh, eighth], [1, 3, 4, 5, 6, 7, 8]);
    assert_eq!((half, second, ninth), (0.5, 2, u64::MAX));
    // SAFETY: the arguments are valid.
    unsafe { draw_quads(buffer, 40) }
}
