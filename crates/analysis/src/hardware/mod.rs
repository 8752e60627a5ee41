//! What the hardware's counters and stall samples say about a selection.

mod counters;
mod gather;
mod heat;
mod stalls;
mod windows;

pub use gather::{Gathered, by_shader, whole};
pub use windows::sampled;
