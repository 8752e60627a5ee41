//! The hooks of GLX and EGL, which find functions by name, make contexts current, and end frames.

mod contexts;
pub mod egl;
pub mod frames;
pub mod glx;
mod system;
