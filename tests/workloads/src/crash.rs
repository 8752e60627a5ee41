//! Ends the process as a crash would, after a chosen frame.

use std::hint::black_box;
use std::time::Duration;

use clap::{Args, ValueEnum};

/// How long the process lives on after the chosen frame, so that a probe can send that frame's records.
const DELAY: Duration = Duration::from_millis(300);

#[derive(Clone, Copy, ValueEnum)]
enum Signal {
    Kill,
    Segv,
    Abort,
}

#[derive(Args, Clone, Copy)]
pub struct CrashOptions {
    /// Die 300 ms after this frame, counted from 0, has finished
    #[arg(long, global = true, value_name = "N")]
    die_at: Option<u32>,
    /// The signal to die of
    #[arg(long, global = true, value_name = "SIGNAL", default_value = "kill")]
    die_with: Signal,
}

impl CrashOptions {
    pub fn after_frame(self, index: u32) {
        if self.die_at != Some(index) {
            return;
        }
        std::thread::sleep(DELAY);
        match self.die_with {
            // SAFETY: raising a signal touches no memory.
            Signal::Kill => _ = unsafe { libc::raise(libc::SIGKILL) },
            // SAFETY: the write faults, and nothing runs after it. Rust's handler would swallow a raised SIGSEGV.
            Signal::Segv => _ = unsafe { libc::memset(black_box(std::ptr::null_mut()), 0, black_box(1)) },
            Signal::Abort => std::process::abort(),
        }
    }
}
