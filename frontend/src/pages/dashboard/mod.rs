//! The team server's dashboard: a project's times over commits, and the steps in them.

pub mod plot;
pub mod series;
pub mod steps;
pub mod view;

pub mod context;
pub mod lines;
