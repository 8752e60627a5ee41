//! Controls that several panels and pages use.

#![cfg(target_arch = "wasm32")]

pub mod basic;
pub mod compare_picker;
pub mod declared_table;
pub mod forms;
pub mod overlay_layer;
pub mod splitter;
pub mod virtual_rows;
