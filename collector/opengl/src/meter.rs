//! Takes the stamps and statistics of a context's open batch.

use ergscope_model::Timing;
use ergscope_probe::now_ns;

use crate::device::Device;
use crate::queries::{COUNTERS, Counters, Pool, Query, STAMP};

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
}

pub struct Meter {
    pub device: Device,
    pub pool: Pool,
    pub taken: Taken,
    /// The program's own statistics queries that are active. Only one of a target can be.
    pub programs_own: Counters,
    /// Why no call may be made now.
    pub muted: Option<&'static str>,
}

impl Meter {
    pub fn new(device: Device) -> Self {
        let (pool, taken, programs_own) = Default::default();
        Self { device, pool, taken, programs_own, muted: None }
    }

    #[inline]
    pub fn stamp(&mut self) -> Result<Stamp, &'static str> {
        let (gl, taken) = (&self.device.gl, &mut self.taken);
        if let Some(why) = self.muted {
            return Err(why);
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
            let (gl, counts) = (&self.device.gl, &mut self.taken.counts);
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
