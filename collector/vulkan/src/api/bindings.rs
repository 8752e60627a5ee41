//! The bindings, and what they lack: the commands of `VK_KHR_device_address_commands`, as of Vulkan 1.4.359.

#![allow(non_camel_case_types)]

use std::ffi::c_void;

pub use vulkanalia_sys::*;

pub type AddressCommandFlagsKHR = u32;
pub type DeviceAddressRangeKHR = DeviceAddressRangeEXT;

#[repr(C)]
pub struct DrawIndirect2InfoKHR {
    pub header: BaseInStructure,
    pub address_range: StridedDeviceAddressRangeKHR,
    pub address_flags: AddressCommandFlagsKHR,
    pub draw_count: u32,
}

#[repr(C)]
pub struct DrawIndirectCount2InfoKHR {
    pub header: BaseInStructure,
    pub address_range: StridedDeviceAddressRangeKHR,
    pub address_flags: AddressCommandFlagsKHR,
    pub count_address_range: DeviceAddressRangeKHR,
    pub count_address_flags: AddressCommandFlagsKHR,
    pub max_draw_count: u32,
}

#[repr(C)]
pub struct DispatchIndirect2InfoKHR {
    pub header: BaseInStructure,
    pub address_range: DeviceAddressRangeKHR,
    pub address_flags: AddressCommandFlagsKHR,
}

#[repr(C)]
pub struct DeviceMemoryCopyKHR {
    pub header: BaseInStructure,
    pub src_range: DeviceAddressRangeKHR,
    pub src_flags: AddressCommandFlagsKHR,
    pub dst_range: DeviceAddressRangeKHR,
    pub dst_flags: AddressCommandFlagsKHR,
}

#[repr(C)]
pub struct CopyDeviceMemoryInfoKHR {
    pub header: BaseInStructure,
    pub region_count: u32,
    pub regions: *const DeviceMemoryCopyKHR,
}

#[repr(C)]
pub struct CopyDeviceMemoryImageInfoKHR {
    pub header: BaseInStructure,
    pub image: Image,
    pub region_count: u32,
    pub regions: *const c_void,
}

/// Declares the types of commands, by their parameters after the command buffer. A structure that the layer does not read is `c_void`.
macro_rules! command_types {
    ($($($name:ident),+ = $parameters:tt;)+) => {$($(command_types!(@one $name $parameters);)+)+};
    (@one $name:ident ($($type:ty),+)) => {
        pub type $name = unsafe extern "system" fn(CommandBuffer, $($type),+);
    };
}

command_types! {
    PFN_vkCmdDrawIndirect2KHR, PFN_vkCmdDrawIndexedIndirect2KHR, PFN_vkCmdDrawMeshTasksIndirect2EXT =
        (*const DrawIndirect2InfoKHR);
    PFN_vkCmdDrawIndirectCount2KHR, PFN_vkCmdDrawIndexedIndirectCount2KHR, PFN_vkCmdDrawMeshTasksIndirectCount2EXT =
        (*const DrawIndirectCount2InfoKHR);
    PFN_vkCmdDrawIndirectByteCount2EXT = (u32, u32, *const c_void, u32, u32);
    PFN_vkCmdDispatchIndirect2KHR = (*const DispatchIndirect2InfoKHR);
    PFN_vkCmdCopyMemoryKHR = (*const CopyDeviceMemoryInfoKHR);
    PFN_vkCmdCopyMemoryToImageKHR, PFN_vkCmdCopyImageToMemoryKHR = (*const CopyDeviceMemoryImageInfoKHR);
    PFN_vkCmdFillMemoryKHR = (*const DeviceAddressRangeKHR, AddressCommandFlagsKHR, u32);
    PFN_vkCmdUpdateMemoryKHR = (*const DeviceAddressRangeKHR, AddressCommandFlagsKHR, DeviceSize, *const c_void);
    PFN_vkCmdCopyQueryPoolResultsToMemoryKHR =
        (QueryPool, u32, u32, *const StridedDeviceAddressRangeKHR, AddressCommandFlagsKHR, QueryResultFlags);
    PFN_vkCmdBeginConditionalRendering2EXT = (*const c_void);
    PFN_vkCmdBeginTransformFeedback2EXT, PFN_vkCmdEndTransformFeedback2EXT = (u32, u32, *const c_void);
}
