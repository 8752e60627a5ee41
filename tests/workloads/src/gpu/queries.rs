//! A program's own queries.

use anyhow::{Context, Result};
use vulkanalia::prelude::v1_3::*;

use super::{Buffer, Capability, Commands, Gpu};

impl Gpu {
    /// Creates a pool with one occlusion query.
    pub fn occlusion_query(&self) -> Result<vk::QueryPool> {
        let info = vk::QueryPoolCreateInfo::builder().query_type(vk::QueryType::OCCLUSION).query_count(1);
        Ok(create!(self, create_query_pool, destroy_query_pool, &info))
    }

    pub fn timestamp_queries(&self, count: u32) -> Result<vk::QueryPool> {
        let info = vk::QueryPoolCreateInfo::builder().query_type(vk::QueryType::TIMESTAMP).query_count(count);
        Ok(create!(self, create_query_pool, destroy_query_pool, &info))
    }

    pub fn statistics_queries(
        &self,
        counted: vk::QueryPipelineStatisticFlags,
        count: u32,
    ) -> Result<vk::QueryPool> {
        let info = vk::QueryPoolCreateInfo::builder()
            .query_type(vk::QueryType::PIPELINE_STATISTICS)
            .pipeline_statistics(counted)
            .query_count(count);
        Ok(create!(self, create_query_pool, destroy_query_pool, &info))
    }

    pub fn reset_queries_on_host(&self, pool: vk::QueryPool, count: u32) {
        // SAFETY: the feature is enabled, and the device is idle between frames.
        unsafe { self.device.reset_query_pool(pool, 0, count) };
    }

    /// Returns the first `N` timestamps, if all of them are available.
    pub fn timestamps<const N: usize>(&self, pool: vk::QueryPool) -> Result<Option<[u64; N]>> {
        self.fetch(pool, N as u32)
    }

    /// Returns the `N` values of a pool's only query.
    pub fn query_results<const N: usize>(&self, pool: vk::QueryPool) -> Result<[u64; N]> {
        self.fetch(pool, 1)?.context("the query has no result, though its frame has finished")
    }

    fn fetch<const N: usize>(&self, pool: vk::QueryPool, queries: u32) -> Result<Option<[u64; N]>> {
        let mut results = [0_u64; N];
        let flags = vk::QueryResultFlags::_64;
        // SAFETY: the bytes are those of the `N` aligned 64-bit results, which nothing else borrows.
        let status = unsafe {
            let bytes = std::slice::from_raw_parts_mut(results.as_mut_ptr().cast(), 8 * N);
            self.device.get_query_pool_results(
                pool,
                0,
                queries,
                bytes,
                8 * N as u64 / u64::from(queries),
                flags,
            )
        }?;
        Ok((status == vk::SuccessCode::SUCCESS).then_some(results))
    }
}

impl Commands<'_> {
    pub fn reset_queries(&mut self, pool: vk::QueryPool, count: u32) {
        record!(self, cmd_reset_query_pool(pool, 0, count));
    }

    /// Fills the buffer with the 64-bit results of the first `count` queries.
    pub fn copy_queries(&mut self, pool: vk::QueryPool, count: u32, to: Buffer) {
        let flags = vk::QueryResultFlags::_64 | vk::QueryResultFlags::WAIT;
        let stride = to.size_bytes / u64::from(count);
        record!(self, cmd_copy_query_pool_results(pool, 0, count, to.raw, 0, stride, flags));
    }

    pub fn timestamp(&mut self, pool: vk::QueryPool, index: u32) {
        record!(self, cmd_write_timestamp(vk::PipelineStageFlags::BOTTOM_OF_PIPE, pool, index));
    }

    pub fn timestamp2(&mut self, pool: vk::QueryPool, index: u32) {
        record!(self, cmd_write_timestamp2(vk::PipelineStageFlags2::ALL_COMMANDS, pool, index));
    }

    pub fn count_samples(&mut self, pool: vk::QueryPool, record: impl FnOnce(&mut Self)) {
        let mut flags = vk::QueryControlFlags::empty();
        flags.set(vk::QueryControlFlags::PRECISE, self.gpu.has(Capability::PreciseOcclusion));
        self.query(pool, 0, flags, record);
    }

    pub fn count(&mut self, statistics: vk::QueryPool, index: u32, record: impl FnOnce(&mut Self)) {
        self.query(statistics, index, vk::QueryControlFlags::empty(), record);
    }

    fn query(
        &mut self,
        pool: vk::QueryPool,
        index: u32,
        flags: vk::QueryControlFlags,
        record: impl FnOnce(&mut Self),
    ) {
        record!(self, cmd_begin_query(pool, index, flags));
        record(self);
        record!(self, cmd_end_query(pool, index));
    }
}
