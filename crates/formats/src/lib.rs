//! Turns other tools' files into captures, and captures into files that other tools read.

mod error;
pub mod export;
pub mod import;

pub use ergscope_capture::is_capture;
pub use error::{Error, Result};
pub use import::input::Progress;
pub use import::{Options, belong_together, dry_run, import};
