//! Writes the timestamps that the tracker asks for into the program's command buffer.

use std::sync::Arc;

use vulkanalia_sys as vk;

use super::feature_data::FeatureData;
use super::lease::{QueryLease, QuerySlot};
use super::split::Split;
use super::split::piece::Piece;
use super::tracker::Stamper;
use crate::state::device::Device;

/// Lets a feature record commands of its own wherever a timestamp stands.
pub trait StampObserver: Send {
    /// `ergs` is how many ergs the command buffer has before the timestamp.
    ///
    /// # Safety
    /// `buffer` is recording, and `inside_pass` says whether it is within a render pass.
    unsafe fn before_stamp(
        &mut self,
        device: &Device,
        buffer: vk::CommandBuffer,
        ergs: u32,
        inside_pass: bool,
    );

    /// Leaves in `data` what the feature needs each time that the command buffer runs.
    fn finish(self: Box<Self>, data: &mut FeatureData);
}

pub struct StampWriter {
    pub device: Arc<Device>,
    pub buffer: vk::CommandBuffer,
    pub lease: QueryLease,
    pub inside_pass: bool,
    /// The most views that a subpass of the current render pass has. Outside a pass it is 1.
    pub views: u32,
    /// The current render pass, if stamps cut it into pieces.
    pub split: Option<Split>,
    /// How many ergs have been recorded, including those of secondary command buffers.
    pub ergs: u32,
    pub observers: Vec<Box<dyn StampObserver>>,
}

impl Stamper for StampWriter {
    fn stamp(&mut self) -> Option<QuerySlot> {
        let device = &*self.device;
        let buffer = self.buffer;
        // SAFETY: the buffer is recording, and the tracker asks for a stamp only where one is allowed.
        unsafe {
            let Some(split) = &self.split else {
                for observer in &mut self.observers {
                    observer.before_stamp(device, buffer, self.ergs, self.inside_pass);
                }
                let wait = !self.inside_pass && device.policy.waits_before_stamp();
                return self.lease.write(device, buffer, self.views, wait).ok();
            };

            // Lavapipe (seen in 22.3 and 26.2) may free the fence of a piece before its rasteriser has unlocked it,
            // which corrupts the heap. A query that ends in the piece keeps the fence until the query is reset. Where
            // no statistics do that, a spare timestamp does, which at this stage does not make the driver flush.
            let holds_fence = device.policy.software && device.statistics != Some(Ok(()));
            let queries = if holds_fence { 1 + self.views } else { 1 };
            let stamp = self.lease.reserve(device, queries).ok()?;
            if holds_fence {
                let stage = vk::PipelineStageFlags::TOP_OF_PIPE;
                (device.next.cmd_write_timestamp)(buffer, stage, stamp.pool, stamp.first + 1);
            }

            split.end(device, buffer);
            for observer in &mut self.observers {
                observer.before_stamp(device, buffer, self.ergs, false);
            }
            let slot = self.lease.write(device, buffer, queries, true);
            split.begin(device, buffer, Piece::Middle);
            slot.ok()
        }
    }
}
