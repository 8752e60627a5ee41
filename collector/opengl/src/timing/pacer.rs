//! Decides when the probe flushes, so that the GPU never waits for the program between two stamps of one erg or pass.
//!
//! Drivers hold work back until the program flushes, and then the GPU runs it in one go. That needs nothing of the
//! probe. But a driver may also start on its own in the middle of a pass, as when its buffer is full. The stamp at
//! the pass's end then stays behind, however long the program takes to flush. From when that has been seen, the probe
//! sends the work off itself: in short slices, and before each point at which the program is known to pause.

use std::collections::hash_map::Entry;

use ergscope_platform::now_ns;
use rustc_hash::FxHashMap;

use crate::timing::cpu_log::{CpuLog, Flush};

/// A longer time between two calls is a pause.
const MIN_PAUSE_NS: u64 = 100_000;
/// Work is held back for no longer than this, so that the driver seldom has enough of it to start on its own.
const MAX_SLICE_NS: u64 = 400_000;
/// For this many batches after a pause, the program is expected to pause at the same point.
const REMEMBERED_BATCHES: u64 = 64;
/// A pause may follow a point that is met for the first time, so this many of them are flushed in each batch.
const MAX_NEW_POINTS_FLUSHED: u32 = 32;
const MAX_KNOWN_POINTS: usize = 65_536;

/// A hash that stands for a point in a frame, such as the third erg of a pass.
pub type FramePoint = u64;

#[derive(Default)]
pub struct Pacer {
    /// Whether the probe flushes the work itself.
    is_pacing: bool,
    /// A batch of this many ergs starts the pacing, because the driver would soon start on its own.
    max_held_ergs: Option<u32>,
    ergs_in_batch: u32,
    log: CpuLog,
    /// The number of the open batch.
    batch: u64,
    /// When the program was last in a hook.
    seen_ns: u64,
    /// When the oldest work that has not been flushed was issued.
    unflushed_since_ns: Option<u64>,
    last_point: FramePoint,
    /// For each point, the number of the batch until which a pause is expected after it.
    pauses_until: FxHashMap<FramePoint, u64>,
    /// How many points the open batch has met for the first time.
    new_points: u32,
}

impl Pacer {
    pub fn new(max_held_ergs: Option<u32>) -> Self {
        Self { is_pacing: max_held_ergs == Some(0), max_held_ergs, ..Self::default() }
    }

    /// Starts pacing if a batch that has been read shows that the driver started on its own.
    pub fn learn(&mut self, log: &CpuLog, stamps_ns: &[u64]) {
        self.is_pacing = self.is_pacing || log.has_driver_started_early(stamps_ns);
    }

    pub fn begin_batch(&mut self) {
        self.batch += 1;
        self.ergs_in_batch = 0;
        self.log.is_unpaced = !self.is_pacing;
        self.new_points = 0;
        self.seen_ns = now_ns();
        if self.pauses_until.len() > MAX_KNOWN_POINTS {
            self.pauses_until.clear();
        }
    }

    pub fn end_batch(&mut self) -> CpuLog {
        self.unflushed_since_ns = None;
        CpuLog { closed_ns: now_ns(), ..std::mem::take(&mut self.log) }
    }

    /// Notes that the program is back in a hook, and whether it has paused since the last.
    #[inline]
    pub fn resume(&mut self) {
        if self.note_pause() && self.is_pacing {
            self.pauses_until.insert(self.last_point, self.batch + REMEMBERED_BATCHES);
        }
    }

    /// Notes that an erg's call has returned. A GPU has nothing to do during a slow one, in which the driver compiles
    /// shaders, say. A software renderer does its work there.
    #[inline]
    pub fn issued_erg(&mut self, is_software: bool) {
        if is_software {
            self.seen_ns = now_ns();
        } else {
            self.note_pause();
        }
        self.unflushed_since_ns.get_or_insert(self.seen_ns);
        self.ergs_in_batch += 1;
        self.is_pacing |= Some(self.ergs_in_batch) == self.max_held_ergs;
    }

    #[inline]
    fn note_pause(&mut self) -> bool {
        let before_ns = std::mem::replace(&mut self.seen_ns, now_ns());
        let has_paused = self.seen_ns - before_ns >= MIN_PAUSE_NS;
        if has_paused {
            self.log.pauses_ns.push(before_ns..self.seen_ns);
        }
        has_paused
    }

    /// Whether the GPU may be waiting for work that has been issued.
    pub fn is_holding_work(&self) -> bool {
        self.is_pacing && self.unflushed_since_ns.is_some()
    }

    #[inline]
    pub fn is_slice_over(&self) -> bool {
        self.is_pacing
            && self.unflushed_since_ns.is_some_and(|since_ns| self.seen_ns - since_ns >= MAX_SLICE_NS)
    }

    /// The program is about to go on from `point`. Returns whether to flush first.
    #[inline]
    pub fn wants_flush_at(&mut self, point: FramePoint) -> bool {
        self.last_point = point;
        if !self.is_holding_work() {
            return false;
        }
        let may_pause = match self.pauses_until.entry(point) {
            Entry::Occupied(until) => self.batch < *until.get(),
            Entry::Vacant(new) => {
                new.insert(0);
                self.new_points += 1;
                self.new_points <= MAX_NEW_POINTS_FLUSHED
            }
        };
        may_pause || self.is_slice_over()
    }

    /// Runs `flush`, which sends off the batch's first `stamps` stamps.
    pub fn flush(&mut self, stamps: u32, flush: impl FnOnce()) {
        self.log.flushes.push(Flush { stamps, at_ns: now_ns() });
        flush();
        self.unflushed_since_ns = None;
        self.seen_ns = now_ns();
    }
}
