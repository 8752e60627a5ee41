//! `record --live` and `--experiment`, on lavapipe with validation and on llvmpipe.

#![cfg(test)]

#[path = "../common/mod.rs"]
mod common;

mod control;
mod editing;
mod experiments;
mod harm;
mod pixels;
mod running;
