//! What the probe does beyond timing.

pub mod sharing;
pub mod stalls;
