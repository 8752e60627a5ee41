//! The words that differ between graphics and compute: a CUDA program has steps and kernels, not frames and shaders.

use ergscope_api::{Overview, names};

#[derive(Clone, Copy)]
pub struct Words {
    /// A frame, in the middle of a sentence.
    pub frame: &'static str,
    /// A frame, at the start of a label.
    pub frame_title: &'static str,
    pub frames_title: &'static str,
    pub shader: &'static str,
    pub shader_title: &'static str,
    pub shaders_title: &'static str,
}

const GRAPHICS: Words = Words {
    frame: "frame",
    frame_title: "Frame",
    frames_title: "Frames",
    shader: "shader",
    shader_title: "Shader",
    shaders_title: "Shaders",
};

const COMPUTE: Words = Words {
    frame: "step",
    frame_title: "Step",
    frames_title: "Steps",
    shader: "kernel",
    shader_title: "Kernel",
    shaders_title: "Kernels",
};

impl Words {
    pub fn of(overview: &Overview) -> Self {
        Self::new(overview.is_compute)
    }

    pub fn new(is_compute: bool) -> Self {
        if is_compute { COMPUTE } else { GRAPHICS }
    }
}

/// Shortens the kernel's name in a label such as `CS:3 void at::native::fill<float>(int)`, and keeps its id.
pub fn short_kernel_label(label: &str) -> String {
    match label.split_once(' ') {
        Some((id, name)) => format!("{id} {}", names::kernel(name)),
        None => label.to_owned(),
    }
}
