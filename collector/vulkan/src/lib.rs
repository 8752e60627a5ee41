//! The Vulkan layer.
//!
//! `hooks` pass each call on and note it. While a command buffer is recorded, the `tracker` decides where
//! timestamps go. At each submit, `submit` puts the layer's own command buffers (`kit`) around the program's.
//! Once the GPU is done, `readback` and `resolve` turn the stamps into records.
//!
//! Every hook trusts its arguments as a driver does: they are valid by the rules of Vulkan.

#![allow(unsafe_code)]

mod addresses;
mod args;
mod bindings;
mod chain;
mod command_buffer;
mod commands;
mod crash;
mod device;
mod enabling;
mod entry;
mod executables;
mod ffi;
mod hooks;
mod instance;
mod kit;
mod memory;
mod offers;
mod on_host;
mod passive;
mod pipeline_cache;
mod plan;
mod policy;
mod programs;
mod readback;
mod recorded;
mod recording;
mod replace;
mod resets;
mod resolve;
mod slots;
mod snapshots;
mod split;
mod statistics;
mod steer;
mod structures;
mod submit;
mod submit_info;
mod tracker;

type Map<K, V> = dashmap::DashMap<K, V, rustc_hash::FxBuildHasher>;
