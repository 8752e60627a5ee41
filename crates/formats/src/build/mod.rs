//! Makes a capture's tables of what a format has read.
//!
//! `Output` takes rows in their final order. `Outline` lays out work that has no start times, and `Timeline` sorts
//! and nests work that comes in any order.

mod calls;
pub mod frames;
mod nest;
mod outline;
mod output;
pub mod sensors;
mod shaders;
mod timeline;

pub use calls::kind_of_call;
use ergscope_capture::schema::MAX_NAME_BYTES;
pub use outline::Outline;
pub use output::{Erg, Output};
pub use timeline::{Holds, Role, Slice, Timeline};

/// The index takes no more.
pub const DEEPEST_PASS: usize = 1000;
pub const MOST_COUNTERS: usize = 1000;
pub const MOST_TRACKS: usize = 100_000;
/// In nanoseconds.
pub const MS: f64 = 1e6;
/// A hundred days.
pub const LONGEST_NS: u64 = 100 * 86_400 * 1_000_000_000;

/// `None` for a time that is negative or too long to be true.
pub fn to_ns(value: f64, unit_ns: f64) -> Option<u64> {
    Some((value * unit_ns).round()).filter(|ns| (0.0..LONGEST_NS as f64).contains(ns)).map(|ns| ns as u64)
}

#[inline]
fn short(name: &str) -> &str {
    if name.len() <= MAX_NAME_BYTES {
        return name;
    }
    let end = (0..=MAX_NAME_BYTES).rfind(|&end| name.is_char_boundary(end));
    &name[..end.unwrap_or(0)]
}
