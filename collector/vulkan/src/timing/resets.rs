//! Resets the queries of a command buffer that has stamps, but runs while nothing is being recorded.
//!
//! The resets are recorded once, so that such a submit costs next to nothing.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use parking_lot::Mutex;
use vulkanalia_sys as vk;

use crate::api::ffi::check;
use crate::state::device::Device;
use crate::state::queries::QueryRange;

/// The pool of each queue family, by the family's index.
pub type ResetPools = Arc<Mutex<HashMap<u32, ResetPool>>>;

pub struct ResetPool {
    pool: vk::CommandPool,
    free: Vec<vk::CommandBuffer>,
}

/// A command buffer that resets the queries of one of the program's. It runs before that in the same batch, so it is
/// free once the program's may be recorded again.
pub struct ResetCommands {
    pub buffer: vk::CommandBuffer,
    family: u32,
    free_list: ResetPools,
}

impl Drop for ResetCommands {
    fn drop(&mut self) {
        self.free_list.lock().entry(self.family).and_modify(|pool| pool.free.push(self.buffer));
    }
}

/// # Safety
/// The device is live, and the queues of `family` can reset queries.
pub unsafe fn record_resets(
    device: &Device,
    free_list: &ResetPools,
    family: u32,
    queries: impl Iterator<Item = QueryRange>,
) -> Result<ResetCommands, vk::Result> {
    let mut pools = free_list.lock();
    let ResetPool { pool, free } = match pools.entry(family) {
        Entry::Occupied(entry) => entry.into_mut(),
        Entry::Vacant(entry) => {
            let pool =
                device.create_command_pool(family, vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER)?;
            entry.insert(ResetPool { pool, free: Vec::new() })
        }
    };
    let flags = vk::CommandBufferUsageFlags::SIMULTANEOUS_USE;
    // SAFETY: the lock makes the pool this thread's alone, and a free buffer is not pending.
    unsafe {
        let buffer = free.pop().map_or_else(|| device.allocate_command_buffer(*pool), Ok)?;
        check((device.next.begin_command_buffer)(
            buffer,
            &vk::CommandBufferBeginInfo { flags, ..Default::default() },
        ))?;
        for range in queries {
            (device.next.cmd_reset_query_pool)(buffer, range.pool, range.first, range.count);
        }
        check((device.next.end_command_buffer)(buffer))?;
        Ok(ResetCommands { buffer, family, free_list: Arc::clone(free_list) })
    }
}
