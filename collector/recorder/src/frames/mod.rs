//! Cuts the work of every API into frames, and collects whole frames for the filters that choose among them.

mod buffer;
mod cutter;
mod kept_times;
mod named_work;

pub use buffer::{Frame, FrameBuffer, QueueLabel};
pub use cutter::{Consumer, FrameCutter};
pub use kept_times::KeptTimes;
pub use named_work::UNNAMED_PASS_PREFIX;
