//! Passes the allocations of PyTorch's allocator to the pool of their process and device.

use std::collections::HashMap;

use bytemuck::{Pod, Zeroable};
use ergscope_capture::builder::{MemoryChange, MemoryEvent, PoolHandle};

use super::nest::Item;
use super::tracks::Track;
use crate::Result;
use crate::import::build::Output;

/// An allocation or its end.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Allocation {
    pub address: u64,
    /// This is negative when the memory is freed.
    pub bytes: i64,
    /// What the allocator has handed out on the device afterwards.
    pub total_bytes: u64,
    /// The process's own number for the device.
    pub device: u64,
}

pub struct Pools<'a> {
    tracks: &'a [Track],
    /// The capture's start on the timeline's clock.
    origin_ns: i64,
    /// The pools, by their process and its own number for their device.
    pools: HashMap<(u32, u64), Option<PoolHandle>>,
    /// The number that the next GPU without a queue gets in the capture.
    next_gpu: u32,
}

impl<'a> Pools<'a> {
    pub fn new(tracks: &'a [Track], origin_ns: i64) -> Self {
        let last_gpu = tracks.iter().filter_map(|track| track.info.gpu).max();
        Self { tracks, origin_ns, pools: HashMap::new(), next_gpu: last_gpu.map_or(0, |gpu| gpu + 1) }
    }

    /// Adds an allocation. `item` has its time, its thread and its caller.
    pub fn add(&mut self, out: &mut Output, item: &Item, allocation: Allocation) -> Result<()> {
        let thread = &self.tracks[item.track as usize];
        let add_pool = || {
            let is_of_device = |track: &&Track| {
                track.process == thread.process && track.info.device_in_process == Some(allocation.device)
            };
            let gpu = self.tracks.iter().find(is_of_device).and_then(|queue| queue.info.gpu);
            let gpu = gpu.unwrap_or_else(|| {
                self.next_gpu += 1;
                self.next_gpu - 1
            });
            out.add_pytorch_pool(thread.process, gpu)
        };
        let key = (thread.process_id(), allocation.device);
        let Some(pool) = *self.pools.entry(key).or_insert_with(add_pool) else { return Ok(()) };
        let change = match u64::try_from(allocation.bytes) {
            Ok(bytes) => MemoryChange::Allocated { bytes, caller: out.caller_with_id(item.caller) },
            Err(_) => MemoryChange::Freed,
        };
        let event = MemoryEvent {
            at_ns: (item.start_ns - self.origin_ns) as u64,
            address: allocation.address,
            change,
            total_bytes: Some(allocation.total_bytes),
        };
        out.add_memory_event(pool, event)
    }
}
