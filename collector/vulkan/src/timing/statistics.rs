//! Pipeline statistics: a query around each timed draw and dispatch, unless the program has one of its own.

use ergscope_model::{NoticeKind, Statistics};
use vulkanalia_sys as vk;

use super::Loss;
use super::lease::{QueryLease, QuerySlot};
use crate::state::device::Device;
use crate::state::queries::{QueryKind, StatisticsKind};

/// Where an erg's statistics will be.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct ErgStatistics {
    /// The erg's query, or why it has none. This is `None` where no statistics were wanted.
    pub query: Option<Result<(StatisticsKind, QuerySlot), Loss>>,
    pub mesh_groups: Option<u64>,
}

/// The statistics queries of one command buffer, by [`StatisticsKind`], and then the occlusion queries that features have taken.
pub struct CountingQueries(pub [QueryLease; StatisticsKind::ALL.len() + 1]);

impl Default for CountingQueries {
    fn default() -> Self {
        Self(std::array::from_fn(|at| {
            QueryLease::of(
                StatisticsKind::ALL.get(at).copied().map_or(QueryKind::Occlusion, QueryKind::Statistics),
            )
        }))
    }
}

impl CountingQueries {
    pub fn words(&self) -> usize {
        self.0.iter().map(QueryLease::words).sum()
    }

    pub fn occlusion(&mut self) -> &mut QueryLease {
        &mut self.0[StatisticsKind::ALL.len()]
    }

    /// Returns the part of the command buffer's `results` that holds those of its occlusion queries.
    pub fn read_occlusion<'a>(&self, results: &'a [u64]) -> &'a [u64] {
        results.get(self.words() - self.0[StatisticsKind::ALL.len()].words()..).unwrap_or_default()
    }

    /// Returns one erg's statistics. `results` holds the words of one lease after the other.
    pub fn read(&self, results: &[u64], work: StatisticsKind, slot: QuerySlot) -> Option<Statistics> {
        let before = &self.0[..work as usize];
        let counters = work.counters();
        let first = before.iter().map(QueryLease::words).sum::<usize>() + slot.0 as usize * counters.len();
        let counts = results.get(first..first + counters.len())?;
        Some(counters.iter().map(|(_, statistic)| *statistic).zip(counts.iter().copied()).collect())
    }
}

/// Records the statistics queries of one command buffer.
#[derive(Default)]
pub struct StatisticsRecorder {
    pub counts: CountingQueries,
    /// Whether a statistics query of the program is active, or may be inherited. Only one can be, so the layer's must yield.
    pub has_program_query: bool,
}

impl StatisticsRecorder {
    /// Begins an erg's query, and returns what [`ErgStatistics::query`] is to hold.
    ///
    /// # Safety
    /// `buffer` is recording where a timestamp is allowed, and [`StatisticsRecorder::end`] follows the next command.
    #[inline(always)]
    pub unsafe fn begin(
        &mut self,
        device: &Device,
        buffer: vk::CommandBuffer,
        work: StatisticsKind,
        views: u32,
    ) -> Option<Result<(StatisticsKind, QuerySlot), Loss>> {
        let slot = device.statistics?.and_then(|()| {
            if self.has_program_query {
                return Err("the program's own statistics query took their place");
            }
            if views > 1 {
                return Err("they render several views at once");
            }
            if work == StatisticsKind::Dispatch && !device.policy.may_count_dispatches {
                return Err("counting a dispatch can crash lavapipe before Mesa 24");
            }
            let taken = self.counts.0[work as usize].take(device, 1);
            let (slot, query) = taken.map_err(|_| "the device had no memory left for queries")?;
            // SAFETY: by the contract above, and no other query of this type is active.
            unsafe { (device.next.cmd_begin_query)(buffer, query.pool, query.first, Default::default()) };
            Ok((work, slot))
        });
        Some(slot.map_err(|reason| (NoticeKind::NoStatistics, reason)))
    }

    /// # Safety
    /// [`StatisticsRecorder::begin`] has just begun a query for `work` in `buffer`.
    pub unsafe fn end(&self, device: &Device, buffer: vk::CommandBuffer, work: StatisticsKind) {
        if let Some(query) = self.counts.0[work as usize].last() {
            // SAFETY: by the contract above.
            unsafe { (device.next.cmd_end_query)(buffer, query.pool, query.first) };
        }
    }
}
