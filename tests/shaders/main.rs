//! Shaders from real compilers and programs: their identity, their cost, their share of an erg, and their code.

#![cfg(test)]

mod code;
#[path = "../common/mod.rs"]
mod common;
mod compilers;
mod cost;
mod identity;
mod live_state;
mod loaded;
mod replacing;
mod table;
