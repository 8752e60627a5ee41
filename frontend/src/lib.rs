//! The viewer, which runs in the browser.
//!
//! `app` chooses one of the `pages`. The page of a capture lays out `panels`, which all read and change one `state`.
//! `browser`, `widgets` and `charts` hold what they share, and `live` and `team` what several pages offer.
//!
//! A module that needs a browser begins with `#![cfg(target_arch = "wasm32")]`. The others are plain logic, whose tests
//! run natively and so do not wait for Leptos to build.

// A native build has the logic without the views that call it. The WebAssembly build still finds dead code.
#![cfg_attr(not(target_arch = "wasm32"), allow(dead_code))]

mod app;
mod browser;
mod charts;
mod geometry;
mod live;
mod pages;
mod panels;

mod state;
mod team;
mod widgets;
