//! What the layer keeps for a command buffer, and the stamps that it writes into it.

use std::cell::{Cell, UnsafeCell};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};

use ergscope_probe::guard;
use ergscope_probe::record::ObjectId;
use parking_lot::Mutex;
use vulkanalia_sys as vk;

use crate::Map;
use crate::args::Action;
use crate::crash::crumbs::Trail;
use crate::device::Device;
use crate::programs::Bound;
use crate::recorded::{Loss, Recorded};
use crate::slots::{Lease, Slot};
use crate::snapshots::taker::{Compute, Taker};
use crate::split::{Piece, Split};
use crate::statistics::{Counted, Counter, Work};
use crate::steer::{Steer, Steered};
use crate::structures::Builds;
use crate::tracker::{Stamper, Tracker};

static BUFFERS: LazyLock<Map<vk::CommandBuffer, Box<CommandBuffer>>> = LazyLock::new(Map::default);
/// Rises whenever a handle may come to mean another command buffer.
static FREED: AtomicU64 = AtomicU64::new(0);

pub struct CommandBuffer {
    pub device: Arc<Device>,
    pub secondary: bool,
    /// Why it takes no timestamps.
    pub untimed: Option<&'static str>,
    pub reads_on_host: bool,
    pub recording: Unshared,
    pub recorded: Mutex<Option<Arc<Recorded>>>,
}

/// It needs no lock, which would be a third of a draw's cost.
#[derive(Default)]
pub struct Unshared(UnsafeCell<Option<Recording>>);

// SAFETY: only [`Hooked`] reaches it, and Vulkan lets one thread at a time record a command buffer.
unsafe impl Sync for Unshared {}

impl CommandBuffer {
    pub fn register(self, handle: vk::CommandBuffer) {
        if BUFFERS.insert(handle, Box::new(self)).is_some() {
            FREED.fetch_add(1, Ordering::Release);
        }
    }

    pub fn forget(handles: impl IntoIterator<Item = vk::CommandBuffer>) {
        handles.into_iter().for_each(|handle| drop(BUFFERS.remove(&handle)));
        FREED.fetch_add(1, Ordering::Release);
    }
}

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
        point: vk::PipelineBindPoint,
        program: Option<ObjectId>,
    ) -> Option<Steered> {
        // SAFETY: by the contract above.
        let (mark, steered) =
            unsafe { self.steer.as_mut()?.prepare(&self.writer, self.tracker.ops(), (point, program)) };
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
        let (device, buffer) = (&*self.device, self.buffer);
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
            self.lease.reserve(device, 1).ok()?;
            split.end(device, buffer);
            self.trail.iter_mut().for_each(|trail| trail.drop_crumb(device, buffer, self.ergs));
            let slot = self.lease.write(device, buffer, 1, true);
            split.begin(device, buffer, Piece::Middle);
            slot.ok()
        }
    }
}

/// A hooked command's way to its device and to the state of its command buffer.
pub struct Hooked<'a> {
    pub device: &'a Device,
    pub buffer: Option<&'a CommandBuffer>,
}

impl Hooked<'_> {
    /// A thread mostly records one buffer at a time. It remembers that one, and so writes to no memory that
    /// other threads share: no lock of a map, and no reference count.
    ///
    /// # Safety
    /// `handle` is a live command buffer, which is this thread's alone while the result is used.
    #[inline]
    pub unsafe fn of(handle: vk::CommandBuffer) -> Option<Self> {
        type Last = Option<(vk::CommandBuffer, u64, *const CommandBuffer)>;
        thread_local!(static LAST: Cell<Last> = const { Cell::new(None) });
        let freed = FREED.load(Ordering::Acquire);
        let known = LAST.get().filter(|last| (last.0, last.1) == (handle, freed)).or_else(|| {
            LAST.set(BUFFERS.get(&handle).map(|buffer| (handle, freed, &raw const **buffer)));
            LAST.get()
        });
        // SAFETY: the maps keep a command buffer's state, and its device's, in place while its handle is live.
        unsafe {
            Some(match known {
                Some((_, _, buffer)) => Self { device: &(*buffer).device, buffer: Some(&*buffer) },
                None => Self { device: &*Arc::as_ptr(&Device::of(handle)?), buffer: None },
            })
        }
    }

    /// # Safety
    /// The result of no other call to this is in use.
    #[inline]
    #[allow(clippy::mut_from_ref)]
    pub unsafe fn recording(&self) -> Option<&mut Option<Recording>> {
        // SAFETY: by the contract above, and that of `of`.
        self.buffer.map(|buffer| unsafe { &mut *buffer.recording.0.get() })
    }

    /// Runs the layer's part of a command, under the panic guard.
    ///
    /// # Safety
    /// As for [`Hooked::recording`].
    #[inline]
    pub unsafe fn track<T>(&self, work: impl FnOnce(&mut Recording) -> T) -> Option<T> {
        // SAFETY: by the contract above.
        guard(|| unsafe { self.recording() }?.as_mut().map(work)).flatten()
    }
}

/// What `handle` held when it was last ended. The program is about to run it.
pub fn to_run(handle: vk::CommandBuffer) -> Arc<Recorded> {
    let known = BUFFERS.get(&handle).and_then(|buffer| {
        let recorded = buffer.recorded.lock().clone()?;
        if recorded.is_reusable {
            let has_run = recorded.has_run.swap(true, Ordering::Relaxed);
            recorded.has_run_again.store(has_run, Ordering::Relaxed);
            buffer.device.habit.note_run(!has_run);
        }
        Some(recorded)
    });
    // An unknown buffer may hold anything, so the layer puts nothing after it but the end of the batch.
    known.unwrap_or_else(|| {
        let mut unknown = Recorded::default();
        (unknown.has_work, unknown.ends_suspended) = (true, true);
        Arc::new(unknown)
    })
}
