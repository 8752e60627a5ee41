//! What the viewer shows of shaders that stand side by side.

use std::collections::BTreeMap;

use ergscope_model::driver::DriverStatistic;
use ergscope_model::{ShaderId, word_enum};
use serde::{Deserialize, Serialize};

use super::rows::ShaderRow;
use crate::List;
use crate::stalls::Share;

word_enum! {
    /// The part of the GPU that an instruction keeps busy.
    Unit, "a kind of instruction" {
        Float = "float",
        Integer = "integer",
        Special = "special",
        Texture = "texture",
        Memory = "memory",
        Attribute = "attribute",
        Flow = "flow",
        Free = "free",
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct FactsQuery {
    pub shaders: List<ShaderId>,
}

/// One shader of the side-by-side pane.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ShaderFacts {
    pub row: ShaderRow,
    /// The instruction mix. It is empty for a shader without an analysis.
    pub mix: BTreeMap<Unit, UnitCost>,
    /// The number of instructions with each opcode, counted as `instructions` is.
    pub opcodes: BTreeMap<String, u64>,
    /// The driver's statistics from the program in which the shader needs the most registers.
    pub driver_statistics: Vec<DriverStatistic>,
    pub stall_samples: u64,
    pub stalls: Vec<Share>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct UnitCost {
    pub instructions: u64,
    pub cycles: f64,
}
