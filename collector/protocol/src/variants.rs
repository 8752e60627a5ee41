//! The code of a shader, and the key by which the probe and the recorder refer to it.

use std::sync::Arc;

use ergscope_model::Stage;

use crate::hash;

/// Names one entry point of some code, to the probe and the recorder alike.
pub fn digest(code: &[u8], stage: Stage, entry_point: &str) -> u64 {
    hash((code, stage, entry_point))
}

/// One stage's code, as the program gave it.
#[derive(Clone)]
pub struct ShaderSource {
    pub stage: Stage,
    pub entry_point: String,
    pub is_spirv: bool,
    pub code: Arc<[u8]>,
}
