//! How many cycles each kind of operation takes, where a 32-bit float operation takes one.

pub const INTEGER: f64 = 2.0;
/// A reciprocal, a root, a sine, a logarithm or a conversion.
pub const SPECIAL: f64 = 8.0;
pub const HALF: f64 = 0.5;
pub const DOUBLE: f64 = 8.0;
/// One filtered read of a texture.
pub const SAMPLE: f64 = 32.0;
/// Each 32-bit word that is loaded or stored.
pub const WORD: f64 = 4.0;
pub const ATOMIC: f64 = 32.0;
pub const BRANCH: f64 = 2.0;
pub const BARRIER: f64 = 16.0;
pub const TENSOR: f64 = 32.0;
/// A division of integers by a value that is not constant.
pub const DIVISION: f64 = 10.0 * INTEGER;
/// A ray's traversal, which runs on units of its own.
pub const RAY: f64 = 8.0 * SAMPLE;

/// How long a read from a buffer or a texture takes to arrive.
pub const FAR_LATENCY: f64 = 300.0;
/// How long a read from memory on the chip takes to arrive.
pub const NEAR_LATENCY: f64 = 30.0;
