//! Reads a program's exit status.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use libc::{SIGHUP, SIGINT, SIGPIPE, SIGTERM};

/// People and scripts use these signals to end a program that would run for ever.
const REQUESTS_TO_END: [i32; 4] = [SIGHUP, SIGINT, SIGPIPE, SIGTERM];
/// A shell exits with this number plus the signal that ended its command.
const SHELL_SIGNAL_BASE: i32 = 128;
/// The exit code of `timeout`, once it has ended its command.
const TIMED_OUT: i32 = 124;

/// Whether the program failed, as opposed to ending normally or because it was asked to.
pub fn is_failure(status: ExitStatus) -> bool {
    let signal = status.signal().or(status.code().map(|code| code - SHELL_SIGNAL_BASE));
    let was_asked = signal.is_some_and(|signal| REQUESTS_TO_END.contains(&signal));
    !status.success() && !was_asked && status.code() != Some(TIMED_OUT)
}

/// Returns the exit code that a shell would report. `None` stands for a wait that the user interrupted.
pub fn shell_exit_code(status: Option<ExitStatus>) -> u8 {
    let signal = status.and_then(|status| status.signal()).unwrap_or(SIGINT);
    status.and_then(|status| status.code()).unwrap_or(SHELL_SIGNAL_BASE + signal) as u8
}
