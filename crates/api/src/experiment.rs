//! The results of an experiment: what each change saved.

use std::sync::LazyLock;

use ergscope_model::Basis::Measured;
use ergscope_model::experiment::{Change, Target};
use ergscope_model::units::{UNKNOWN, time};
use ergscope_model::word_enum;
use serde::{Deserialize, Serialize};

use crate::table::Output::Csv;
use crate::table::ValueKind::*;
use crate::table::{Bases, Table, field, words_to_values};

word_enum! {
    /// What takes more than half of the time.
    Bound, "a bottleneck" {
        Pixels = "pixels",
        Textures = "textures",
        Geometry = "geometry",
        Compute = "compute",
        Cpu = "cpu",
    }
}

impl Bound {
    pub const fn words(self) -> &'static str {
        match self {
            Self::Pixels => "pixels",
            Self::Textures => "texture fetch",
            Self::Geometry => "geometry",
            Self::Compute => "compute work",
            Self::Cpu => "the CPU",
        }
    }
}

word_enum! {
    Measure, "a measure" {
        FrameTime = "frame_time",
        GpuTime = "gpu_time",
        /// The time of the target's passes, or of the ergs of its shader.
        Target = "target",
        Pass = "pass",
    }
}

words_to_values!(Bound, Change, Measure);

/// What one change did to one time. A saving is negative.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Effect {
    pub experiment: Change,
    pub measure: Measure,
    /// The name of the time, which for a pass is its path.
    pub name: String,
    pub rounds: u32,
    pub base_ns: Option<u64>,
    pub change_ns: Option<i64>,
    /// The ends of the 95% interval.
    pub low_ns: Option<i64>,
    pub high_ns: Option<i64>,
    pub change_percent: Option<f64>,
    /// What all the changes together imply for this time.
    pub bound: Option<Bound>,
    pub basis: Bases,
}

pub static EFFECTS: LazyLock<Table<Effect>> = LazyLock::new(|| {
    Table::new(vec![
        field!(
            Effect.name,
            "Time",
            Text,
            "The time that was watched: of the frame, the GPU, the target or a pass"
        ),
        field!(Effect.measure, "Measure", Text, "The kind of that time").only_in(&[Csv]),
        field!(Effect.experiment, "Experiment", Text, "The change that was made"),
        field!(Effect.base_ns, "Without", Nanoseconds, "The time in a frame without a change")
            .basis(Measured),
        field!(Effect.change_ns, "Change", Nanoseconds, "The median change. A saving is negative.")
            .basis(Measured),
        field!(Effect.change_percent, "Change", Percent, "The change over the time without it"),
        field!(Effect.low_ns, "95% from", Nanoseconds, "The low end of the change's 95% interval"),
        field!(Effect.high_ns, "to", Nanoseconds, "The high end of the change's 95% interval"),
        field!(Effect.rounds, "Rounds", Count, "How many rounds could be compared"),
        field!(Effect.bound, "Bound by", Text, "The bottleneck that all the changes together imply"),
    ])
});

impl Effect {
    /// Whether the interval leaves out zero.
    pub fn is_certain(&self) -> bool {
        self.low_ns.zip(self.high_ns).is_some_and(|(low, high)| low > 0 || high < 0)
    }

    pub fn interval(&self) -> String {
        let ends = self.low_ns.zip(self.high_ns);
        ends.map_or(UNKNOWN.to_owned(), |(low, high)| {
            format!("{} to {}", signed_time(low), signed_time(high))
        })
    }
}

pub fn signed_percent(percent: f64) -> String {
    format!("{}{:.1}%", if percent < 0.0 { "−" } else { "+" }, percent.abs())
}

pub fn signed_time(ns: i64) -> String {
    format!("{}{}", if ns < 0 { "−" } else { "+" }, time(ns.unsigned_abs() as f64))
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Verdict {
    pub target: Target,
    /// The bottleneck. It is null where the experiments show no single one.
    pub bound: Option<Bound>,
    pub conclusion: String,
    /// Sentences that weaken the conclusion.
    pub caveats: Vec<String>,
}

/// One variant of the frame in an experiment: with one change, or with none.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Turn {
    pub experiment: Option<Change>,
    /// One of the frames that ran with this change.
    pub frame: u32,
    pub changed_ergs: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Results {
    #[serde(flatten)]
    pub verdict: Verdict,
    pub turns: Vec<Turn>,
    /// The effects, grouped by their time, and within a group in the order of `turns`.
    pub rows: Vec<Effect>,
}
