//! The path of an erg's times.
//!
//! A context's `timeline` notes the ergs and passes of a batch, and its `timer` takes their timestamps ("stamps") with
//! `queries`. Once the GPU is done, `readback` reads those, and `resolve` turns the batch into records. `pacer`,
//! `cpu_log` and `stopwatch` keep the time in which the GPU waits for the program out of the results.

mod cpu_log;
mod pacer;
pub mod queries;
pub mod readback;
mod resolve;
mod stopwatch;
pub mod timeline;
pub mod timer;
