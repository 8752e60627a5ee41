//! Comparing captures: what is kept of each, and what changed between them.

use serde::{Deserialize, Serialize};

use crate::{About, PathId, ShaderId, Term, word_enum};

/// The path of the row for the work that lies in no pass. It comes after the passes.
pub const NO_PASS: &str = "(in no pass)";

/// A time per frame: the median over frames, and its 95% confidence interval.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Estimate {
    pub median_ns: u64,
    pub low_ns: u64,
    pub high_ns: u64,
}

/// All that a comparison needs of one capture. It is small, and can stand in for the capture as a baseline.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Profile {
    pub name: String,
    pub about: About,
    /// How many frames were left out as warm-up, and how many were used.
    pub warm_up_frames: u32,
    pub frames: u32,
    /// Where submits are frames, and several in turn count as one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub submits_per_frame: Option<u32>,
    pub frame_time: Option<Estimate>,
    pub gpu_time: Option<Estimate>,
    /// Each pass comes before the passes in it.
    pub passes: Vec<PassProfile>,
    /// The costliest first.
    pub shaders: Vec<ShaderProfile>,
    #[serde(default, skip_serializing_if = "Readings::is_empty")]
    pub counters: Readings,
}

/// Counters and stall shares by name, over the frames that were used.
pub type Readings = std::collections::BTreeMap<String, f64>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct PassProfile {
    pub id: PathId,
    pub path: String,
    pub depth: u32,
    pub gpu_time: Option<Estimate>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ShaderProfile {
    pub id: ShaderId,
    pub name: String,
    pub hash: Option<String>,
    pub erg_time: Option<Estimate>,
    /// The innermost passes in which it runs.
    pub passes: Vec<PathId>,
    #[serde(default, skip_serializing_if = "Readings::is_empty")]
    pub counters: Readings,
}

word_enum! {
    Verdict, "a verdict" {
        /// Slower, both beyond the noise and by more than the threshold.
        Regression = "regression",
        Improvement = "improvement",
        Unchanged = "unchanged",
        /// The noise is larger than the threshold, or a side has no times.
        Inconclusive = "inconclusive",
    }
}

word_enum! {
    Presence, "a presence" {
        Added = "added",
        Removed = "removed",
        /// A shader that was matched by name, because its code differs.
        Changed = "changed",
        Same = "same",
    }
}

/// One total, pass, shader or erg on both sides.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Change {
    /// A pass's path, or another thing's name.
    pub name: String,
    pub depth: u32,
    pub presence: Presence,
    pub base: Option<Estimate>,
    pub new: Option<Estimate>,
    /// How much slower the new side is, and the interval that the noise leaves for that.
    pub percent: Option<f64>,
    pub low_percent: Option<f64>,
    pub high_percent: Option<f64>,
    pub verdict: Verdict,
    /// What selects it in the first capture of each side.
    pub base_term: Option<Term>,
    pub new_term: Option<Term>,
    /// For a shader, the paths of the innermost passes in which it runs.
    pub passes: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Comparison {
    pub verdict: Verdict,
    pub threshold_percent: f64,
    /// The names of each side's captures.
    pub base: Vec<String>,
    pub new: Vec<String>,
    /// Differences of device, driver or timing mode, and why a verdict is inconclusive.
    pub warnings: Vec<String>,
    pub blamed_pass: Option<String>,
    pub blamed_shader: Option<String>,
    pub frame_time: Change,
    pub gpu_time: Change,
    pub passes: Vec<Change>,
    pub shaders: Vec<Change>,
    /// These explain a change of time, and have no part in the verdict.
    pub counters: Vec<CounterChange>,
}

/// A sampled counter or stall share on both sides.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct CounterChange {
    /// `None` for the whole GPU.
    pub shader: Option<String>,
    pub name: String,
    pub unit: String,
    pub base: Option<f64>,
    pub new: Option<f64>,
    /// The new value less the base one, in the same unit.
    pub delta: Option<f64>,
}

impl CounterChange {
    pub const HEADINGS: [&str; 5] = ["Of", "Counter (sampled)", "Base", "New", "Change"];

    pub fn cells(&self) -> [String; 5] {
        use crate::counters::{STALL_PREFIX, title, with_unit};
        let kind = if self.name.starts_with(STALL_PREFIX) { "Stall: " } else { "" };
        let unit = if self.unit == "%" { "points" } else { &self.unit };
        [
            self.shader.clone().unwrap_or_else(|| "Whole GPU".to_owned()),
            format!("{kind}{}", title(&self.name)),
            with_unit(self.base, &self.unit),
            with_unit(self.new, &self.unit),
            self.delta
                .map_or_else(|| crate::units::UNKNOWN.to_owned(), |delta| format!("{delta:+.1} {unit}")),
        ]
    }
}

/// A lasting change in a series of captures.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Step {
    /// The position of the first capture after the change.
    pub at: usize,
    /// What changed: `GPU time`, `Frame time` or a pass's path.
    pub metric: String,
    pub before_ns: u64,
    pub after_ns: u64,
    pub percent: f64,
    pub blamed_pass: Option<String>,
}

/// Capture ids, with commas between.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct CompareQuery {
    pub base: String,
    pub new: String,
    /// In percent. 5 if left out.
    pub threshold: Option<f64>,
    /// For the ergs of a comparison: the path of the pass that they lie in.
    pub pass: Option<String>,
}
