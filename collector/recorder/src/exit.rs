//! Tells a program that failed from one that ended, or was asked to end.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use signal_hook::consts::{SIGHUP, SIGINT, SIGPIPE, SIGTERM};

/// People and scripts end a program that runs for ever with these.
const REQUESTS_TO_END: [i32; 4] = [SIGHUP, SIGINT, SIGPIPE, SIGTERM];
/// A shell exits with this plus the signal that ended its command.
const SHELL_SIGNAL_BASE: i32 = 128;
/// The exit code of `timeout`, once it has ended its command.
const TIMED_OUT: i32 = 124;

pub fn is_failure(status: ExitStatus) -> bool {
    let signal = status.signal().or(status.code().map(|code| code - SHELL_SIGNAL_BASE));
    let was_asked = signal.is_some_and(|signal| REQUESTS_TO_END.contains(&signal));
    !status.success() && !was_asked && status.code() != Some(TIMED_OUT)
}
