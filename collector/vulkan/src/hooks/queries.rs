//! The program's own queries. They forbid splitting a render pass, and the layer's statistics yield to them.

use ergscope_probe::guard;
use vulkanalia_sys as vk;

use super::macros::{UNKNOWN_HANDLE, command_hooks, destroy_hooks};
use crate::timing::device::TimedDevice;
use crate::timing::recording::Recording;

pub unsafe extern "system" fn create_query_pool(
    handle: vk::Device,
    info: *const vk::QueryPoolCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    pool: *mut vk::QueryPool,
) -> vk::Result {
    // SAFETY: the device is live, the arguments go on unchanged, and on success `pool` is written.
    unsafe {
        let Some(device) = TimedDevice::of(handle) else { return UNKNOWN_HANDLE };
        let result = (device.next.create_query_pool)(handle, info, allocator, pool);
        if result == vk::Result::SUCCESS && (*info).query_type == vk::QueryType::PIPELINE_STATISTICS {
            guard(|| device.objects.statistics_pools.insert(*pool, ()));
        }
        result
    }
}

destroy_hooks! {
    destroy_query_pool(pool: vk::QueryPool) => |device| device.objects.statistics_pools.remove(&pool);
}

/// Notes that the program begins or ends a query of its own.
fn query(recording: &mut Recording, pool: vk::QueryPool, begins: bool) {
    if recording.writer.device.objects.statistics_pools.contains_key(&pool) {
        recording.statistics.has_program_query = begins;
    }
    recording.pin(if begins { 1 } else { -1 });
}

command_hooks! {
    cmd_begin_query(pool: vk::QueryPool, slot: u32, flags: vk::QueryControlFlags)
        => |recording| query(recording, pool, true);
    cmd_end_query(pool: vk::QueryPool, slot: u32) => |recording| query(recording, pool, false);
    cmd_begin_query_indexed(pool: vk::QueryPool, slot: u32, flags: vk::QueryControlFlags, index: u32)
        => |recording| query(recording, pool, true);
    cmd_end_query_indexed(pool: vk::QueryPool, slot: u32, index: u32) => |recording| query(recording, pool, false);
}
