//! The clock of the program's profiler. CUPTI stays on the probe's, so the copies of its records are converted.

use ergscope_cupti::sys::activity::{Clock, TIMESTAMPS};
use ergscope_cupti::sys::result::{INVALID_PARAMETER, SUCCESS};
use ergscope_platform::ClockPair;
use parking_lot::Mutex;

/// The profiler's own clock, which may count in any unit, and its reading when it was registered.
static REGISTERED: Mutex<Option<(Clock, ClockPair)>> = Mutex::new(None);

/// The clock that CUPTI uses by default.
extern "C" fn real_time() -> u64 {
    ergscope_platform::unix_ns()
}

fn read_beside_probe_clock(clock: Clock) -> ClockPair {
    // SAFETY: the program has given this function to be called at any time.
    ClockPair::read(|| unsafe { clock() })
}

/// Maps the probe's clock to the profiler's.
pub struct Conversion {
    now: ClockPair,
    ticks_per_ns: f64,
}

impl Conversion {
    pub fn now() -> Self {
        let Some((clock, first)) = *REGISTERED.lock() else {
            return Self { now: read_beside_probe_clock(real_time), ticks_per_ns: 1.0 };
        };
        let now = read_beside_probe_clock(clock);
        let ticks = now.other.saturating_sub(first.other);
        Self { now, ticks_per_ns: ticks as f64 / (now.monotonic_ns - first.monotonic_ns).max(1) as f64 }
    }

    /// Converts the times in a record of this kind.
    pub fn apply(&self, kind: u32, record: &mut [u8]) {
        let layouts = TIMESTAMPS.iter().filter(|layout| layout.kinds.contains(&kind));
        for &(_, offset) in layouts.flat_map(|layout| layout.fields) {
            let Some(field) = record.get_mut(offset..).and_then(<[u8]>::first_chunk_mut) else { continue };
            let probe_ns = u64::from_ne_bytes(*field);
            if probe_ns != 0 {
                let ticks = probe_ns.wrapping_sub(self.now.monotonic_ns) as i64 as f64 * self.ticks_per_ns;
                *field = self.now.other.saturating_add_signed(ticks.round() as i64).to_ne_bytes();
            }
        }
    }
}

pub extern "C" fn register(clock: Option<Clock>) -> u32 {
    let Some(clock) = clock else { return INVALID_PARAMETER };
    let first = read_beside_probe_clock(clock);
    *REGISTERED.lock() = Some((clock, first));
    SUCCESS
}

pub extern "C" fn get_timestamp(timestamp: Option<&mut u64>) -> u32 {
    let Some(timestamp) = timestamp else { return INVALID_PARAMETER };
    let clock = REGISTERED.lock().map_or(real_time as Clock, |(clock, _)| clock);
    // SAFETY: the program has given this function to be called at any time.
    *timestamp = unsafe { clock() };
    SUCCESS
}

pub fn reset() {
    *REGISTERED.lock() = None;
}
