//! Cuts the work of every API into frames, and collects whole frames for the filters that choose among them.

mod buffer;
mod cutter;
mod kept_times;
mod rounds;

pub use buffer::{Frame, FrameBuffer, QueueLabel};
pub use cutter::{Consumer, FrameCutter};
pub use kept_times::KeptTimes;
pub use rounds::MAX_JOINED_SUBMITS;
