//! What the recorder needs of the operating system: local sockets, child processes, signals and the terminal.
//!
//! It is behind the feature `host`, so that no probe links it. As in the rest of the crate, no signature names a type of
//! one system, so a port adds a module beside `linux` that defines the same names.

#[cfg(target_os = "linux")]
mod linux;

#[cfg(target_os = "linux")]
use linux as os;
pub use os::exit::{is_failure, shell_exit_code};
pub use os::processes::{adopt_orphans, kill, running_orphans, terminate};
pub use os::signals::{Signals, StopRequest, has_terminal};
pub use os::sockets::{Connection, Listener, SHORT_TEMP_FOLDER, spawn_connected};

/// Something that the operating system has told the recorder.
pub enum SignalEvent {
    /// A child process, or an adopted orphan, may have ended.
    ChildEnded,
    /// The user has sent the signal that stands for the key of `--on-key`.
    KeyPressed,
    /// The user or the system has asked the recorder to end, as by Ctrl-C.
    Stop(StopRequest),
}
