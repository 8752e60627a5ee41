//! Makes the last flush, however the process ends: by `exit`, by `_exit` as Python's forked workers do, or by the
//! SIGTERM with which a pool stops its workers.

use std::ffi::c_int;

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use ergscope_probe::guard;

use crate::features::stalls;
use crate::interpose::{self, Hook};
use crate::timing::flusher;

const EXIT_TIMEOUT: Duration = Duration::from_secs(10);
/// This timeout is short, because a signal may interrupt a thread that holds a lock which the flush needs. `_exit` is
/// also called from signal handlers.
const SIGNAL_TIMEOUT: Duration = Duration::from_secs(1);

/// The process in which the probe started. A forked child has the probe's state, but none of its threads.
static RECORDED_PID: AtomicU32 = AtomicU32::new(0);

fn is_recorded_process() -> bool {
    RECORDED_PID.load(SeqCst) == std::process::id()
}

pub fn start() {
    RECORDED_PID.store(std::process::id(), SeqCst);
    ergscope_platform::at_exit(on_exit);
    let original = libc::_exit as *const () as usize;
    let replacement = on_immediate_exit as *const () as usize;
    interpose::redirect_imports(&["_exit", "_Exit"].map(|name| Hook { name, original, replacement }), true);
}

extern "C" fn on_exit() {
    if is_recorded_process() {
        guard(stalls::finish);
        flusher::finish(EXIT_TIMEOUT);
    }
}

extern "C" fn on_immediate_exit(status: c_int) -> ! {
    flush_from_any_state();
    // SAFETY: this is the call that the program made.
    unsafe { libc::_exit(status) }
}

/// Catches SIGTERM, unless the program does. Libraries leave a signal alone once it has a handler, so this is done
/// late: when a wait first returns before its work has reached the recorder.
pub fn flush_on_termination() {
    ergscope_platform::before_termination(flush_from_any_state);
}

/// Makes the last flush without allocating or locking, so that a signal handler may call it.
fn flush_from_any_state() {
    if is_recorded_process() {
        flusher::finish(SIGNAL_TIMEOUT);
    }
}
