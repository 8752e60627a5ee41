//! The Vulkan layer. Each folder uses only those above it in this list:
//!
//! - `api` reads Vulkan's structures, and lists its commands.
//! - `state` holds what the layer knows of the program's instances, devices and objects.
//! - `timing` writes timestamps around ergs, and turns them into records once the GPU has run them.
//! - `features` holds what a flag switches on, behind the interface in `timing::callbacks`.
//! - `hooks` holds the functions that the program calls. Each passes its call on, and reports it to the others.
//!
//! Every hook trusts its arguments as a driver does: they are valid by the rules of Vulkan.

#![allow(unsafe_code)]

mod api;
mod features;
mod hooks;
mod state;
mod timing;

/// A hash map that the program's threads can share without one lock for all of it.
type Map<K, V> = dashmap::DashMap<K, V, rustc_hash::FxBuildHasher>;
