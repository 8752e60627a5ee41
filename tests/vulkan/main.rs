//! What real engines do to a Vulkan layer, and what a capture of it must hold.

#![cfg(test)]

#[path = "../common/mod.rs"]
mod common;

mod crashes;
mod drivers;
mod marks;
mod queues;
mod rays;
mod snapshots;
mod supply;
mod triggers;
mod unsupported;
