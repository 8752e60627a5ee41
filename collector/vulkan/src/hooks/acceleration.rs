//! Ergs that build and copy acceleration structures and micromaps.

use vulkanalia_sys as vk;

use super::erg_hooks;
use crate::ffi::slice;
use crate::structures::{note_builds, note_copy};

erg_hooks! {
    "vkCmdBuildAccelerationStructuresKHR" Build
    cmd_build_acceleration_structures(
        info_count: u32, infos: *const vk::AccelerationStructureBuildGeometryInfoKHR,
        ranges: *const *const vk::AccelerationStructureBuildRangeInfoKHR,
    )
    { info_count }
    first |recording| { note_builds(recording, slice(infos, info_count), slice(ranges, info_count)) }

    "vkCmdBuildAccelerationStructuresIndirectKHR" Build
    cmd_build_acceleration_structures_indirect(
        info_count: u32, infos: *const vk::AccelerationStructureBuildGeometryInfoKHR, addresses: *const u64,
        strides: *const u32, max_primitive_counts: *const *const u32,
    )
    { info_count }

    "vkCmdCopyAccelerationStructureKHR" Copy
    cmd_copy_acceleration_structure(info: *const vk::CopyAccelerationStructureInfoKHR) { mode = (*info).mode }
    first |recording| { note_copy(recording, &*info) }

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
