//! What a probe asks the recorder about replaced shaders, and the answer.

use std::sync::Arc;

use ergscope_model::Stage;
use ergscope_model::experiment::Change;
use serde::{Deserialize, Serialize};

/// Its answer is an `Option<Edit>`.
#[derive(Debug, Serialize, Deserialize)]
pub enum ShaderRequest {
    Spirv(Vec<u8>),
    Glsl {
        stage: Stage,
        text: String,
    },
    /// The code of an experiment. There is none where it has nothing to take out.
    Minimal {
        change: Change,
        is_spirv: bool,
        entry_point: String,
        code: Arc<[u8]>,
    },
    /// What became of an edit. The error is the driver's.
    Outcome {
        number: usize,
        outcome: Result<(), String>,
    },
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Edit {
    pub number: usize,
    /// In the language of the original.
    pub code: Arc<[u8]>,
}
