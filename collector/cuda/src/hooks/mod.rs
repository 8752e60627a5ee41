//! The places where the program's threads enter the probe.

mod arguments;
pub mod driver;
pub mod exit;
pub mod nvtx;
