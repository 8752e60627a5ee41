//! The Shaders panel: the table of shaders, flat or under their programs.

pub mod columns;
pub mod toolbar;
pub mod view;

pub mod table;
