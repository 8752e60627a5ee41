//! A shader's code in each of its forms, and the difference between two.

use ergscope_model::{ProgramId, ShaderId, word_enum};
use serde::{Deserialize, Serialize};

word_enum! {
    Form, "a form of code" {
        Source = "source",
        Glsl = "glsl",
        Hlsl = "hlsl",
        /// SPIR-V, or SASS for a kernel.
        Assembly = "assembly",
        Driver = "driver",
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct CodeQuery {
    /// The form to show. Without it, the source where there is one, and else the assembly.
    pub form: Option<Form>,
    /// The program whose specialisation and driver code to take. Without it, the first that ran the shader.
    pub program: Option<ProgramId>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ShaderCode {
    pub id: ShaderId,
    pub name: String,
    pub entry_point: String,
    pub hash: Option<String>,
    pub form: Form,
    /// Why there is no text.
    pub problem: Option<String>,
    #[serde(flatten)]
    pub code: Text,
}

/// A shader's text in one form. Its lines count from 1, through all of its files.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Text {
    pub text: String,
    /// What a reader should know of the text or its costs.
    pub notes: Vec<String>,
    /// How many lines come before each source file. Any but the first has a heading of two lines among them.
    pub file_starts: Vec<u32>,
    /// For each line of the assembly, the line here that it belongs to, or 0. Empty where that is not known.
    pub from_assembly: Vec<u32>,
    /// The lines that cost anything, in order, with their estimated cycles in one invocation.
    pub cycles: Vec<(u32, f32)>,
    /// The lines with cycles that lie in a loop whose count is not known, in order.
    pub unreliable_lines: Vec<u32>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct DiffQuery {
    /// The ids of the two captures, which may be the same.
    pub base: String,
    pub new: String,
    pub base_shader: ShaderId,
    pub new_shader: ShaderId,
    /// The form to compare. Without it, the source where both have one and it differs, else the assembly.
    pub form: Option<Form>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct CodeDiff {
    pub form: Form,
    pub problem: Option<String>,
    /// The changed lines, with a few around them. Empty for equal code.
    pub lines: Vec<DiffLine>,
}

/// A line of both sides, or of one. With neither number, it stands for equal lines that are left out.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct DiffLine {
    pub base: Option<u32>,
    pub new: Option<u32>,
    pub text: String,
}
