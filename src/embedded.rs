//! The viewer and the probes, as `build.rs` built them.

use ergscope_server::http::{Asset, Assets};

#[cfg(debug_assertions)]
mod static_files;

// This defines `FILES`, and `VERSION`, which is their hash.
include!(concat!(env!("OUT_DIR"), "/assets.rs"));

pub const ASSETS: Assets =
    Assets { page: include_str!("../static/index.html"), files: FILES, version: VERSION, read_source };

/// A debug build serves `static/` from its checkout. Away from that, it serves the copies from when `build.rs` last ran.
#[cfg(debug_assertions)]
fn read_source(name: &str) -> Option<Vec<u8>> {
    let name = static_files::names().find(|&served| served == name)?;
    static_files::read(name).ok()
}

#[cfg(not(debug_assertions))]
fn read_source(_: &str) -> Option<Vec<u8>> {
    None
}

#[cfg(target_os = "linux")]
pub const PROBES: ergscope_recorder::Probes = ergscope_recorder::Probes {
    vulkan: include_bytes!(concat!(env!("OUT_DIR"), "/libergscope_vulkan.so")),
    opengl: include_bytes!(concat!(env!("OUT_DIR"), "/libergscope_opengl.so")),
    cuda: include_bytes!(concat!(env!("OUT_DIR"), "/libergscope_cuda.so")),
};
