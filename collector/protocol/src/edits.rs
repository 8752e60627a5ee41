//! What a probe asks the recorder about replaced shaders, and the answer.

use std::sync::Arc;

use ergscope_model::Stage;
use ergscope_model::experiment::Change;
use serde::{Deserialize, Serialize};

/// A request on the shader socket. The answer is an `Option<Edit>`, in which `None` keeps the original code.
#[derive(Debug, Serialize, Deserialize)]
pub enum ShaderRequest {
    /// Asks whether the user has replaced this SPIR-V module.
    Spirv(Vec<u8>),
    /// Asks whether the user has replaced this GLSL shader.
    Glsl { stage: Stage, text: String },
    /// Asks for a shader's code with an experiment's change. There is none if the change has nothing to take out.
    Minimal { change: Change, is_spirv: bool, entry_point: String, code: Arc<[u8]> },
    /// Reports whether the driver took an edit. The error is the driver's log.
    Outcome {
        /// The `number` of the [`Edit`].
        number: usize,
        outcome: Result<(), String>,
    },
}

/// Code that is to run in place of a shader's own.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Edit {
    pub number: usize,
    /// The new code, in the language of the original.
    pub code: Arc<[u8]>,
}
