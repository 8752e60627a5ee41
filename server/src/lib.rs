//! Ergscope's HTTP server: the viewer's files, and the questions that it asks about a capture.

mod assets;
mod failure;
pub mod local;
mod questions;
mod security;

pub use assets::{Asset, Assets};
