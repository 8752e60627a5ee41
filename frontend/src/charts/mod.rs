//! What the charts that are drawn on a canvas share.

pub mod canvas;
pub mod id_bars;
pub mod keys;
pub mod raster;
pub mod surface;
pub mod theme;

/// The opacity of an erg that is not selected.
pub const DIMMED_ALPHA: f64 = 0.25;
/// The height of the mark under an erg that is selected.
pub const MARK_PX: f64 = 3.0;
