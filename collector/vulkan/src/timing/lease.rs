//! Lends queries to command buffers, in chunks.

use std::sync::Arc;

use vulkanalia_sys as vk;

use crate::api::ffi::check;
use crate::state::device::{Device, OwnedObject};
use crate::state::queries::{FreeChunks, QueryKind, QueryRange};

/// A lease takes this many queries at a time, so that it seldom needs the device's lock.
const CHUNK_QUERIES: u32 = 64;
/// Each query pool that the layer creates holds this many chunks.
const POOL_CHUNKS: u32 = 64;

/// The position of a query among those of one [`QueryLease`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct QuerySlot(pub u32);

/// Queries that have each been written by one command. They return to the device when this is dropped.
#[derive(Default)]
pub struct QueryLease {
    kind: QueryKind,
    /// The `count` of each chunk says how many of its queries have been taken.
    chunks: Vec<QueryRange>,
    written: Vec<QueryRange>,
    /// The lists to which the chunks return.
    free_list: Option<FreeChunks>,
    used: u32,
}

/// Appends `next`, and joins it to the last range if they touch, so that one command resets or copies both.
#[inline(always)]
fn push_joined(ranges: &mut Vec<QueryRange>, next: QueryRange) {
    match ranges.last_mut() {
        Some(last) if last.pool == next.pool && last.first + last.count == next.first => {
            last.count += next.count
        }
        _ => ranges.push(next),
    }
}

impl QueryLease {
    pub fn of(kind: QueryKind) -> Self {
        Self { kind, chunks: Vec::new(), written: Vec::new(), free_list: None, used: 0 }
    }

    /// Returns how many 64-bit words the results of all its queries take.
    pub fn words(&self) -> usize {
        self.used as usize * self.kind.words()
    }

    /// Returns exactly the queries of the slots, in their order. Waiting for a query that no command writes would hang the GPU.
    pub fn written(&self) -> &[QueryRange] {
        &self.written
    }

    /// Returns the queries to reset, including those that the further views of a multiview pass take.
    pub fn reserved(&self) -> Vec<QueryRange> {
        let mut ranges = Vec::new();
        for chunk in self.chunks.iter().filter(|chunk| chunk.count > 0) {
            push_joined(&mut ranges, *chunk);
        }
        ranges
    }

    /// Makes sure that the next [`QueryLease::take`] succeeds, and returns its query.
    #[inline(always)]
    pub fn reserve(&mut self, device: &Device, views: u32) -> Result<QueryRange, vk::Result> {
        if self.chunks.last().is_none_or(|chunk| chunk.count + views > CHUNK_QUERIES) {
            self.chunks.push(QueryRange { count: 0, ..take_chunk(device, self.kind)? });
            self.free_list.get_or_insert_with(|| Arc::clone(&device.free_chunks));
        }
        let chunk = self.chunks[self.chunks.len() - 1];
        Ok(QueryRange { first: chunk.first + chunk.count, count: 1, ..chunk })
    }

    /// Takes the next query, which the caller must write. In a multiview pass, that takes one query for each view. Only
    /// the first is read: drivers fill the others with zero or with the same time, or not at all.
    #[inline(always)]
    pub fn take(&mut self, device: &Device, views: u32) -> Result<(QuerySlot, QueryRange), vk::Result> {
        let query = self.reserve(device, views)?;
        if let Some(chunk) = self.chunks.last_mut() {
            chunk.count += views;
        }
        push_joined(&mut self.written, query);
        self.used += 1;
        Ok((QuerySlot(self.used - 1), query))
    }

    pub fn last(&self) -> Option<QueryRange> {
        self.written.last().map(|last| QueryRange { first: last.first + last.count - 1, count: 1, ..*last })
    }

    /// Records a timestamp that is written once all earlier work has ended.
    ///
    /// # Safety
    /// `buffer` is recording where a timestamp is allowed: outside a render pass, if `wait` is set.
    #[inline(always)]
    pub unsafe fn write(
        &mut self,
        device: &Device,
        buffer: vk::CommandBuffer,
        views: u32,
        wait: bool,
    ) -> Result<QuerySlot, vk::Result> {
        let (slot, query) = self.take(device, views)?;
        // SAFETY: by the contract above.
        unsafe {
            if wait {
                device.drain(buffer);
            }
            (device.next.cmd_write_timestamp)(
                buffer,
                vk::PipelineStageFlags::BOTTOM_OF_PIPE,
                query.pool,
                query.first,
            );
            if wait && device.policy.software {
                device.drain(buffer);
            }
        }
        Ok(slot)
    }

    /// A lease of `used` slots without queries behind them.
    #[cfg(test)]
    pub fn pretend(used: u32) -> Self {
        Self { kind: QueryKind::Stamp, chunks: Vec::new(), written: Vec::new(), free_list: None, used }
    }
}

impl Drop for QueryLease {
    fn drop(&mut self) {
        if let Some(free_list) = &self.free_list {
            // The chunks are reversed, so that the next lease gets them in rising order.
            free_list[self.kind.index()].lock().extend(self.chunks.drain(..).rev());
        }
    }
}

/// Takes a free chunk, or creates a new pool of them.
fn take_chunk(device: &Device, kind: QueryKind) -> Result<QueryRange, vk::Result> {
    let free = &device.free_chunks[kind.index()];
    if let Some(chunk) = free.lock().pop() {
        return Ok(chunk);
    }
    let (query_type, counters) = match kind {
        QueryKind::Stamp => (vk::QueryType::TIMESTAMP, &[][..]),
        QueryKind::Occlusion => (vk::QueryType::OCCLUSION, &[][..]),
        QueryKind::Statistics(work) => (vk::QueryType::PIPELINE_STATISTICS, work.counters()),
    };
    let info = vk::QueryPoolCreateInfo {
        query_type,
        pipeline_statistics: counters.iter().map(|(flag, _)| *flag).collect(),
        query_count: CHUNK_QUERIES * POOL_CHUNKS,
        ..Default::default()
    };
    let mut pool = vk::QueryPool::default();
    // SAFETY: the device is live, because the program is recording or submitting on it.
    check(unsafe { (device.next.create_query_pool)(device.handle, &info, std::ptr::null(), &mut pool) })?;
    device.owned.lock().push(OwnedObject::QueryPool(pool));
    let chunk = |number| QueryRange { kind, pool, first: number * CHUNK_QUERIES, count: CHUNK_QUERIES };
    free.lock().extend((1..POOL_CHUNKS).rev().map(chunk));
    Ok(chunk(0))
}
