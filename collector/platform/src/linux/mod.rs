//! The interface of this crate, for Linux.

pub mod clock;
pub mod memory;
pub mod process;
pub mod socket;
pub mod threads;
