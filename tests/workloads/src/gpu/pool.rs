//! Allocates, records and frees command buffers.

use anyhow::{Context, Result};
use vulkanalia::prelude::v1_3::*;

use super::{Commands, ErgCounts, Gpu, Queue};

#[derive(Clone, Copy, Default)]
pub struct Pool(vk::CommandPool);

/// A finished command buffer, and the ergs that one execution of it runs.
#[derive(Clone, Copy)]
pub struct Recorded {
    pub(super) raw: vk::CommandBuffer,
    pool: Pool,
    pub ergs: ErgCounts,
}

impl Gpu {
    pub fn new_pool(&self, queue: Queue, flags: vk::CommandPoolCreateFlags) -> Result<Pool> {
        let info = vk::CommandPoolCreateInfo::builder().flags(flags).queue_family_index(queue.family);
        Ok(Pool(create!(self, create_command_pool, destroy_command_pool, &info)))
    }

    /// Records a command buffer, which is a secondary one if it has an inheritance.
    pub fn record(
        &self,
        usage: vk::CommandBufferUsageFlags,
        inheritance: Option<&vk::CommandBufferInheritanceInfo>,
        record: impl FnOnce(&mut Commands),
    ) -> Result<Recorded> {
        self.record_in(self.pool, usage, inheritance, record)
    }

    pub fn record_in(
        &self,
        pool: Pool,
        usage: vk::CommandBufferUsageFlags,
        inheritance: Option<&vk::CommandBufferInheritanceInfo>,
        record: impl FnOnce(&mut Commands),
    ) -> Result<Recorded> {
        let mut allocate =
            vk::CommandBufferAllocateInfo::builder().command_pool(pool.0).command_buffer_count(1);
        let mut begin = vk::CommandBufferBeginInfo::builder().flags(usage);
        if let Some(inheritance) = inheritance {
            allocate = allocate.level(vk::CommandBufferLevel::SECONDARY);
            begin = begin.inheritance_info(inheritance);
        }
        // SAFETY: one thread uses the pool.
        let raw = unsafe { self.device.allocate_command_buffers(&allocate) }?[0];
        Ok(Recorded { raw, pool, ergs: self.fill(raw, &begin, record)? })
    }

    /// Resets the pool of a finished primary, which must be its only buffer, and records that for one submit.
    pub fn reset_pool_and_record(
        &self,
        old: Recorded,
        record: impl FnOnce(&mut Commands),
    ) -> Result<Recorded> {
        // SAFETY: one thread uses the pool, and its buffer is not pending.
        unsafe { self.device.reset_command_pool(old.pool.0, vk::CommandPoolResetFlags::empty()) }?;
        self.refill(old, record)
    }

    /// Resets one finished primary of a pool that allows that, and records it for one submit.
    pub fn reset_and_record(&self, old: Recorded, record: impl FnOnce(&mut Commands)) -> Result<Recorded> {
        // SAFETY: one thread uses the pool, and the buffer is not pending.
        unsafe { self.device.reset_command_buffer(old.raw, vk::CommandBufferResetFlags::empty()) }?;
        self.refill(old, record)
    }

    pub fn free(&self, finished: &[Recorded]) {
        for recorded in finished {
            // SAFETY: every submit is waited for, so the buffer is not pending.
            unsafe { self.device.free_command_buffers(recorded.pool.0, &[recorded.raw]) };
        }
    }

    fn refill(&self, old: Recorded, record: impl FnOnce(&mut Commands)) -> Result<Recorded> {
        let begin = vk::CommandBufferBeginInfo::builder().flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
        Ok(Recorded { ergs: self.fill(old.raw, &begin, record)?, ..old })
    }

    fn fill(
        &self,
        raw: vk::CommandBuffer,
        begin: &vk::CommandBufferBeginInfo,
        record: impl FnOnce(&mut Commands),
    ) -> Result<ErgCounts> {
        // SAFETY: one thread uses the pool, and the buffer is new or reset.
        unsafe { self.device.begin_command_buffer(raw, begin) }?;
        let mut commands = Commands { gpu: self, raw, ergs: ErgCounts::NONE };
        record(&mut commands);
        // SAFETY: the buffer is recording.
        unsafe { self.device.end_command_buffer(raw) }?;
        Ok(commands.ergs)
    }
}
