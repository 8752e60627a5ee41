//! The rows of `ergscope report`. Their field names are a contract; `docs/numbers.md` defines them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{About, Basis, ErgKind, Notice, PassKind, ShaderId, Stage};

/// The basis of each derived field that has a value.
pub type Bases = BTreeMap<String, Basis>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Summary {
    pub frames: u32,
    pub ergs: u32,
    pub untimed_ergs: u32,
    pub shaders: u32,
    pub duration_sum_ns: Option<u64>,
    pub gpu_time_ns: Option<u64>,
    pub unattributed_ns: Option<u64>,
    pub busy_ns: Option<u64>,
    pub frame_ms: FrameTimes,
    #[serde(flatten)]
    pub about: About,
    pub notices: Vec<Notice>,
    pub basis: Bases,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct FrameTimes {
    pub mean: Option<f64>,
    pub median: Option<f64>,
    pub p99: Option<f64>,
    pub max: Option<f64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct FrameRow {
    pub frame: u32,
    pub start_ns: u64,
    pub duration_ns: u64,
    pub gpu_time_ns: Option<u64>,
    pub erg_time_ns: Option<u64>,
    pub unattributed_ns: Option<u64>,
    pub ergs: u32,
    pub untimed_ergs: u32,
    pub basis: Bases,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ErgRow {
    pub id: u32,
    pub frame: Option<u32>,
    pub kind: ErgKind,
    pub name: String,
    pub pass: Option<String>,
    pub start_ns: Option<u64>,
    pub duration_ns: Option<u64>,
    pub gpu_time_ns: Option<u64>,
    pub shaders: Vec<ShaderId>,
    pub program: Option<String>,
    pub queue: String,
    /// `None` in a capture without counters.
    pub counters: Option<crate::counters::Sampled>,
    pub args: Option<serde_json::Value>,
    pub basis: Bases,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct PassRow {
    pub path: String,
    pub name: String,
    pub kind: PassKind,
    pub depth: u32,
    pub runs: u32,
    pub untimed_runs: u32,
    pub ergs: u32,
    pub untimed_ergs: u32,
    pub gpu_time_ns: Option<u64>,
    pub erg_time_ns: Option<u64>,
    pub unattributed_ns: Option<u64>,
    pub basis: Bases,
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
    pub ergs: u32,
    pub untimed_ergs: u32,
    pub erg_time_ns: Option<u64>,
    pub percent_erg_time: Option<f64>,
    pub gpu_time_ns: Option<u64>,
    pub percent_gpu: Option<f64>,
    pub cycles: Option<f64>,
    pub avg_cycles: Option<f64>,
    pub alu_tex_instructions: Option<f64>,
    pub alu_tex_cycles: Option<f64>,
    pub registers: Option<u32>,
    pub local_memory_bytes: Option<u64>,
    pub basis: Bases,
}
