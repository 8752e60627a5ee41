//! The viewer. `ui` needs a browser; the other modules are plain logic, and are tested natively.

pub mod changes;
pub mod columns;
pub mod highlight;
pub mod inside;
pub mod lens;
pub mod listing;
pub mod moving;
pub mod pages;
pub mod palette;
pub mod projection;
pub mod raster;
pub mod selecting;
pub mod side_by_side;
pub mod stack;
pub mod state;
pub mod tiles;
#[cfg(target_arch = "wasm32")]
mod ui;
pub mod viewport;
