//! The OpenGL probe, which is preloaded.
//!
//! `symbols` puts the `hooks` between the program and the driver, however the program finds its functions. `window`
//! follows GLX and EGL, and so knows each thread's `context`. A context's `timeline` notes ergs and passes, and its
//! `meter` takes their stamps. Once the GPU is done, `readback` and `resolve` turn those into records.
//! `pacer`, `idle` and `stopwatch` keep the time in which the GPU waits for the program out of them.
//!
//! The probe never calls `glGetError`, so it must make no call that could fail where the program's own would not.
//! Every hook trusts its pointers as a driver does.

#![allow(unsafe_code)]

mod action;
mod bindings;
mod context;
mod device;
mod framebuffers;
mod gl;
mod group;
mod hooks;
mod idle;
mod lists;
mod meter;
mod pacer;
mod queries;
mod readback;
mod replace;
mod resolve;
mod shaders;
mod snapshots;
mod steer;
mod stopwatch;
mod symbols;
mod timeline;
mod window;

/// By this name the Vulkan layer knows that OpenGL is recorded here.
#[unsafe(no_mangle)]
#[allow(non_upper_case_globals)]
static ergscope_opengl: u8 = 1;
