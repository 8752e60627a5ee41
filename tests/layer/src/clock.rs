//! The pretended device clock, as a function of lavapipe's, which is `CLOCK_MONOTONIC` in nanoseconds.

use crate::settings::Settings;

pub struct Clock {
    /// The real clock and the pretended one, as both read at one moment.
    real_ns: i128,
    ticks: i128,
    drift_ppm: i128,
    /// The valid bits of a timestamp.
    mask: u64,
}

impl Clock {
    pub fn new(settings: &Settings, now_ns: u64) -> Self {
        let now_ns = i128::from(now_ns);
        // A counter that is to wrap reads zero at that moment.
        let (real_ns, ticks) = match settings.wrap_ms {
            Some(wrap_ms) => (now_ns + i128::from(wrap_ms) * 1_000_000, 0),
            None => (now_ns, now_ns),
        };
        Self { real_ns, ticks, drift_ppm: settings.drift_ppm.into(), mask: u64::MAX >> (64 - settings.bits) }
    }

    pub fn ticks(&self, real_ns: u64) -> u64 {
        let since_ns = i128::from(real_ns) - self.real_ns;
        (self.ticks + since_ns + since_ns * self.drift_ppm / 1_000_000) as u64 & self.mask
    }
}

pub fn now_ns() -> u64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `now` is writable.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut now) };
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fast_counter_wraps_when_asked() {
        let settings = Settings {
            queues: false,
            untimed_transfers: false,
            bits: 36,
            wrap_ms: Some(2),
            drift_ppm: 500,
            hides_calibration: false,
            lose_at: None,
            hang_ms: 0,
            fault_in: None,
            markers: false,
            vendor_id: None,
            pipelines_file: None,
        };
        let clock = Clock::new(&settings, 7_000_000);
        let ticks = [8_000_000, 9_000_000, 10_000_000].map(|real_ns| clock.ticks(real_ns));
        assert_eq!(ticks, [(1 << 36) - 1_000_500, 0, 1_000_500]);
    }
}
