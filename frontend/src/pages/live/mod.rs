//! The page of a running program: moving graphs, and controls to capture and to experiment.

pub mod graph_layout;
pub mod graphs;
pub mod view;
