//! Submits command buffers and fetches query results.

use std::ffi::CStr;

use anyhow::{Context, Result, ensure};
use vulkanalia::prelude::v1_3::*;
use vulkanalia::vk::ExtDebugUtilsExtensionInstanceCommands;

use super::{Gpu, Recorded};

/// Long enough for a software device on a busy machine; a deadlock still ends in an error.
const TIMEOUT_S: u64 = 120;

#[derive(Clone, Copy)]
pub enum Submit {
    /// `vkQueueSubmit`.
    Plain,
    /// `vkQueueSubmit` inside a queue label.
    Labelled(&'static CStr),
    /// `vkQueueSubmit2`.
    Version2,
}

impl Gpu {
    pub fn submit_and_wait(&self, buffers: &[Recorded], how: Submit) -> Result<()> {
        let raw: Vec<_> = buffers.iter().map(|recorded| recorded.raw).collect();
        let submit = [vk::SubmitInfo::builder().command_buffers(&raw)];
        // SAFETY: the buffers are fully recorded, the fence is unsignalled, and one thread uses the queue.
        unsafe {
            match how {
                Submit::Plain => self.device.queue_submit(self.queue, &submit, self.fence)?,
                Submit::Labelled(name) => {
                    let label = vk::DebugUtilsLabelEXT::builder().label_name(name.to_bytes_with_nul());
                    self.instance.queue_begin_debug_utils_label_ext(self.queue, &label);
                    self.device.queue_submit(self.queue, &submit, self.fence)?;
                    self.instance.queue_end_debug_utils_label_ext(self.queue);
                }
                Submit::Version2 => {
                    let infos: Vec<_> = raw
                        .iter()
                        .map(|&raw| vk::CommandBufferSubmitInfo::builder().command_buffer(raw))
                        .collect();
                    let submit = [vk::SubmitInfo2::builder().command_buffer_infos(&infos)];
                    self.device.queue_submit2(self.queue, &submit, self.fence)?;
                }
            }
        }
        // SAFETY: the fence has just been submitted.
        let waited = unsafe { self.device.wait_for_fences(&[self.fence], true, TIMEOUT_S * 1_000_000_000) }?;
        ensure!(waited == vk::SuccessCode::SUCCESS, "the device did not finish in {TIMEOUT_S} s");
        // SAFETY: the fence is signalled, so no submit uses it.
        Ok(unsafe { self.device.reset_fences(&[self.fence]) }?)
    }

    /// A pool with one occlusion query.
    pub fn occlusion_query(&self) -> Result<vk::QueryPool> {
        let info = vk::QueryPoolCreateInfo::builder().query_type(vk::QueryType::OCCLUSION).query_count(1);
        Ok(create!(self, create_query_pool, destroy_query_pool, &info))
    }

    pub fn query_result(&self, pool: vk::QueryPool) -> Result<u64> {
        #[repr(align(8))]
        struct Aligned([u8; 8]);
        let mut result = Aligned([0; 8]);
        let flags = vk::QueryResultFlags::_64;
        // SAFETY: there is room for one aligned 64-bit result.
        let status = unsafe { self.device.get_query_pool_results(pool, 0, 1, &mut result.0, 8, flags) }?;
        ensure!(status == vk::SuccessCode::SUCCESS, "the query has no result, though its frame has finished");
        Ok(u64::from_ne_bytes(result.0))
    }
}
