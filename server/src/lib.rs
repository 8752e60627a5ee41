//! The HTTP routes that query captures, and the local server of `ergscope view`.
//!
//! The team server in `ergscope_team` serves the same page and the same [`queries`].

pub mod http;
pub mod local;
pub mod queries;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
