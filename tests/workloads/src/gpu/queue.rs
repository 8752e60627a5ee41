//! Submits command buffers and waits for them.

use std::ffi::CStr;
use std::ptr;
use std::sync::atomic::Ordering;

use anyhow::{Context, Result, ensure};
use vulkanalia::prelude::v1_3::*;
use vulkanalia::vk::ExtDebugUtilsExtensionInstanceCommands;

use super::commands::ANY_STAGE;
use super::{Gpu, Recorded};

/// This is long enough for a software device on a busy machine, and a deadlock still ends in an error.
const TIMEOUT_S: u64 = 120;

#[derive(Clone, Copy, PartialEq)]
pub struct Queue {
    pub(super) raw: vk::Queue,
    pub(super) family: u32,
}

#[derive(Clone, Copy, Default)]
pub enum Submit {
    /// `vkQueueSubmit`.
    #[default]
    Plain,
    /// `vkQueueSubmit` inside a queue label.
    Labelled(&'static CStr),
    /// `vkQueueSubmit2`.
    Version2,
}

/// What a submit carries besides its command buffers.
#[derive(Clone, Copy, Default)]
pub struct Batch {
    pub how: Submit,
    /// Without a queue, the submit goes to the main one.
    pub queue: Option<Queue>,
    /// Semaphores are for `vkQueueSubmit` only.
    pub wait: Option<vk::Semaphore>,
    /// With a value, `wait` is a timeline semaphore.
    pub wait_value: Option<u64>,
    pub signal: Option<vk::Semaphore>,
    /// The flags and the frame's id for `VK_EXT_frame_boundary`.
    pub boundary: Option<(vk::FrameBoundaryFlagsEXT, u64)>,
}

impl Gpu {
    pub fn fence(&self) -> Result<vk::Fence> {
        Ok(create!(self, create_fence, destroy_fence, &vk::FenceCreateInfo::default()))
    }

    pub fn semaphore(&self) -> Result<vk::Semaphore> {
        Ok(create!(self, create_semaphore, destroy_semaphore, &vk::SemaphoreCreateInfo::default()))
    }

    pub fn timeline(&self) -> Result<vk::Semaphore> {
        let mut timeline = vk::SemaphoreTypeCreateInfo::builder().semaphore_type(vk::SemaphoreType::TIMELINE);
        let info = vk::SemaphoreCreateInfo::builder().push_next(&mut timeline);
        Ok(create!(self, create_semaphore, destroy_semaphore, &info))
    }

    pub fn signal(&self, timeline: vk::Semaphore, value: u64) -> Result<()> {
        // SAFETY: only the host signals this semaphore, with rising values.
        Ok(unsafe {
            self.device.signal_semaphore(&vk::SemaphoreSignalInfo::builder().semaphore(timeline).value(value))
        }?)
    }

    pub fn submit(&self, buffers: &[Recorded], batch: Batch, fence: vk::Fence) -> Result<()> {
        self.has_submitted.store(true, Ordering::Relaxed);
        let queue = batch.queue.unwrap_or(self.queue).raw;
        let boundary = batch.boundary.map(|(flags, frame_id)| vk::FrameBoundaryEXT {
            flags,
            frame_id,
            ..Default::default()
        });
        let next = boundary.as_ref().map_or(ptr::null(), |boundary| ptr::from_ref(boundary).cast());
        let raw: Vec<_> = buffers.iter().map(|recorded| recorded.raw).collect();
        let mut submit = vk::SubmitInfo::builder()
            .command_buffers(&raw)
            .wait_dst_stage_mask(&[ANY_STAGE])
            .wait_semaphores(batch.wait.as_slice())
            .signal_semaphores(batch.signal.as_slice());
        submit.next = next;
        let mut values =
            vk::TimelineSemaphoreSubmitInfo::builder().wait_semaphore_values(batch.wait_value.as_slice());
        if batch.wait_value.is_some() {
            submit = submit.push_next(&mut values);
        }
        // SAFETY: the buffers are fully recorded, the fence is null or unsignalled, and one thread uses the queue.
        unsafe {
            match batch.how {
                Submit::Plain => self.device.queue_submit(queue, &[submit], fence)?,
                Submit::Labelled(name) => {
                    let label = vk::DebugUtilsLabelEXT::builder().label_name(name.to_bytes_with_nul());
                    self.instance.queue_begin_debug_utils_label_ext(queue, &label);
                    self.device.queue_submit(queue, &[submit], fence)?;
                    self.instance.queue_end_debug_utils_label_ext(queue);
                }
                Submit::Version2 => {
                    let infos: Vec<_> = raw
                        .iter()
                        .map(|&raw| vk::CommandBufferSubmitInfo::builder().command_buffer(raw))
                        .collect();
                    let mut submit = vk::SubmitInfo2::builder().command_buffer_infos(&infos);
                    submit.next = next;
                    self.device.queue_submit2(queue, &[submit], fence)?;
                }
            }
        }
        Ok(())
    }

    /// Waits for the fence, and resets it.
    pub fn wait(&self, fence: vk::Fence) -> Result<()> {
        // SAFETY: the fence belongs to this device.
        let waited = unsafe { self.device.wait_for_fences(&[fence], true, TIMEOUT_S * 1_000_000_000) }?;
        ensure!(waited == vk::SuccessCode::SUCCESS, "the device did not finish in {TIMEOUT_S} s");
        // SAFETY: the fence is signalled, so no submit uses it.
        Ok(unsafe { self.device.reset_fences(&[fence]) }?)
    }
}
