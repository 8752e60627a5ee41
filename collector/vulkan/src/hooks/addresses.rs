//! Buffers and acceleration structures, whose addresses `--crash-report` and `--structures` need.

use ergscope_probe::{guard, new_id, send};
use ergscope_protocol::record::Record;
use vulkanalia_sys::{
    self as vk, BufferUsageFlags as Usage, BufferUsageFlags2 as Usage2, StructureType as Type,
};

use super::{UNKNOWN_HANDLE, destroy_hooks};
use crate::chain::Copies;
use crate::device::Device;
use crate::ffi::find;

pub const ADDRESSED_ONLY: [&str; 5] = [
    "vkCreateBuffer",
    "vkGetBufferDeviceAddress",
    "vkCreateAccelerationStructureKHR",
    "vkDestroyAccelerationStructureKHR",
    "vkGetAccelerationStructureDeviceAddress",
];

/// Lets the layer copy from a buffer that builds read. Returns whether it is one.
///
/// # Safety
/// `info` is valid, and must not outlive `copies`.
unsafe fn open_input(info: &mut vk::BufferCreateInfo, copies: &mut Copies) -> bool {
    // SAFETY: by the contract above.
    unsafe {
        match find::<vk::BufferUsageFlags2CreateInfo>(info.next, Type::BUFFER_USAGE_FLAGS_2_CREATE_INFO) {
            Some(wider) if wider.usage.contains(Usage2::ACCELERATION_STRUCTURE_BUILD_INPUT_READ_ONLY_KHR) => {
                let open = |it: &mut vk::BufferUsageFlags2CreateInfo| it.usage |= Usage2::TRANSFER_SRC;
                copies.edit(&mut info.next, wider.s_type, open).is_ok()
            }
            None if info.usage.contains(Usage::ACCELERATION_STRUCTURE_BUILD_INPUT_READ_ONLY_KHR) => {
                info.usage |= Usage::TRANSFER_SRC;
                true
            }
            _ => false,
        }
    }
}

pub unsafe extern "system" fn create_buffer(
    handle: vk::Device,
    info: *const vk::BufferCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    buffer: *mut vk::Buffer,
) -> vk::Result {
    // SAFETY: the device is live, only the usage may grow, and on success `buffer` is written.
    unsafe {
        let Some(device) = Device::of(handle) else { return UNKNOWN_HANDLE };
        let mut info = *info;
        let mut copies = Copies::default();
        let is_input =
            *crate::structures::ARE_WANTED && guard(|| open_input(&mut info, &mut copies)) == Some(true);
        let result = (device.next.create_buffer)(handle, &info, allocator, buffer);
        if result == vk::Result::SUCCESS {
            guard(|| device.objects.addresses.lock().add_buffer(*buffer, info.size, is_input));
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

pub unsafe extern "system" fn create_structure(
    handle: vk::Device,
    info: *const vk::AccelerationStructureCreateInfoKHR,
    allocator: *const vk::AllocationCallbacks,
    structure: *mut vk::AccelerationStructureKHR,
) -> vk::Result {
    // SAFETY: the device is live, the arguments go on unchanged, and on success `structure` is written.
    unsafe {
        let Some(device) = Device::of(handle) else { return UNKNOWN_HANDLE };
        let result = device
            .next
            .create_structure
            .map_or(UNKNOWN_HANDLE, |next| next(handle, info, allocator, structure));
        if result == vk::Result::SUCCESS && *crate::structures::ARE_WANTED {
            guard(|| {
                let id = new_id();
                send(Record::Structure { id, bytes: (*info).size });
                device.objects.structures.by_handle.insert(*structure, id)
            });
        }
        result
    }
}

pub unsafe extern "system" fn get_structure_address(
    handle: vk::Device,
    info: *const vk::AccelerationStructureDeviceAddressInfoKHR,
) -> u64 {
    // SAFETY: the device is live, `info` is valid, and the arguments go on unchanged.
    unsafe {
        let Some(device) = Device::of(handle) else { return 0 };
        let address = device.next.get_structure_address.map_or(0, |next| next(handle, info));
        let known = &device.objects.structures;
        guard(|| {
            known
                .by_handle
                .get(&(*info).acceleration_structure)
                .map(|id| known.by_address.insert(address, *id))
        });
        address
    }
}

destroy_hooks! {
    destroy_structure(structure: vk::AccelerationStructureKHR) => |device| {
        let gone = device.objects.structures.by_handle.remove(&structure);
        gone.map(|(_, id)| send(Record::StructureDestroyed { id, at_ns: ergscope_platform::now_ns() }))
    };
}
