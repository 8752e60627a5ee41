//! Lines up the same total, pass or shader across several profiles, as the rows of a table.

mod passes;
mod row;
mod shaders;

pub use passes::passes;
pub use row::{Cell, Row, frame_time, gpu_time};
pub use shaders::shaders;
