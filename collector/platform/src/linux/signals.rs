//! Lets a probe finish its work when the process is asked to end.

use std::ffi::c_int;
use std::sync::OnceLock;

static BEFORE_TERMINATION: OnceLock<fn()> = OnceLock::new();

/// Runs `last_work` when SIGTERM arrives, and then lets the signal end the process. It does nothing if the program
/// handles or ignores that signal, and only the first call counts.
///
/// `last_work` interrupts any code, so it must neither allocate nor lock.
pub fn before_termination(last_work: fn()) {
    if BEFORE_TERMINATION.set(last_work).is_ok() && termination_handler() == libc::SIG_DFL {
        // SAFETY: the handler is safe to run in any state, and a probe is never unloaded.
        unsafe { libc::signal(libc::SIGTERM, on_termination as *const () as usize) };
    }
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
    if let Some(last_work) = BEFORE_TERMINATION.get() {
        last_work();
    }
    // SAFETY: both calls are allowed in a handler. The signal then ends the process as it would have.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}
