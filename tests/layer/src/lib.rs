//! A Vulkan layer that makes lavapipe look like other hardware. It shares no code with the profiler's layer,
//! so that one mistake cannot be in both.
//!
//! Every hook trusts its arguments as a driver does: they are valid by the rules of Vulkan.

#![allow(unsafe_code)]

mod adapter;
mod clock;
mod commands;
mod copies;
mod creation;
mod faults;
mod newer;
mod pipelines;
mod queues;
mod settings;
mod stamps;

/// # Safety
/// `items` points to `count` values that outlive `'a`, unless `count` is 0.
unsafe fn slice<'a, T>(items: *const T, count: u32) -> &'a [T] {
    // SAFETY: by the contract above.
    if count == 0 { &[] } else { unsafe { std::slice::from_raw_parts(items, count as usize) } }
}
