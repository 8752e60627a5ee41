//! The local viewer's list of captures, and opening files that are dropped on it.

pub mod file_drop;
pub mod view;
