//! Keeps flushes and kernel launches apart, for the versions of CUPTI that need it.
//!
//! CUPTI 12.1 can deadlock when they overlap: its thread holds CUPTI's lock and waits for the driver's, while the
//! launch holds the driver's and waits for CUPTI's. That was seen with PC sampling, whose launches are slow.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use ergscope_cupti::sys::{V12_4, V13_0};
use parking_lot::{RwLock, RwLockReadGuard};

/// How long a launch waits for a flush, and a flush for a gap between launches, before it gives up on the lock.
const TIMEOUT: Duration = Duration::from_millis(100);
const POLL_INTERVAL: Duration = Duration::from_micros(50);

static IS_NEEDED: AtomicBool = AtomicBool::new(false);
static LOCK: RwLock<()> = RwLock::new(());

thread_local! {
    static HELD: Cell<Option<RwLockReadGuard<'static, ()>>> = const { Cell::new(None) };
}

pub fn start(cupti_version: u32, samples_stalls: bool) {
    IS_NEEDED.store(cupti_version < if samples_stalls { V13_0 } else { V12_4 }, Relaxed);
}

pub fn before_launch() {
    if IS_NEEDED.load(Relaxed) {
        let _ = HELD.try_with(|held| held.set(LOCK.try_read_for(TIMEOUT)));
    }
}

pub fn after_launch() {
    if IS_NEEDED.load(Relaxed) {
        let _ = HELD.try_with(|held| held.set(None));
    }
}

/// Returns a guard that makes launches wait, or `None` if no gap between launches came in time.
///
/// It polls, because a queued writer would hold up every thread behind one launch that waits for the GPU.
pub fn between_launches() -> Option<impl Sized> {
    let began = Instant::now();
    loop {
        let gap = LOCK.try_write();
        if gap.is_some() || began.elapsed() > TIMEOUT {
            return gap;
        }
        std::thread::sleep(POLL_INTERVAL);
    }
}
