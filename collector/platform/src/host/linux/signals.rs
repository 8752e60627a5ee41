//! The signals that the recorder receives, and its terminal.

use std::io;

use libc::{SIGCHLD, SIGHUP, SIGINT, SIGTERM, SIGUSR1};
use rustix::process::{Signal, getpgrp};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithOrigin;

use crate::host::SignalEvent;

/// While this value lives, Ctrl-C and the like do not end the process, and are reported by [`Signals::pending`].
pub struct Signals(SignalsInfo<WithOrigin>);

impl Signals {
    pub fn catch() -> io::Result<Self> {
        SignalsInfo::new([SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGCHLD]).map(Self)
    }

    /// Returns what has arrived since the last call, without waiting.
    pub fn pending(&mut self) -> impl Iterator<Item = SignalEvent> + use<> {
        self.0.pending().map(|origin| match origin.signal {
            SIGCHLD => SignalEvent::ChildEnded,
            SIGUSR1 => SignalEvent::KeyPressed,
            signal => {
                let is_from_terminal = signal == SIGINT && origin.process.is_none();
                SignalEvent::Stop(StopRequest { signal, is_from_terminal })
            }
        })
    }
}

/// A request that the recorder should end.
pub struct StopRequest {
    signal: i32,
    is_from_terminal: bool,
}

impl StopRequest {
    /// Passes the request on to a child, unless the terminal has sent it to that child already.
    pub fn forward_to(&self, pid: u32) {
        if !self.is_from_terminal
            && let Some(signal) = Signal::from_named_raw(self.signal)
        {
            super::processes::send(pid, signal);
        }
    }
}

/// Whether Enter can be read from standard input. A job in the background would be suspended for trying.
pub fn has_terminal() -> bool {
    rustix::termios::tcgetpgrp(io::stdin()).is_ok_and(|group| group == getpgrp())
}
