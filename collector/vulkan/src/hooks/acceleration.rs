//! Acceleration structures, and the ergs that build and copy them and micromaps.

use vulkanalia_sys as vk;

use super::macros::{UNKNOWN_HANDLE, destroy_hooks, erg_hooks};
use crate::api::ffi::slice;
use crate::state::events::{CommandEvent, ObjectEvent};
use crate::timing::device::TimedDevice;

pub unsafe extern "system" fn create_structure(
    handle: vk::Device,
    info: *const vk::AccelerationStructureCreateInfoKHR,
    allocator: *const vk::AllocationCallbacks,
    structure: *mut vk::AccelerationStructureKHR,
) -> vk::Result {
    // SAFETY: the device is live, the arguments go on unchanged, and on success `structure` is written.
    unsafe {
        let Some(device) = TimedDevice::of(handle) else { return UNKNOWN_HANDLE };
        let result = device
            .next
            .create_structure
            .map_or(UNKNOWN_HANDLE, |next| next(handle, info, allocator, structure));
        if result == vk::Result::SUCCESS {
            device.features.notify(ObjectEvent::StructureCreated(*structure, &*info));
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
        let Some(device) = TimedDevice::of(handle) else { return 0 };
        let address = device.next.get_structure_address.map_or(0, |next| next(handle, info));
        device.features.notify(ObjectEvent::StructureAddressQueried((*info).acceleration_structure, address));
        address
    }
}

destroy_hooks! {
    destroy_structure(structure: vk::AccelerationStructureKHR);
}

erg_hooks! {
    "vkCmdBuildAccelerationStructuresKHR" Build
    cmd_build_acceleration_structures(
        info_count: u32, infos: *const vk::AccelerationStructureBuildGeometryInfoKHR,
        ranges: *const *const vk::AccelerationStructureBuildRangeInfoKHR,
    )
    { info_count }
    reports { CommandEvent::BuildStructures { infos: slice(infos, info_count), ranges: slice(ranges, info_count) } }

    "vkCmdBuildAccelerationStructuresIndirectKHR" Build
    cmd_build_acceleration_structures_indirect(
        info_count: u32, infos: *const vk::AccelerationStructureBuildGeometryInfoKHR, addresses: *const u64,
        strides: *const u32, max_primitive_counts: *const *const u32,
    )
    { info_count }

    "vkCmdCopyAccelerationStructureKHR" Copy
    cmd_copy_acceleration_structure(info: *const vk::CopyAccelerationStructureInfoKHR) { mode = (*info).mode }
    reports { CommandEvent::CopyStructure(&*info) }

    "vkCmdCopyAccelerationStructureToMemoryKHR" Copy
    cmd_copy_acceleration_structure_to_memory(info: *const vk::CopyAccelerationStructureToMemoryInfoKHR) {}

    "vkCmdCopyMemoryToAccelerationStructureKHR" Copy
    cmd_copy_memory_to_acceleration_structure(info: *const vk::CopyMemoryToAccelerationStructureInfoKHR) {}

    "vkCmdBuildMicromapsEXT" Build
    cmd_build_micromaps(info_count: u32, infos: *const vk::MicromapBuildInfoEXT) { info_count }

    "vkCmdCopyMicromapEXT" Copy
    cmd_copy_micromap(info: *const vk::CopyMicromapInfoEXT) {}

    "vkCmdCopyMicromapToMemoryEXT" Copy
    cmd_copy_micromap_to_memory(info: *const vk::CopyMicromapToMemoryInfoEXT) {}

    "vkCmdCopyMemoryToMicromapEXT" Copy
    cmd_copy_memory_to_micromap(info: *const vk::CopyMemoryToMicromapInfoEXT) {}
}
