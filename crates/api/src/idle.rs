//! The time in which the GPU had nothing to do, and why.

use std::sync::LazyLock;

use ergscope_model::Basis::Measured;
use ergscope_model::word_enum;
use serde::{Deserialize, Serialize};

use crate::callers::SourceLine;
use crate::table::Output::Csv;
use crate::table::ValueKind::*;
use crate::table::{Bases, Table, field, words_to_values};

word_enum! {
    IdleCause, "a cause of idle time" {
        Input = "input",
        Synchronisation = "synchronisation",
        Launches = "launches",
        Compile = "compile",
        Allocation = "allocation",
        Upload = "upload",
        OtherQueue = "other_queue",
        Collective = "collective",
        Display = "display",
        Host = "host",
        Profiler = "profiler",
        Unknown = "unknown",
    }
}

word_enum! {
    /// What sets the length of a frame.
    Bound, "a bound" {
        Gpu = "gpu",
        Cpu = "cpu",
        Display = "display",
    }
}

words_to_values!(IdleCause, Bound);

impl IdleCause {
    pub const fn title(self) -> &'static str {
        match self {
            Self::Input => "Waiting for input",
            Self::Synchronisation => "After a synchronising call",
            Self::Launches => "Launch overhead",
            Self::Compile => "Compiling",
            Self::Allocation => "Allocating memory",
            Self::Upload => "Copying from pageable memory",
            Self::OtherQueue => "Waiting for another stream",
            Self::Collective => "Waiting for a collective",
            Self::Display => "Waiting for the display",
            Self::Host => "Other work on the CPU",
            Self::Profiler => "Ergscope's own work",
            Self::Unknown => "Unknown",
        }
    }
}

impl Bound {
    /// Completes "bound by".
    pub const fn words(self) -> &'static str {
        match self {
            Self::Gpu => "the GPU",
            Self::Cpu => "the CPU",
            Self::Display => "the display",
        }
    }
}

/// The idle time of one cause at one line.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct IdleRow {
    pub cause: IdleCause,
    pub time_ns: u64,
    pub percent: f64,
    pub gaps: u64,
    pub caller: Option<SourceLine>,
    /// The call, range or function that shows the cause, for the longest of the gaps.
    pub evidence: Option<String>,
    /// When the longest of the gaps began, and how much of it this row has.
    pub longest_start_ns: u64,
    pub longest_ns: u64,
    pub basis: Bases,
}

pub static IDLE: LazyLock<Table<IdleRow>> = LazyLock::new(|| {
    Table::new(vec![
        field!(IdleRow.cause, "Cause", Text, "Why the GPU had nothing to do"),
        field!(IdleRow.time_ns, "Idle", Nanoseconds, "The idle time with this cause and caller")
            .basis(Measured),
        field!(IdleRow.percent, "% idle", Percent, "Its share of all idle time").basis(Measured),
        field!(IdleRow.gaps, "Gaps", Count, "How many gaps it has a part in"),
        field!(IdleRow.longest_ns, "Longest", Nanoseconds, "Its longest stretch").basis(Measured),
        field!(IdleRow.longest_start_ns, "Longest at", Timestamp, "When that stretch began").only_in(&[Csv]),
        field!(IdleRow.caller, "Caller", Text, "The line of the program that is behind it"),
        field!(IdleRow.evidence, "Evidence", Text, "The call, range or function that shows the cause"),
    ])
});

/// The gaps of a range of time. A lane has at most two boxes for each bucket.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Gaps {
    pub lanes: Vec<GapLane>,
    pub callers: Vec<SourceLine>,
    /// Whether the range holds too many ergs to explain its gaps at once. It then has no lanes.
    pub is_too_wide: bool,
}

/// The gaps of one process on one GPU.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct GapLane {
    pub process: Option<u32>,
    /// The queues that are all idle in a gap.
    pub tracks: Vec<u32>,
    pub boxes: Vec<GapBox>,
}

/// A stretch of idle time, or all the short ones that start in one bucket under their largest cause.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct GapBox {
    pub start_ns: u64,
    pub end_ns: u64,
    /// How much of the time from the start to the end is idle.
    pub idle_ns: u64,
    pub cause: IdleCause,
    /// A position in [`Gaps::callers`].
    pub caller: Option<u32>,
}
