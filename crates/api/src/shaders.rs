//! The shader table: its rows, its columns, and what can be asked of it. `docs/shaders.md` defines them.

use std::collections::BTreeMap;

use ergscope_model::driver::{DriverStatistic, Resources};
use ergscope_model::{ProgramId, ShaderId, Stage, word_enum};
use serde::{Deserialize, Serialize};

use crate::report::Bases;
use crate::stalls::Share;
use crate::{Colour, List};

word_enum! {
    /// What an instruction keeps busy.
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

word_enum! {
    Status, "a shader's status" {
        Source = "source",
        Binary = "binary",
        Analysing = "analysing",
        Unreadable = "unreadable",
        NoCode = "no_code",
    }
}

word_enum! {
    DebugInfo, "a kind of debug info" {
        Source = "source",
        Lines = "lines",
        Names = "names",
    }
}

/// What the cost model says of one invocation.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Estimates {
    pub instructions: Option<u64>,
    pub cycles: Option<f64>,
    pub avg_cycles: Option<f64>,
    pub alu_tex_instructions: Option<f64>,
    pub alu_tex_cycles: Option<f64>,
}

/// The numbers of a shader or a program, within a selection.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Figures {
    pub ergs: u32,
    pub untimed_ergs: u32,
    /// Timed ergs whose time could not be split, and is not in `gpu_time_ns`.
    pub unsplit_ergs: u32,
    pub erg_time_ns: Option<u64>,
    pub percent_erg_time: Option<f64>,
    pub gpu_time_ns: Option<u64>,
    pub percent_gpu: Option<f64>,
    /// Whether the split rests on a loop whose count is not known.
    pub gpu_time_unreliable: bool,
    pub invocations: Option<u64>,
    #[serde(flatten)]
    pub estimates: Estimates,
    #[serde(flatten)]
    pub resources: Resources,
    /// Whether no erg of the whole capture uses it.
    pub never_bound: bool,
    pub has_driver_statistics: bool,
    pub has_driver_code: bool,
    pub basis: Bases,
    /// The reason for each field that is null.
    pub why_unknown: BTreeMap<String, String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ShaderRow {
    pub id: ShaderId,
    pub stage: Stage,
    pub name: String,
    /// For a kernel, its mangled name.
    pub entry_point: String,
    pub hash: Option<String>,
    pub status: Status,
    pub debug_info: Vec<DebugInfo>,
    /// What would make the compiler add the debug info that is missing.
    pub debug_flag: Option<String>,
    #[serde(flatten)]
    pub figures: Figures,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ProgramRow {
    pub id: ProgramId,
    pub name: String,
    pub shaders: Vec<ShaderId>,
    #[serde(flatten)]
    pub figures: Figures,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ShaderLine {
    #[serde(flatten)]
    pub row: ShaderRow,
    pub colour: Colour,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum TableLine {
    /// Under a program, the figures are those within it.
    Shader {
        row: ShaderRow,
        colour: Colour,
        program: Option<ProgramId>,
    },
    Program {
        row: ProgramRow,
        colour: Colour,
        is_open: bool,
    },
}

impl TableLine {
    pub fn figures(&self) -> &Figures {
        match self {
            Self::Shader { row, .. } => &row.figures,
            Self::Program { row, .. } => &row.figures,
        }
    }

    pub fn shader(&self) -> Option<&ShaderRow> {
        if let Self::Shader { row, .. } = self { Some(row) } else { None }
    }
}

word_enum! {
    #[derive(Default)]
    Column, "a shader column" {
        Id = "id",
        Name = "name",
        Time = "time",
        Percent = "percent",
        Ergs = "ergs",
        AvgCycles = "avg_cycles",
        Cycles = "cycles",
        AluTexInstructions = "alu_tex_instructions",
        AluTexCycles = "alu_tex_cycles",
        Registers = "registers",
        LocalMemory = "local_memory",
        Occupancy = "occupancy",
        Status = "status",
        DebugInfo = "debug_info",
        /// Pixel and compute shaders first, each group by time.
        #[default]
        Stage = "stage",
        ErgTime = "erg_time",
        Invocations = "invocations",
        Instructions = "instructions",
        Hash = "hash",
    }
}

impl Column {
    /// Its field in JSON, and its value, if it holds numbers.
    pub fn number(self, figures: &Figures) -> Option<(&'static str, Option<f64>)> {
        let Figures { estimates, resources, .. } = figures;
        let wide = |it: Option<u64>| it.map(|it| it as f64);
        Some(match self {
            Self::Id | Self::Name | Self::Stage | Self::Status | Self::DebugInfo | Self::Hash => return None,
            Self::Time => ("gpu_time_ns", wide(figures.gpu_time_ns)),
            Self::Percent => ("percent_gpu", figures.percent_gpu),
            Self::Ergs => ("ergs", Some(figures.ergs.into())),
            Self::AvgCycles => ("avg_cycles", estimates.avg_cycles),
            Self::Cycles => ("cycles", estimates.cycles),
            Self::AluTexInstructions => ("alu_tex_instructions", estimates.alu_tex_instructions),
            Self::AluTexCycles => ("alu_tex_cycles", estimates.alu_tex_cycles),
            Self::Registers => ("registers", resources.registers.map(f64::from)),
            Self::LocalMemory => ("local_memory_bytes", wide(resources.local_memory_bytes)),
            Self::Occupancy => ("occupancy_percent", resources.occupancy_percent.map(f64::from)),
            Self::ErgTime => ("erg_time_ns", wide(figures.erg_time_ns)),
            Self::Invocations => ("invocations", wide(figures.invocations)),
            Self::Instructions => ("instructions", wide(estimates.instructions)),
        })
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct TableQuery {
    /// Each column has a natural order: largest first, names from A. Unknown numbers always come last.
    pub sort: Column,
    pub reverse: bool,
    /// Words that must all be in a row's id, name, entry point, hash, stage or status.
    pub q: String,
    /// Lists also what the selected ergs do not use.
    pub unused: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Grouping {
    pub by_program: bool,
    /// The programs that are unfolded, or while there is a filter, those that are folded.
    pub toggled: List<u32>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct FactsQuery {
    pub shaders: List<ShaderId>,
}

/// One column of the side-by-side pane.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ShaderFacts {
    pub row: ShaderRow,
    /// Empty without an analysis.
    pub mix: BTreeMap<Unit, UnitCost>,
    /// As `instructions` counts them.
    pub opcodes: BTreeMap<String, u64>,
    /// Of the program in which it needs the most registers.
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
