//! Lines up the same total, pass, shader or caller across several profiles, as the rows of a table.

mod callers;
mod passes;
mod row;
mod shaders;

pub use callers::{CallersOf, callers};
pub use passes::passes;
pub use row::{Cell, Row, frame_time, gpu_time};
pub use shaders::shaders;
