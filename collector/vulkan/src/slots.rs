//! Timestamp queries, lent to command buffers in chunks.

use std::sync::Arc;

use parking_lot::Mutex;
use vulkanalia_sys as vk;

use crate::device::{Device, Owned};
use crate::ffi::check;

const CHUNK_QUERIES: u32 = 64;
const POOL_CHUNKS: u32 = 64;

/// The position of a stamp among those of one [`Lease`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Slot(pub u32);

#[derive(Clone, Copy)]
pub struct Queries {
    pub pool: vk::QueryPool,
    pub first: u32,
    pub count: u32,
}

pub type FreeChunks = Arc<Mutex<Vec<Queries>>>;

/// Queries that have each been written by one command. They return to the device when this is dropped.
#[derive(Default)]
pub struct Lease {
    chunks: Vec<Queries>,
    home: Option<FreeChunks>,
    used: u32,
}

impl Lease {
    pub fn len(&self) -> u32 {
        self.used
    }

    /// Exactly the queries in use, in slot order. Waiting for one that no command writes would hang the GPU.
    pub fn used(&self) -> impl Iterator<Item = Queries> + '_ {
        let starts = (0..self.used).step_by(CHUNK_QUERIES as usize);
        self.chunks
            .iter()
            .zip(starts)
            .map(|(chunk, start)| Queries { count: chunk.count.min(self.used - start), ..*chunk })
    }

    /// Makes sure that the next [`Lease::write`] has a query.
    pub fn reserve(&mut self, device: &Device) -> Result<Queries, vk::Result> {
        if self.used == self.chunks.len() as u32 * CHUNK_QUERIES {
            self.chunks.push(take_chunk(device)?);
            self.home.get_or_insert_with(|| Arc::clone(&device.free_chunks));
        }
        let chunk = self.chunks[(self.used / CHUNK_QUERIES) as usize];
        Ok(Queries { first: chunk.first + self.used % CHUNK_QUERIES, count: 1, ..chunk })
    }

    /// Writes a stamp for when all earlier work has ended.
    ///
    /// # Safety
    /// `buffer` is recording where a timestamp is allowed: outside a render pass, if `wait` is set.
    pub unsafe fn write(
        &mut self,
        device: &Device,
        buffer: vk::CommandBuffer,
        wait: bool,
    ) -> Result<Slot, vk::Result> {
        let query = self.reserve(device)?;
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
        self.used += 1;
        Ok(Slot(self.used - 1))
    }

    /// A lease of `used` slots without queries behind them.
    #[cfg(test)]
    pub fn pretend(used: u32) -> Self {
        Self { chunks: Vec::new(), home: None, used }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some(home) = &self.home {
            home.lock().append(&mut self.chunks);
        }
    }
}

fn take_chunk(device: &Device) -> Result<Queries, vk::Result> {
    if let Some(chunk) = device.free_chunks.lock().pop() {
        return Ok(chunk);
    }
    let info = vk::QueryPoolCreateInfo {
        query_type: vk::QueryType::TIMESTAMP,
        query_count: CHUNK_QUERIES * POOL_CHUNKS,
        ..Default::default()
    };
    let mut pool = vk::QueryPool::default();
    // SAFETY: the device is live, because the program is recording or submitting on it.
    check(unsafe { (device.next.create_query_pool)(device.handle, &info, std::ptr::null(), &mut pool) })?;
    device.owned.lock().push(Owned::QueryPool(pool));
    let chunk = |number| Queries { pool, first: number * CHUNK_QUERIES, count: CHUNK_QUERIES };
    device.free_chunks.lock().extend((1..POOL_CHUNKS).rev().map(chunk));
    Ok(chunk(0))
}
