//! A command buffer while it is recorded: what goes around each erg, and the writing of its stamps.

use std::sync::Arc;

use ergscope_protocol::record::ObjectId;
use vulkanalia_sys as vk;

use crate::args::Action;
use crate::crash::crumbs::Trail;
use crate::device::Device;
use crate::programs::Bound;
use crate::recorded::Loss;
use crate::slots::{Lease, Slot};
use crate::snapshots::taker::{Compute, Taker};
use crate::split::{Piece, Split};
use crate::statistics::{Counted, Counter, Work};
use crate::steer::{Steer, Steered};
use crate::structures::Builds;
use crate::tracker::{Stamper, Tracker};

pub struct Recording {
    pub tracker: Tracker,
    pub writer: StampWriter,
    pub counter: Counter,
    pub programs: Bound,
    pub steer: Option<Box<Steer>>,
    pub builds: Option<Box<Builds>>,
    pub taker: Option<Box<Taker>>,
    /// Whether the current render pass ends by being suspended.
    pub suspends: bool,
    pub usage: vk::CommandBufferUsageFlags,
}

/// What was put before an erg's command.
pub struct Begun {
    start: Option<Result<Slot, Loss>>,
    pub counted: Counted,
    is_stamped_within: bool,
}

impl Recording {
    #[inline]
    pub fn bind(&mut self, point: vk::PipelineBindPoint, pipeline: vk::Pipeline) {
        let programs = &self.writer.device.objects.programs;
        self.programs.bind_pipeline(programs, point, pipeline);
        if let Some(steer) = &mut self.steer {
            steer.bind(point, pipeline, programs.pipelines.get(&pipeline).and_then(|it| it.recipe.clone()));
        }
        if let Some(taker) = self.taker.as_mut().filter(|_| point == vk::PipelineBindPoint::COMPUTE) {
            taker.compute = Some(Compute::Pipeline(pipeline));
        }
    }

    /// See [`Tracker::pin`].
    pub fn pin(&mut self, change: i32) {
        self.tracker.pin(&mut self.writer, change);
        self.taker.iter_mut().for_each(|taker| taker.pins = taker.pins.saturating_add_signed(change));
    }

    /// # Safety
    /// [`Recording::begin_erg`] follows.
    pub unsafe fn steer_erg(
        &mut self,
        command: &str,
        point: vk::PipelineBindPoint,
        program: Option<ObjectId>,
    ) -> Option<Steered> {
        let steer = self.steer.as_mut()?;
        let is_held_back = steer.must_skip_command(command);
        // SAFETY: by the contract above.
        let (mark, mut steered) =
            unsafe { steer.prepare(&self.writer, self.tracker.ops(), (point, program)) };
        steered.is_skipped |= is_held_back;
        self.tracker.mark(mark);
        Some(steered)
    }

    /// # Safety
    /// Transform feedback is about to begin, or to end.
    pub unsafe fn feed_back(&mut self, begins: bool) {
        let Some(steer) = &mut self.steer else { return };
        if begins {
            let bound = (
                vk::PipelineBindPoint::GRAPHICS,
                self.programs.graphics(&self.writer.device.objects.programs),
            );
            // SAFETY: by the contract above, a pipeline is bound.
            unsafe { steer.prepare(&self.writer, self.tracker.ops(), bound) };
        }
        steer.is_feeding_back = begins;
    }

    /// `work` is what statistics it can have. `None` if the erg is not noted.
    ///
    /// # Safety
    /// The erg's command follows, and then [`Recording::end_erg`].
    #[inline(always)]
    pub unsafe fn begin_erg(&mut self, work: Option<Work>) -> Option<Begun> {
        let Self { tracker, writer, counter, programs, .. } = self;
        if tracker.is_passive() {
            tracker.skip_erg();
            return None;
        }
        let mut start = tracker.before_erg(writer);
        let work = work.map(|it| if it == Work::Draw && programs.is_plain { Work::PlainDraw } else { it });
        let timed = work.filter(|_| matches!(start, Some(Ok(_))));
        // SAFETY: a timestamp was allowed here, and by the contract above.
        let query = timed
            .and_then(|work| unsafe { counter.begin(&writer.device, writer.buffer, work, writer.views) });
        // A query costs more than a small erg, so the erg's stamps go inside it. A stamp that cuts a render
        // pass cannot, because a query must end in the pass in which it began.
        let is_stamped_within = matches!(query, Some(Ok(_))) && writer.split.is_none();
        if is_stamped_within {
            start = tracker.before_erg(writer);
        }
        Some(Begun { start, counted: Counted { query, mesh_groups: None }, is_stamped_within })
    }

    /// # Safety
    /// The erg's command has just been recorded.
    #[inline(always)]
    pub unsafe fn end_erg(
        &mut self,
        Begun { start, counted, is_stamped_within }: Begun,
        call: (&'static Action, Option<ObjectId>),
    ) {
        let Self { tracker, writer, counter, .. } = self;
        let end_query = |writer: &StampWriter| {
            if let Some(Ok((work, _))) = counted.query {
                // SAFETY: by the contract above.
                unsafe { counter.end(&writer.device, writer.buffer, work) };
            }
        };
        if !is_stamped_within {
            end_query(writer);
        }
        writer.ergs += 1;
        tracker.after_erg(writer, start, call, counted);
        if is_stamped_within {
            end_query(writer);
        }
    }
}

pub struct StampWriter {
    pub device: Arc<Device>,
    pub buffer: vk::CommandBuffer,
    pub lease: Lease,
    pub inside_pass: bool,
    /// The most that a subpass of the current render pass has, or else 1.
    pub views: u32,
    /// The current render pass, if stamps cut it into pieces.
    pub split: Option<Split>,
    /// How many have been recorded, with those of secondary command buffers.
    pub ergs: u32,
    pub trail: Option<Trail>,
}

impl Stamper for StampWriter {
    fn stamp(&mut self) -> Option<Slot> {
        let device = &*self.device;
        let buffer = self.buffer;
        // SAFETY: the buffer is recording, and the tracker asks for a stamp only where one is allowed.
        unsafe {
            let Some(split) = &self.split else {
                if let Some(trail) = self
                    .trail
                    .as_mut()
                    .filter(|_| !self.inside_pass || crate::crash::marker(device).is_some())
                {
                    trail.drop_crumb(device, buffer, self.ergs);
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
            self.trail.iter_mut().for_each(|trail| trail.drop_crumb(device, buffer, self.ergs));
            let slot = self.lease.write(device, buffer, queries, true);
            split.begin(device, buffer, Piece::Middle);
            slot.ok()
        }
    }
}
