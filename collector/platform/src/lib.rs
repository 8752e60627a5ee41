//! Every call that the probes, the sampler and the recorder make to the operating system.
//!
//! The list below is the whole interface. No signature in it names a type of one system, so a port adds a module
//! beside `linux` that defines the same names.

#![allow(unsafe_code)]

#[cfg(target_os = "linux")]
mod linux;

#[cfg(target_os = "linux")]
use linux as os;
pub use os::clock::now_ns;
pub use os::memory::read_memory;
pub use os::process::{at_exit, is_library_symbol_loaded, is_under_wine, program_name};
pub use os::socket::Socket;
pub use os::threads::{only_probe_threads_remain, spawn_without_signals, thread_id, thread_name};
