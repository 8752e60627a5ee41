//! The panels that show a capture, each in a folder with its logic and its view.

pub mod code;
pub mod crash;
pub mod details;
pub mod erg_bars;
pub mod experiment;
pub mod findings;
pub mod frame_strip;
pub mod metrics;
pub mod rays;
pub mod scene_tree;
pub mod selection_bar;
pub mod shaders;
pub mod stalls;
pub mod targets;
pub mod timeline;
