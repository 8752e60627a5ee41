//! The cost model: what an invocation of a shader takes, in cycles of one 32-bit float lane.
//!
//! The rates are those of an NVIDIA SM with 128 such lanes. `docs/shaders.md` gives the rules and their accuracy.

mod cycles;
mod price;
pub mod sass;
pub mod spirv;
mod spirv_prices;

pub use price::{Cost, Price};
