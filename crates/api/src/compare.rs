//! Comparing captures: what is kept of each, and what changed between them.

mod profile;

use std::ops::Range;

use ergscope_model::units::change_percent;
use ergscope_model::word_enum;
pub use profile::*;
use serde::{Deserialize, Serialize};

use crate::Term;

/// The path of the row for the work that lies in no pass. It comes after the passes.
pub const NO_PASS: &str = "(in no pass)";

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

word_enum! {
    /// How the times of many frames become one number.
    #[derive(Default)]
    Measure, "a measure" {
        /// Over the frames in which it ran.
        #[default]
        Median = "median",
        /// Over all frames, so it also rises with how often a pass runs.
        Mean = "mean",
        /// The mean of the slowest tenth of the frames.
        SlowFrames = "slow_frames",
    }
}

impl Measure {
    pub const fn words(self) -> &'static str {
        match self {
            Self::Median => "median",
            Self::Mean => "mean",
            Self::SlowFrames => "slowest 10%",
        }
    }

    /// A row's name, with this measure unless it is the median.
    pub fn title(self, name: &str) -> String {
        if self == Self::Median { name.to_owned() } else { format!("{name} ({})", self.words()) }
    }
}

/// One measure of a row, on both sides.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Judgement {
    pub base_ns: Option<u64>,
    pub new_ns: Option<u64>,
    pub percent: Option<f64>,
    /// An end is `None` where the noise is unknown, or so wide that the end says nothing.
    pub low_percent: Option<f64>,
    pub high_percent: Option<f64>,
    pub verdict: Verdict,
}

impl Judgement {
    /// `+4.0% to +9.5%`, or `at least +30.0%` where only one end says something.
    pub fn interval(&self) -> Option<String> {
        match (self.low_percent.map(change_percent), self.high_percent.map(change_percent)) {
            (Some(low), Some(high)) => Some(format!("{low} to {high}")),
            (Some(end), None) | (None, Some(end)) => Some(format!("at least {end}")),
            (None, None) => None,
        }
    }
}

/// One total, pass, shader or erg on both sides.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Change {
    /// A pass's path, or another thing's name.
    pub name: String,
    /// A pass's path in the base, where it differs there.
    pub base_name: Option<String>,
    pub depth: u32,
    pub presence: Presence,
    pub base: Option<Estimate>,
    pub new: Option<Estimate>,
    /// How much slower the new side's median is, and the interval that the noise leaves for that.
    pub percent: Option<f64>,
    pub low_percent: Option<f64>,
    pub high_percent: Option<f64>,
    pub mean: Option<Judgement>,
    /// Only the totals have it.
    pub slow_frames: Option<Judgement>,
    /// The verdict is that of the worst measure.
    pub decided_by: Measure,
    pub verdict: Verdict,
    /// Whether a pass grew by work that used to run elsewhere. That is no regression.
    pub took_over_work: bool,
    /// What selects it in the first capture of each side.
    pub base_term: Option<Term>,
    pub new_term: Option<Term>,
    /// For a shader, the paths of the innermost passes in which it runs.
    pub passes: Vec<String>,
}

impl Change {
    /// A row without times.
    pub fn named(name: &str, depth: u32) -> Self {
        Self {
            name: name.to_owned(),
            base_name: None,
            depth,
            presence: Presence::Same,
            base: None,
            new: None,
            percent: None,
            low_percent: None,
            high_percent: None,
            mean: None,
            slow_frames: None,
            decided_by: Measure::Median,
            verdict: Verdict::Inconclusive,
            took_over_work: false,
            base_term: None,
            new_term: None,
            passes: Vec::new(),
        }
    }

    /// The medians. Where another measure decided, they have no verdict of their own.
    pub fn median(&self) -> Judgement {
        Judgement {
            base_ns: self.base.map(|time| time.median_ns),
            new_ns: self.new.map(|time| time.median_ns),
            percent: self.percent,
            low_percent: self.low_percent,
            high_percent: self.high_percent,
            verdict: if self.decided_by == Measure::Median { self.verdict } else { Verdict::Inconclusive },
        }
    }

    pub fn by(&self, measure: Measure) -> Option<Judgement> {
        match measure {
            Measure::Median => Some(self.median()),
            Measure::Mean => self.mean,
            Measure::SlowFrames => self.slow_frames,
        }
    }

    /// The figures on which the verdict rests.
    pub fn deciding(&self) -> Judgement {
        Judgement { verdict: self.verdict, ..self.by(self.decided_by).unwrap_or_else(|| self.median()) }
    }

    /// Its name, with the deciding measure unless that is the median.
    pub fn title(&self) -> String {
        self.decided_by.title(&self.name)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Comparison {
    pub verdict: Verdict,
    /// Why the sides cannot be compared at all. The verdict is then inconclusive.
    pub obstacle: Option<String>,
    /// Whether it is inconclusive because something is slower by more than the threshold, but within the noise.
    pub may_be_slower: bool,
    pub threshold_percent: f64,
    /// The names of each side's captures.
    pub base: Vec<String>,
    pub new: Vec<String>,
    /// The frames that stand for the first capture of each side.
    pub base_frames: Option<Range<u32>>,
    pub new_frames: Option<Range<u32>>,
    /// Differences of device or driver, and why a verdict is inconclusive.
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
        use ergscope_model::counters::{STALL_PREFIX, title};

        use crate::counters::with_unit;
        let kind = if self.name.starts_with(STALL_PREFIX) { "Stall: " } else { "" };
        let unit = if self.unit == "%" { "points" } else { &self.unit };
        [
            self.shader.clone().unwrap_or_else(|| "Whole GPU".to_owned()),
            format!("{kind}{}", title(&self.name)),
            with_unit(self.base, &self.unit),
            with_unit(self.new, &self.unit),
            self.delta.map_or_else(
                || ergscope_model::units::UNKNOWN.to_owned(),
                |delta| format!("{delta:+.1} {unit}"),
            ),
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
    #[serde(default)]
    pub measure: Measure,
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
