//! The table `summary`: one row for the whole selection.

use std::sync::LazyLock;

use ergscope_model::Basis::Measured;
use ergscope_model::{About, Notice, units};
use serde::{Deserialize, Serialize};

use crate::idle::Bound;
use crate::table::ValueKind::*;
use crate::table::{Bases, Column, Table, ToValue, Value, field};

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
    /// How many processes the capture has. It is `None` where the capture names none.
    pub processes: Option<u32>,
    /// What limits the scope's frames after the warm-up.
    pub bound: Option<Bound>,
    /// The highest peak of any selected process on any device, over the whole capture.
    pub peak_memory_bytes: Option<u64>,
    #[serde(flatten)]
    pub about: About,
    pub notices: Vec<Notice>,
    /// The verdict on the whole capture, if it is an experiment.
    pub experiment: Option<crate::experiment::Verdict>,
    /// The crash report of the whole capture, if the device was lost or hung under `--crash-report`.
    pub crash: Option<crate::crash::Crash>,
    pub basis: Bases,
}

/// Statistics of frame times, in milliseconds.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct FrameTimes {
    pub mean: Option<f64>,
    pub median: Option<f64>,
    pub p99: Option<f64>,
    pub max: Option<f64>,
}

pub static SUMMARY: LazyLock<Table<Summary>> = LazyLock::new(|| {
    Table::single_row(vec![
        field!(Summary.about.program, "Program", Text, "The recorded program's file name"),
        Column::new("devices", "Device", Phrases, "The devices that did work", |row: &Summary| {
            Value::List(row.about.devices.iter().map(|device| device.name.to_value()).collect())
        }),
        field!(Summary.frames, "Frames", Count, "The selected frames"),
        field!(
            Summary.warm_up_frames,
            "Warm-up frames",
            Count,
            "The first frames, which headlines leave out"
        ),
        field!(Summary.about.frames_from, "Frames from", Text, "What ends a frame"),
        field!(Summary.ergs, "Ergs", Count, "The selected ergs"),
        field!(Summary.untimed_ergs, "Untimed ergs", Count, "The selected ergs that have no time"),
        field!(Summary.shaders, "Shaders", Count, "The shaders that the selected ergs use"),
        field!(Summary.duration_sum_ns, "Erg durations", Nanoseconds, "The sum of the ergs' durations")
            .basis(Measured),
        field!(Summary.gpu_time_ns, "GPU time of ergs", Nanoseconds, "The sum of the ergs' GPU times")
            .basis(Measured),
        field!(Summary.unattributed_ns, "Unattributed", Nanoseconds, "The GPU time that no erg explains")
            .basis(Measured),
        field!(
            Summary.busy_ns,
            "Busy with ergs",
            Nanoseconds,
            "The time in which a selected erg ran, on any queue"
        )
        .basis(Measured),
        Column::new("frame_ms.mean", "Frame mean", Milliseconds, "The mean frame time", |row: &Summary| {
            row.frame_ms.mean.to_value()
        })
        .basis(Measured),
        Column::new(
            "frame_ms.median",
            "Frame median",
            Milliseconds,
            "The median frame time",
            |row: &Summary| row.frame_ms.median.to_value(),
        )
        .basis(Measured),
        Column::new(
            "frame_ms.p99",
            "Frame p99",
            Milliseconds,
            "The 99th percentile, by rank",
            |row: &Summary| row.frame_ms.p99.to_value(),
        )
        .basis(Measured),
        Column::new("frame_ms.max", "Frame max", Milliseconds, "The longest frame time", |row: &Summary| {
            row.frame_ms.max.to_value()
        })
        .basis(Measured),
        field!(Summary.processes, "Processes", Count, "The processes of the capture"),
        field!(Summary.bound, "Bound by", Text, "What limits the frames after the warm-up"),
        field!(Summary.peak_memory_bytes, "Peak memory", Bytes, "The most GPU memory that one process held")
            .basis(Measured),
        Column::new("notices", "Notices", Phrases, "What the capture lacks or distorts", |row: &Summary| {
            Value::List(row.notices.iter().map(counted_message).collect())
        }),
    ])
});

fn counted_message(notice: &Notice) -> Value<'_> {
    Value::text(format_args!("(×{}) {}", units::count(notice.count), notice.message))
}
