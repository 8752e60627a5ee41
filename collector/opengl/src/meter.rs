//! Takes the stamps and statistics of a context's open batch.

use ergscope_model::Timing;
use ergscope_platform::now_ns;

use crate::device::{Device, Policy};
use crate::idle::CpuLog;
use crate::pacer::Pacer;
use crate::queries::{COUNTERS, Counters, Pool, Query, STAMP};
use crate::stopwatch::Stopwatch;

const LOST: &str = "their context was lost";

/// A position among the stamps of a batch.
pub type Stamp = u32;

/// What one batch has taken.
#[derive(Default)]
pub struct Taken {
    /// Either these or `cpu_stamps_ns`.
    pub stamps: Vec<Query>,
    pub cpu_stamps_ns: Vec<u64>,
    pub counts: Vec<Query>,
    pub is_disjoint: bool,
    pub log: CpuLog,
}

pub struct Meter {
    pub device: Device,
    pub pool: Pool,
    pub taken: Taken,
    /// The program's own statistics queries that are active. Only one of a target can be.
    pub programs_own: Counters,
    /// Why no call may be made now.
    pub muted: Option<&'static str>,
    /// `Some` where stamps are taken on the GPU.
    pub pacer: Option<Pacer>,
    /// `Some` where passes are timed on the CPU.
    stopwatch: Option<Stopwatch>,
}

impl Meter {
    pub fn new(device: Device) -> Self {
        let Policy { timing, stamps_on_cpu } = device.policy;
        Self {
            device,
            pool: Pool::default(),
            taken: Taken::default(),
            programs_own: Counters::default(),
            muted: None,
            pacer: (!stamps_on_cpu).then(|| Pacer::new(device.max_held_ergs)),
            stopwatch: (stamps_on_cpu && timing == Timing::Pass).then(Stopwatch::default),
        }
    }

    pub fn begin_batch(&mut self) {
        self.pacer.iter_mut().for_each(Pacer::begin_batch);
        self.stopwatch.iter_mut().for_each(Stopwatch::reset);
    }

    pub fn end_batch(&mut self) -> Taken {
        let mut log = self.pacer.as_mut().map(Pacer::end_batch).unwrap_or_default();
        // A tiled GPU is never paced, and starts only on whole passes.
        log.is_unpaced &= !self.device.is_tiled;
        Taken { log, ..std::mem::take(&mut self.taken) }
    }

    /// Comes right before the program's call of an erg.
    #[inline]
    pub fn before_call(&mut self) {
        self.stopwatch.iter_mut().for_each(Stopwatch::resume);
    }

    /// Comes right after it.
    #[inline]
    pub fn after_call(&mut self) {
        let Some(stopwatch) = &mut self.stopwatch else { return };
        // Without threads, a renderer may do this erg's work in any later call, where it would pass for the program's.
        // It then has no threads to wait for either, so finishing costs little.
        if self.device.is_software && !stopwatch.has_workers() && self.muted.is_none() {
            self.device.gl.finish();
            stopwatch.pause();
            stopwatch.find_workers();
        } else {
            stopwatch.pause();
        }
    }

    pub fn may_flush(&self) -> bool {
        self.muted.is_none() && (!self.device.is_tiled || self.device.policy.timing == Timing::Isolated)
    }

    /// Sends all stamps so far to the GPU.
    pub fn flush(&mut self) {
        if let Some(pacer) = &mut self.pacer {
            pacer.flush(self.taken.stamps.len() as u32, || self.device.gl.flush());
        }
    }

    #[inline]
    pub fn stamp(&mut self) -> Result<Stamp, &'static str> {
        let gl = &self.device.gl;
        let taken = &mut self.taken;
        if let Some(why) = self.muted {
            return Err(why);
        } else if let Some(stopwatch) = &mut self.stopwatch {
            taken.cpu_stamps_ns.push(stopwatch.read_after(|| gl.finish()));
        } else if self.device.policy.stamps_on_cpu {
            gl.finish();
            taken.cpu_stamps_ns.push(now_ns());
        } else {
            let query = self.pool.take(gl, STAMP).ok_or(LOST)?;
            gl.stamp(query.name);
            taken.stamps.push(query);
        }
        Ok((taken.stamps.len() + taken.cpu_stamps_ns.len() - 1) as Stamp)
    }

    pub fn stamp_before_erg(&mut self) -> Result<Stamp, &'static str> {
        let policy = self.device.policy;
        if policy.timing == Timing::Isolated && !policy.stamps_on_cpu && self.muted.is_none() {
            self.device.gl.finish();
        }
        self.stamp()
    }

    /// Returns the position of the first among the counts. `None` if none are wanted, or if the erg is not timed.
    pub fn begin_counting(&mut self, counters: Counters) -> Option<Result<u32, &'static str>> {
        Some(self.device.statistics.filter(|_| self.muted.is_none())?.and_then(|()| {
            if counters.overlaps(self.programs_own) {
                return Err("the program's own statistics query took their place");
            }
            let gl = &self.device.gl;
            let counts = &mut self.taken.counts;
            let first = counts.len();
            counts.extend(counters.kinds().map_while(|kind| self.pool.take(gl, kind)));
            if counts.len() - first < counters.kinds().count() {
                counts.drain(first..).for_each(|query| self.pool.give_back(query));
                return Err(LOST);
            }
            counts[first..].iter().for_each(|query| gl.begin_query(COUNTERS[query.kind].1, query.name));
            if self.device.counts_need_barrier {
                gl.query_barrier();
            }
            Ok(first as u32)
        }))
    }

    pub fn end_counting(&self, counters: Counters) {
        counters.kinds().for_each(|kind| self.device.gl.end_query(COUNTERS[kind].1));
    }
}
