//! What the viewer asks of a running program, and hears of it.

use serde::{Deserialize, Serialize};

use crate::code::Form;
use crate::compare::Estimate;
use crate::driver::Resources;
use crate::experiment::Experiment;

/// How far back the graphs reach.
pub const HISTORY_MS: u64 = 30_000;
pub const MOST_FRAMES: u32 = 10_000;

/// The means over the frames of about a tenth of a second.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Point {
    /// When the last of them ended, from the program's start.
    pub at_ms: u64,
    pub frame_ns: Option<u64>,
    pub longest_frame_ns: Option<u64>,
    pub gpu_time_ns: Option<u64>,
    pub ergs: u64,
    pub primitives: Option<u64>,
    /// The costliest, by their paths, in the order in which they ran.
    pub passes: Vec<(String, Option<u64>)>,
    /// Those that were sampled meanwhile.
    pub counters: Vec<(String, f64)>,
}

/// A capture that the viewer can open.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Saved {
    pub id: String,
    pub file: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Edited {
    /// The original's.
    pub hash: String,
    pub name: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Status {
    pub program: String,
    pub devices: Vec<String>,
    pub has_ended: bool,
    /// On the clock of the points.
    pub now_ms: u64,
    /// Those after the time that was asked for.
    pub points: Vec<Point>,
    /// What is being recorded, and how far that has come.
    pub task: Option<String>,
    pub saved: Vec<Saved>,
    pub edited: Vec<Edited>,
    pub notices: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct StatusQuery {
    pub after_ms: Option<u64>,
}

/// A shader's text, in a form that compiles.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Draft {
    /// Of the shader as the program has it, or of any of its edits.
    pub hash: String,
    pub form: Form,
    pub text: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Request {
    Capture {
        frames: u32,
    },
    Experiment(Experiment),
    /// Ends either of those with the frames so far.
    Stop,
    Open {
        hash: String,
        form: Form,
    },
    Apply(Draft),
    /// Compares the frames before the last `Apply` with the next ones.
    Measure,
    Revert {
        hash: String,
    },
    Save(Draft),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Diagnostic {
    pub line: Option<u32>,
    pub message: String,
}

/// One shader in a short capture.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Reading {
    pub capture: String,
    pub frames: u32,
    /// The medians over those frames.
    pub erg_time: Option<Estimate>,
    pub gpu_time: Option<Estimate>,
    pub frame_time: Option<Estimate>,
    pub resources: Resources,
    /// Each reason's share, in percent.
    pub stalls: Vec<(String, f64)>,
}

/// Each request fills its own part.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Answer {
    pub saved: Option<Saved>,
    pub draft: Option<Draft>,
    /// With any, the shader runs on as it was.
    pub errors: Vec<Diagnostic>,
    /// Whether the program has been seen to run as asked.
    pub is_in_effect: bool,
    pub note: Option<String>,
    pub before: Option<Reading>,
    pub after: Option<Reading>,
}
