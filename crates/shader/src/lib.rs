//! Shader code: reading SPIR-V, GLSL and SASS, naming and pricing it, and running the user's compilers.

mod analysed;
mod code;
pub mod cost;
pub mod cubin;
pub mod glslang;
mod source_dir;
pub mod spirv;
pub mod tool;

pub use analysed::{Analysed, Weight};
pub use code::{Code, NOT_COMPILED, Origin, Shown};
pub use source_dir::SourceDir;
