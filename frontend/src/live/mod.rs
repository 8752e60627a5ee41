//! Control of a running program, which every page offers while `record --live` serves it.

#![cfg(target_arch = "wasm32")]

pub mod connection;
pub mod edit_comparison;
pub mod editor;
pub mod experiment_form;
pub mod text_area;

pub mod activity;
