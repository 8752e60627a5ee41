//! The rows of `ergscope report`. Their field names are a contract; `docs/numbers.md` defines them.

use std::collections::BTreeMap;

use ergscope_model::{About, Basis, ErgKind, Notice, PassKind, ShaderId, Statistic};
use serde::{Deserialize, Serialize};

/// The basis of each derived field that has a value.
pub type Bases = BTreeMap<String, Basis>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Summary {
    pub frames: u32,
    /// How many of the capture's first frames are warm-up, which headlines and comparisons leave out.
    pub warm_up_frames: u32,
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
    /// Of the whole capture, if it is an experiment.
    pub experiment: Option<crate::experiment::Verdict>,
    /// Of the whole capture, if the device was lost or hung under `--crash-report`.
    pub crash: Option<crate::crash::Crash>,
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
    /// As the program counts it. It differs from `frame` after a trigger.
    pub program_frame: u64,
    pub start_ns: u64,
    pub duration_ns: u64,
    pub gpu_time_ns: Option<u64>,
    pub erg_time_ns: Option<u64>,
    pub unattributed_ns: Option<u64>,
    pub ergs: u32,
    pub untimed_ergs: u32,
    /// The calls that compiled shaders during the frame, which spoil its timing.
    pub compiles: u32,
    /// Whether snapshots slowed it. It is then left out of frame statistics.
    pub disturbed: bool,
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
    /// Those that were counted, of the stages that it has.
    pub statistics: BTreeMap<Statistic, u64>,
    /// Pixel invocations for each pixel of the render area.
    pub overdraw: Option<f64>,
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
