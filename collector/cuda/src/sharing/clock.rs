//! The clock of the program's profiler. CUPTI stays on the probe's, so the copies of its records are converted.

use std::time::SystemTime;

use ergscope_cupti::sys::activity::{Clock, TIMESTAMPS};
use ergscope_cupti::sys::result::{INVALID_PARAMETER, SUCCESS};
use ergscope_platform::now_ns;
use parking_lot::Mutex;

/// The profiler's own clock, which may count in any unit, and its reading when it was registered.
static REGISTERED: Mutex<Option<(Clock, Reading)>> = Mutex::new(None);

/// CUPTI's default.
extern "C" fn real_time() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64
}

/// Both clocks at one moment.
#[derive(Clone, Copy)]
struct Reading {
    own_ns: u64,
    theirs: u64,
}

impl Reading {
    /// The quickest of a few tries is taken, as any one may be interrupted.
    fn of(clock: Clock) -> Self {
        let read = |_| {
            let before_ns = now_ns();
            // SAFETY: the program has given this function to be called at any time.
            let theirs = unsafe { clock() };
            let after_ns = now_ns();
            (after_ns - before_ns, before_ns.midpoint(after_ns), theirs)
        };
        let (_, own_ns, theirs) = (0..5).map(read).min().unwrap_or_default();
        Self { own_ns, theirs }
    }
}

pub struct Conversion {
    now: Reading,
    ticks_per_ns: f64,
}

impl Conversion {
    pub fn now() -> Self {
        let Some((clock, first)) = *REGISTERED.lock() else {
            return Self { now: Reading::of(real_time), ticks_per_ns: 1.0 };
        };
        let now = Reading::of(clock);
        let ticks = now.theirs.saturating_sub(first.theirs);
        Self { now, ticks_per_ns: ticks as f64 / (now.own_ns - first.own_ns).max(1) as f64 }
    }

    /// Converts the times in a record of this kind.
    pub fn apply(&self, kind: u32, record: &mut [u8]) {
        let layouts = TIMESTAMPS.iter().filter(|layout| layout.kinds.contains(&kind));
        for &(_, offset) in layouts.flat_map(|layout| layout.fields) {
            let Some(field) = record.get_mut(offset..).and_then(<[u8]>::first_chunk_mut) else { continue };
            let own_ns = u64::from_ne_bytes(*field);
            if own_ns != 0 {
                let ticks = own_ns.wrapping_sub(self.now.own_ns) as i64 as f64 * self.ticks_per_ns;
                *field = self.now.theirs.saturating_add_signed(ticks.round() as i64).to_ne_bytes();
            }
        }
    }
}

pub extern "C" fn register(clock: Option<Clock>) -> u32 {
    let Some(clock) = clock else { return INVALID_PARAMETER };
    let first = Reading::of(clock);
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
