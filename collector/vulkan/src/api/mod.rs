//! Helpers for Vulkan's C interface. They hold no state of the layer.

pub mod bindings;
pub mod chain;
pub mod commands;
pub mod ffi;
