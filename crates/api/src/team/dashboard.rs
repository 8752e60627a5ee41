//! Series of captures over commits, and the steps in them.

use serde::{Deserialize, Serialize};

use crate::compare::{Estimate, Measure};

/// How many captures on each side of a step its comparison takes.
pub const MAX_RUNS_BESIDE_A_STEP: usize = 5;

/// Captures that can be set beside each other.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct SeriesKey {
    pub branch: String,
    pub scenario: String,
    pub device: String,
    pub timing: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct DashboardQuery {
    pub branch: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Dashboard {
    pub branch: String,
    pub branches: Vec<String>,
    pub series: Vec<SeriesKey>,
    /// The steps of all series, the newest first.
    pub steps: Vec<SeriesStep>,
    /// The project's own threshold, if it has one.
    pub threshold_percent: Option<f64>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct SeriesStep {
    pub id: String,
    pub series: SeriesKey,
    /// The last capture before the step, and the first after it.
    pub base: String,
    pub new: String,
    /// The commit of the first capture after the step, even if that capture has been deleted.
    pub commit: String,
    pub metric: String,
    #[serde(default)]
    pub measure: Measure,
    pub before_ns: u64,
    pub after_ns: u64,
    pub percent: f64,
    pub blamed_pass: Option<String>,
    pub acknowledged_by: Option<String>,
    /// The captures whose comparison gives the step's figures. Each list starts at the step.
    #[serde(default)]
    pub base_captures: Vec<String>,
    #[serde(default)]
    pub new_captures: Vec<String>,
}

impl SeriesStep {
    /// The captures before the step, and those after it. A step that release 0.1 stored names one of each.
    pub fn sides(&self) -> [&[String]; 2] {
        if self.base_captures.is_empty() {
            [std::slice::from_ref(&self.base), std::slice::from_ref(&self.new)]
        } else {
            [&self.base_captures, &self.new_captures]
        }
    }

    /// `base` and `new` for the link to the step's comparison.
    pub fn compared_captures(&self) -> [String; 2] {
        self.sides().map(|side| side.join(","))
    }
}

/// The latest captures of a series, oldest first. Each line has a value for each point.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Series {
    pub points: Vec<Point>,
    pub frame_time: Vec<Option<Estimate>>,
    pub gpu_time: Vec<Option<Estimate>>,
    pub passes: Vec<Line>,
    /// The costliest shaders, by name.
    pub shaders: Vec<Line>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Point {
    pub capture: String,
    pub commit: String,
    pub unix_s: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Line {
    pub name: String,
    pub depth: u32,
    pub medians_ns: Vec<Option<u64>>,
}

/// The runs that a step's comparison takes, since one run a side may not show what the series does. Each side
/// starts at the step, and stops short of the next one. `firsts` are the first captures after all steps.
pub fn runs_around(captures: &[String], first: &str, firsts: &[&str]) -> Option<[Vec<String>; 2]> {
    let step = captures.iter().position(|id| id == first).filter(|&position| position > 0)?;
    let is_step = |id: &String| firsts.contains(&id.as_str());
    let start = captures[..step].iter().rposition(is_step).unwrap_or(0);
    let end = captures[step + 1..].iter().position(is_step).map_or(captures.len(), |later| step + 1 + later);
    let base = captures[start..step].iter().rev().take(MAX_RUNS_BESIDE_A_STEP).cloned().collect();
    Some([base, captures[step..end].iter().take(MAX_RUNS_BESIDE_A_STEP).cloned().collect()])
}
