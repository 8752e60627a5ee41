//! Turns GPU ticks into nanoseconds of the host's clock.

use std::ops::Range;

/// How long a reading of both clocks is trusted. They drift by some microseconds a second.
const CALIBRATION_LIFE_NS: u64 = 100_000_000;
/// The thread may be put to sleep between reading the two clocks, so the tightest of this many readings counts.
const CALIBRATION_TRIES: usize = 3;

/// The GPU's clock and the host's at one moment.
#[derive(Debug, Clone, Copy)]
pub struct ClockPair {
    pub ticks: u64,
    pub host_ns: u64,
}

pub struct GpuClock {
    period_ns: f64,
    calibration: Option<ClockPair>,
    /// On a device without calibration, this is the GPU's clock as the last run of work has bounded it.
    estimate: Option<ClockPair>,
}

impl GpuClock {
    pub fn new(period_ns: f32) -> Self {
        Self { period_ns: period_ns.into(), calibration: None, estimate: None }
    }

    /// Calibrates the clock, if that is due. `read` returns how far apart in time its two readings may lie, and the
    /// readings.
    pub fn calibrate(&mut self, now_ns: u64, mut read: impl FnMut() -> Option<(u64, ClockPair)>) {
        if self.calibration.is_none_or(|anchor| now_ns > anchor.host_ns + CALIBRATION_LIFE_NS) {
            let tightest =
                (0..CALIBRATION_TRIES).filter_map(|_| read()).min_by_key(|(deviation_ns, _)| *deviation_ns);
            self.calibration = tightest.map(|(_, anchor)| anchor).or(self.calibration);
        }
    }

    pub fn is_calibrated(&self) -> bool {
        self.calibration.is_some()
    }

    /// Converts the stamps of one run in place. The first is the earliest, and all move by one offset, so
    /// that a correction of the clocks never changes a duration. The run lies `within_ns`, from its submit
    /// to when it was seen to be over, and did not start before the queue's previous run ended.
    pub fn convert(
        &mut self,
        stamps: &mut [u64],
        valid_bits: u32,
        within_ns: Range<u64>,
        previous_end_ns: u64,
    ) {
        let Some((&first, &last)) = stamps.first().zip(stamps.last()) else { return };
        let latest_ns = within_ns.end.saturating_add_signed(-self.between_ns(first, last, valid_bits));
        let anchor = self.calibration.or(self.estimate);
        let start_ns = anchor
            .map_or(0, |anchor| {
                anchor.host_ns.saturating_add_signed(self.between_ns(anchor.ticks, first, valid_bits))
            })
            .min(latest_ns)
            .max(within_ns.start);
        self.estimate = Some(ClockPair { ticks: first, host_ns: start_ns });
        let start_ns = start_ns.max(previous_end_ns);
        for stamp in stamps {
            *stamp = start_ns.saturating_add_signed(self.between_ns(first, *stamp, valid_bits));
        }
    }

    /// Returns the time from `from` to `to` by the shorter way round, on a counter that wraps at `valid_bits`.
    fn between_ns(&self, from: u64, to: u64, valid_bits: u32) -> i64 {
        let unused_bits = 64 - valid_bits.clamp(1, 64);
        let ticks = ((to.wrapping_sub(from) << unused_bits) as i64) >> unused_bits;
        (ticks as f64 * self.period_ns).round() as i64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stamps_keep_their_distance_across_a_wrap() {
        let mut clock = GpuClock::new(10.0);
        clock.calibrate(0, || Some((0, ClockPair { ticks: 50, host_ns: 1_000_000 })));
        let mut stamps = [(1 << 36) - 10, 5, 20];
        clock.convert(&mut stamps, 36, 0..u64::MAX, 0);
        assert_eq!(stamps, [999_400, 999_550, 999_700]);
    }

    #[test]
    fn a_correction_moves_a_run_but_does_not_stretch_it() {
        let mut clock = GpuClock::new(1.0);
        clock.calibrate(0, || Some((0, ClockPair { ticks: 0, host_ns: 1000 })));
        let mut stamps = [100, 150];
        clock.convert(&mut stamps, 64, 0..u64::MAX, 1120);
        assert_eq!(stamps, [1120, 1170]);
    }

    #[test]
    fn without_calibration_a_fast_clock_is_held_back() {
        let mut clock = GpuClock::new(1.0);
        clock.convert(&mut [0, 100], 64, 1000..1200, 0);
        let mut late = [5000, 5100];
        clock.convert(&mut late, 64, 5000..5200, 0);
        assert_eq!(late, [5100, 5200]);
    }

    #[test]
    fn without_calibration_no_run_starts_before_its_submit() {
        let mut clock = GpuClock::new(1.0);
        let mut runs = [[500, 600], [1500, 1600], [2500, 2600]];
        for (stamps, submitted_ns) in runs.iter_mut().zip([9000, 10_200, 10_900]) {
            clock.convert(stamps, 64, submitted_ns..u64::MAX, 0);
        }
        assert_eq!(runs, [[9000, 9100], [10_200, 10_300], [11_200, 11_300]]);
    }
}
