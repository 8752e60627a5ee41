//! What the charts that are drawn on a canvas share.

pub mod canvas;
pub mod raster;
pub mod surface;
