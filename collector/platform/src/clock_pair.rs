//! Sets another clock beside the clock of all records.

use crate::now_ns;

/// Any one reading may be interrupted between the two clocks, so the quickest of this many counts.
const TRIES: usize = 5;

/// Two clocks at one moment.
#[derive(Debug, Clone, Copy, Default)]
pub struct ClockPair {
    /// The moment by [`now_ns`].
    pub monotonic_ns: u64,
    /// The moment by the other clock, in that clock's unit.
    pub other: u64,
}

impl ClockPair {
    pub fn read(other_clock: impl Fn() -> u64) -> Self {
        let timed_try = |_| {
            let before_ns = now_ns();
            let other = other_clock();
            let after_ns = now_ns();
            (after_ns - before_ns, Self { monotonic_ns: before_ns.midpoint(after_ns), other })
        };
        let quickest = (0..TRIES).map(timed_try).min_by_key(|(duration_ns, _)| *duration_ns);
        quickest.map(|(_, pair)| pair).unwrap_or_default()
    }
}

/// Returns the time since the Unix epoch, which may jump.
pub fn unix_ns() -> u64 {
    std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64
}
