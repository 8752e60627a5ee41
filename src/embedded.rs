//! The viewer and the probes, as `build.rs` built them.

use ergscope_server::http::{Asset, Assets};

const FILES: (&[Asset], &str) = include!(concat!(env!("OUT_DIR"), "/assets.rs"));

pub const ASSETS: Assets =
    Assets { page: include_str!("../static/index.html"), files: FILES.0, version: FILES.1 };

#[cfg(target_os = "linux")]
pub const PROBES: ergscope_recorder::Probes = ergscope_recorder::Probes {
    vulkan: include_bytes!(concat!(env!("OUT_DIR"), "/libergscope_vulkan.so")),
    opengl: include_bytes!(concat!(env!("OUT_DIR"), "/libergscope_opengl.so")),
    cuda: include_bytes!(concat!(env!("OUT_DIR"), "/libergscope_cuda.so")),
};
