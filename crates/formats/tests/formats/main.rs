//! Small files of each format, written for these tests, and the outside samples where they are at hand.

#![cfg(test)]

mod common;
mod traces;

mod chrome;
mod export;
mod input;
mod jax;
mod mangohud;
mod nsight_compute;
mod nsight_graphics;
mod nsight_systems;
mod perfetto;
mod presentmon;
mod pytorch;
mod renderdoc;
mod steps;
mod unreal;
