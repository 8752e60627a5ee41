//! Every call that the probes, the sampler and the recorder make to the operating system.
//!
//! The list below is the whole interface. No signature in it names a type of one system, so a port adds a module
//! beside `linux` that defines the same names.

#![allow(unsafe_code)]

mod clock_pair;
#[cfg(feature = "host")]
pub mod host;
#[cfg(target_os = "linux")]
mod linux;

pub use clock_pair::{ClockPair, unix_ns};
#[cfg(target_os = "linux")]
use linux as os;
pub use os::clock::{ThreadCpuClock, now_ns};
pub use os::libraries::{find_loaded_library, is_library_symbol_loaded, kernel_driver_version};
pub use os::memory::read_memory;
pub use os::process::{at_exit, in_forked_child, is_under_wine, program_name};
pub use os::signals::before_termination;
pub use os::socket::Socket;
pub use os::threads::{
    at_thread_exit, is_main_thread, only_probe_threads_remain, spawn_without_signals, thread_id, thread_name,
    thread_name_of,
};
