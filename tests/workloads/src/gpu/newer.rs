//! Commands that the bindings lack, and that only the test layer has.

use std::ffi::CStr;

use vulkanalia::prelude::v1_3::*;

use super::{Commands, Gpu};

/// The layout of `VkDrawIndirect2InfoKHR`.
#[repr(C)]
struct DrawIndirect2Info {
    header: vk::BaseInStructure,
    range: vk::StridedDeviceAddressRangeKHR,
    address_flags: u32,
    draw_count: u32,
}

type DrawIndirect2 = unsafe extern "system" fn(vk::CommandBuffer, *const DrawIndirect2Info);
type DrawFuture =
    unsafe extern "system" fn(vk::CommandBuffer, u32, f32, u64, u32, u32, u32, u32, u32, u32, u64);

#[derive(Clone, Copy)]
pub struct NewerCommands {
    draw_indirect2: DrawIndirect2,
    draw_future: DrawFuture,
}

impl Gpu {
    pub fn newer_commands(&self) -> Option<NewerCommands> {
        // SAFETY: the device is alive, and the test layer gives these names these types.
        unsafe {
            let get = |name: &CStr| {
                (self.instance.commands().get_device_proc_addr)(self.device.handle(), name.as_ptr())
            };
            type Erased = unsafe extern "system" fn();
            let draw_future = std::mem::transmute::<Erased, DrawFuture>(get(c"vkCmdDrawFutureTEST")?);
            let draw_indirect2 = std::mem::transmute::<Erased, DrawIndirect2>(get(c"vkCmdDrawIndirect2KHR")?);
            Some(NewerCommands { draw_indirect2, draw_future })
        }
    }
}

impl Commands<'_> {
    /// The address is made up, because the test layer reads nothing there.
    pub fn draw_indirect2(&mut self, newer: NewerCommands, draw_count: u32) {
        const DRAW_INDIRECT_2_INFO: i32 = 1_000_318_009;
        let info = DrawIndirect2Info {
            header: vk::BaseInStructure {
                s_type: vk::StructureType::from_raw(DRAW_INDIRECT_2_INFO),
                next: std::ptr::null(),
            },
            range: vk::StridedDeviceAddressRangeKHR {
                address: 0x1000,
                size: 16 * u64::from(draw_count),
                stride: 16,
            },
            address_flags: 0,
            draw_count,
        };
        // SAFETY: the buffer is recording.
        unsafe { (newer.draw_indirect2)(self.raw, &info) }
    }

    pub fn draw_future(&mut self, newer: NewerCommands) {
        // SAFETY: the buffer is recording.
        unsafe { (newer.draw_future)(self.raw, 1, 0.5, 2, 3, 4, 5, 6, 7, 8, u64::MAX) }
    }
}
