//! Ergscope's two HTTP servers: `local` for `ergscope view`, and `team` for `ergscope serve`.
//!
//! Both serve the same page, and answer the same `questions` about a capture.

mod assets;
mod comparisons;
mod decompiler;
mod drops;
mod failure;
mod inside;
pub mod live;
pub mod local;
mod opening;
mod owner;
#[cfg(target_os = "linux")]
mod peer;
mod questions;
mod routes;
mod security;
mod shaders;
pub mod team;
mod turns;
mod wire;

pub use assets::{Asset, Assets};
pub use decompiler::Decompiler;
pub use failure::Failure;
pub use opening::Opening;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
