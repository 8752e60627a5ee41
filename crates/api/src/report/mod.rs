//! The tables that every capture has. Their field names are a contract, which `docs/numbers.md` describes.

mod ergs;
mod frames;
mod passes;
mod summary;

pub use ergs::{ERGS, ErgRow};
pub use frames::{FRAMES, FrameRow};
pub use passes::{PASSES, PassRow};
pub use summary::{FrameTimes, SUMMARY, Summary};
