//! Buffers, whose addresses `--crash-report` needs.

use ergscope_probe::guard;
use vulkanalia_sys as vk;

use super::UNKNOWN_HANDLE;
use crate::device::Device;

pub const ADDRESSED_ONLY: [&str; 2] = ["vkCreateBuffer", "vkGetBufferDeviceAddress"];

pub unsafe extern "system" fn create_buffer(
    handle: vk::Device,
    info: *const vk::BufferCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    buffer: *mut vk::Buffer,
) -> vk::Result {
    // SAFETY: the device is live, the arguments go on unchanged, and on success `buffer` is written.
    unsafe {
        let Some(device) = Device::of(handle) else { return UNKNOWN_HANDLE };
        let result = (device.next.create_buffer)(handle, info, allocator, buffer);
        if result == vk::Result::SUCCESS {
            guard(|| device.objects.addresses.lock().add_buffer(*buffer, (*info).size));
        }
        result
    }
}

pub unsafe extern "system" fn get_buffer_device_address(
    handle: vk::Device,
    info: *const vk::BufferDeviceAddressInfo,
) -> u64 {
    // SAFETY: the device is live, `info` is valid, and the arguments go on unchanged.
    unsafe {
        let Some(device) = Device::of(handle) else { return 0 };
        let address = device.next.get_buffer_device_address.map_or(0, |next| next(handle, info));
        guard(|| device.objects.addresses.lock().place_buffer((*info).buffer, address));
        address
    }
}
