//! Makes the last flush, however the process ends: by `exit`, by `_exit` as Python's forked workers do, or by the
//! SIGTERM with which a pool stops its workers.

use std::ffi::c_int;
use std::sync::Once;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use ergscope_probe::guard;

use crate::interpose::{self, Hook};
use crate::{flusher, stalls};

const EXIT_TIMEOUT: Duration = Duration::from_secs(10);
/// A signal may interrupt a thread that holds a lock which the flush needs. `_exit` is also called from handlers.
const SIGNAL_TIMEOUT: Duration = Duration::from_secs(1);

/// A forked child has the probe's state, but none of its threads.
static PROCESS: AtomicU32 = AtomicU32::new(0);

fn is_own_process() -> bool {
    PROCESS.load(SeqCst) == std::process::id()
}

pub fn start() {
    PROCESS.store(std::process::id(), SeqCst);
    ergscope_platform::at_exit(on_exit);
    let original = libc::_exit as *const () as usize;
    let replacement = on_immediate_exit as *const () as usize;
    interpose::redirect_imports(&["_exit", "_Exit"].map(|name| Hook { name, original, replacement }), true);
}

extern "C" fn on_exit() {
    if is_own_process() {
        guard(stalls::finish);
        flusher::finish(EXIT_TIMEOUT);
    }
}

extern "C" fn on_immediate_exit(status: c_int) -> ! {
    if is_own_process() {
        flusher::finish(SIGNAL_TIMEOUT);
    }
    // SAFETY: this is the call that the program made.
    unsafe { libc::_exit(status) }
}

/// Catches SIGTERM, unless the program does. Libraries leave a signal alone once it has a handler, so this is done
/// late: when a wait first returns before its work has reached the recorder.
pub fn flush_on_termination() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        if termination_handler() == libc::SIG_DFL {
            // SAFETY: the handler is safe to run in any state, and the probe is never unloaded.
            unsafe { libc::signal(libc::SIGTERM, on_termination as *const () as usize) };
        }
    });
}

fn termination_handler() -> libc::sighandler_t {
    // SAFETY: zeros are a valid `sigaction`, and without a new action the call only reads.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGTERM, std::ptr::null(), &raw mut action);
        action.sa_sigaction
    }
}

extern "C" fn on_termination(signal: c_int) {
    // A handler that the program installed later may call the one that it replaced, and must not be killed for it.
    if termination_handler() != on_termination as *const () as usize {
        return;
    }
    if is_own_process() {
        flusher::finish(SIGNAL_TIMEOUT);
    }
    // SAFETY: both calls are allowed in a handler. The signal then ends the process as it would have.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}
