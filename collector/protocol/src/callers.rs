//! The stacks from which a program calls the GPU. They repeat, so a probe sends each node of their tree once.

use std::num::NonZeroU32;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Names the folder into which `torch.compile` logs its graphs, with the lines that they come from.
pub const COMPILER_LOG_VARIABLE: &str = "TORCH_TRACE";

/// A node of a process's call tree. Nodes are numbered from 1, in the order in which they are sent.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CallerId(pub NonZeroU32);

/// One level of a stack.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Level {
    /// `file` is the path that Python has, which the recorder shortens.
    Python {
        function: String,
        file: String,
        line: Option<u32>,
    },
    /// The path of an `nn.Module` in its model, or a scope of JAX.
    Module(String),
    Operator(String),
    /// An [`ergscope_model::callers::Shapes`] as text.
    Shapes(String),
    /// A call in compiled code, by the address that the file's symbols give it. The recorder finds its name.
    Native {
        file: PathBuf,
        address: u64,
    },
}

/// What a process knows about the job that it is part of.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Job {
    /// The folders from which the user's source files are named, the best first.
    pub folders: Vec<String>,
    pub rank: Option<u32>,
    /// The value of [`COMPILER_LOG_VARIABLE`].
    pub compiler_logs: Option<PathBuf>,
}
