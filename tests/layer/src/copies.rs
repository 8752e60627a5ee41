//! Follows copies of timestamps from a command buffer into memory, so that each is changed exactly once.

use std::collections::{HashMap, HashSet};

use vulkanalia_sys::{self as vk, Handle};

/// A memory object, and an offset in it in bytes.
pub type MemoryLocation = (vk::DeviceMemory, u64);

/// The copies of timestamps on one device.
#[derive(Default)]
pub struct TimestampCopies {
    pub timestamp_pools: HashSet<vk::QueryPool>,
    /// Where each buffer's memory begins.
    pub bound: HashMap<vk::Buffer, MemoryLocation>,
    /// The address that offset 0 of each mapped memory object has, or would have.
    pub mapped: HashMap<vk::DeviceMemory, usize>,
    /// Where each command buffer copies timestamps to.
    pub recorded: HashMap<vk::CommandBuffer, Vec<MemoryLocation>>,
    /// Submits are numbered from 1, and finish in that order.
    submitted: u64,
    finished: u64,
    fences: HashMap<vk::Fence, u64>,
    /// The last submit to write each stamp that has not been changed yet.
    unchanged: HashMap<MemoryLocation, u64>,
}

impl TimestampCopies {
    pub fn submit(&mut self, buffers: impl Iterator<Item = vk::CommandBuffer>, fence: vk::Fence) {
        self.submitted += 1;
        let places = buffers.filter_map(|buffer| self.recorded.get(&buffer)).flatten();
        self.unchanged.extend(places.map(|&place| (place, self.submitted)));
        if !fence.is_null() {
            self.fences.insert(fence, self.submitted);
        }
    }

    pub fn signalled(&mut self, fence: vk::Fence) {
        self.finished = self.finished.max(self.fences.remove(&fence).unwrap_or(0));
    }

    pub fn idle(&mut self) {
        self.finished = self.submitted;
    }

    pub fn free(&mut self, memory: vk::DeviceMemory) {
        self.mapped.remove(&memory);
        self.unchanged.retain(|(in_memory, _), _| *in_memory != memory);
    }

    /// Returns the addresses of the stamps that the host can now read, each only once.
    pub fn take_readable(&mut self) -> Vec<usize> {
        let readable = self
            .unchanged
            .extract_if(|(memory, _), submit| *submit <= self.finished && self.mapped.contains_key(memory));
        readable.map(|((memory, offset), _)| self.mapped[&memory].wrapping_add(offset as usize)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stamp_is_changed_once_after_its_last_copy() {
        let buffer = vk::CommandBuffer::from_raw(1);
        let memory = vk::DeviceMemory::from_raw(2);
        let first = vk::Fence::from_raw(3);
        let second = vk::Fence::from_raw(4);
        let mut copies = TimestampCopies::default();
        copies.mapped.insert(memory, 1000);
        copies.recorded.insert(buffer, vec![(memory, 8)]);
        copies.submit([buffer].into_iter(), first);
        copies.submit([buffer].into_iter(), vk::Fence::null());
        copies.submit([].into_iter(), second);
        let readable = [first, second, second].map(|fence| {
            copies.signalled(fence);
            copies.take_readable()
        });
        assert_eq!(readable, [vec![], vec![1008], vec![]]);
    }
}
