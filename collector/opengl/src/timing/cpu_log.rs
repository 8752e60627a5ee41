//! Tells from what the program did on the CPU whether the GPU may have waited for it between two stamps.

use std::ops::Range;

/// The position of a timestamp among the timestamps of its batch.
pub type StampIndex = u32;

/// A time is kept if no more than this much of it is in doubt, or no more than the share below. The two clocks agree
/// no better.
const MAX_DOUBT_NS: u64 = 250_000;
const MAX_DOUBT_PERCENT: u64 = 5;
/// The probe may note the end of a pause this long after it has issued the stamp that follows the pause.
const MAX_NOTING_NS: u64 = 50_000;

pub struct Flush {
    /// How many stamps the batch had then.
    pub stamps: u32,
    pub at_ns: u64,
}

/// When the program paused while it issued a batch, and when the batch's stamps were sent to the GPU at the latest.
/// Both lists are in order. An empty log says that the GPU never waited.
#[derive(Default)]
pub struct CpuLog {
    pub pauses_ns: Vec<Range<u64>>,
    pub flushes: Vec<Flush>,
    pub closed_ns: u64,
    /// Whether the probe left the flushing to the driver. A stamp may then have been held back by many short pauses too.
    pub is_unpaced: bool,
}

impl CpuLog {
    fn flushed_ns(&self, stamp: StampIndex) -> u64 {
        let position = self.flushes.partition_point(|flush| flush.stamps <= stamp);
        self.flushes.get(position).map_or(self.closed_ns, |flush| flush.at_ns)
    }

    /// Whether `stamp`, which ran at `at_ns`, reached the GPU together with the next one. The GPU then went on
    /// without a wait.
    pub fn came_with_next(&self, stamp: StampIndex, at_ns: u64) -> bool {
        let flushed_ns = self.flushed_ns(stamp);
        flushed_ns <= at_ns && flushed_ns == self.flushed_ns(stamp + 1)
    }

    /// Whether a stamp ran clearly before the program or the probe had flushed it.
    pub fn has_driver_started_early(&self, stamps_ns: &[u64]) -> bool {
        (0..).zip(stamps_ns).any(|(stamp, at_ns)| at_ns + MAX_DOUBT_NS < self.flushed_ns(stamp))
    }

    /// Whether much of `gpu_ns`, which ends with the stamp `end`, may be a wait. That is so if the program paused in
    /// it while the stamp had not been flushed, and the stamp ran only after the pause.
    pub fn is_in_doubt(&self, gpu_ns: Range<u64>, end: StampIndex) -> bool {
        let until_ns = self.flushed_ns(end).min(gpu_ns.end + MAX_NOTING_NS);
        let first = self.pauses_ns.partition_point(|pause| pause.end <= gpu_ns.start);
        let pauses = self.pauses_ns[first..].iter().take_while(|pause| pause.end <= until_ns);
        let doubt_ns: u64 = if self.is_unpaced {
            until_ns.min(gpu_ns.end).saturating_sub(gpu_ns.start)
        } else {
            pauses.map(|pause| pause.end - pause.start.max(gpu_ns.start)).sum()
        };
        doubt_ns > MAX_DOUBT_NS.max(gpu_ns.end.saturating_sub(gpu_ns.start) * MAX_DOUBT_PERCENT / 100)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: u64 = 1_000_000;

    #[test]
    fn only_a_stamp_that_a_pause_may_have_held_back_is_in_doubt() {
        let log = CpuLog {
            pauses_ns: vec![MS..21 * MS, 22 * MS..42 * MS],
            flushes: vec![Flush { stamps: 2, at_ns: MS }],
            closed_ns: 42 * MS,
            is_unpaced: false,
        };
        for (gpu_ms, end, is_in_doubt, why) in [
            (0..30, 1, false, "it was flushed before the pause, so the GPU was busy"),
            (21..25, 3, false, "it ran during the pause"),
            (21..43, 3, true, "it ran once the pause was over"),
            (42..90, 3, false, "the driver held all of it back"),
            (41..90, 3, false, "little of it lies in the pause"),
        ] {
            assert_eq!(log.is_in_doubt(gpu_ms.start * MS..gpu_ms.end * MS, end), is_in_doubt, "{why}");
        }
    }
}
