//! The Stalls panel: why the selection's warps wait.

pub mod chart;
pub mod stacked_bar;
pub mod view;
