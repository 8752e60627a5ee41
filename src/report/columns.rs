//! The columns of each table in CSV and in the terminal. JSON has every field.

#[derive(Clone, Copy, PartialEq)]
pub enum Unit {
    Text,
    Id,
    Count,
    Nanoseconds,
    Milliseconds,
    Percent,
    Decimal,
    /// A list of findings' evidence.
    Evidence,
    /// A list of objects, of which this field is shown.
    Each(&'static str),
}

/// The JSON field, with `.` into an object; the heading, or nothing for a column of CSV alone; the unit.
pub type Column = (&'static str, &'static str, Unit);

use Unit::*;

pub const SUMMARY: &[Column] = &[
    ("program", "Program", Text),
    ("devices", "Device", Each("name")),
    ("frames", "Frames", Count),
    ("frames_from", "Frames from", Text),
    ("ergs", "Ergs", Count),
    ("untimed_ergs", "Untimed ergs", Count),
    ("shaders", "Shaders", Count),
    ("duration_sum_ns", "Erg durations", Nanoseconds),
    ("gpu_time_ns", "GPU time of ergs", Nanoseconds),
    ("unattributed_ns", "Unattributed", Nanoseconds),
    ("busy_ns", "Busy with ergs", Nanoseconds),
    ("frame_ms.mean", "Frame mean", Milliseconds),
    ("frame_ms.median", "Frame median", Milliseconds),
    ("frame_ms.p99", "Frame p99", Milliseconds),
    ("frame_ms.max", "Frame max", Milliseconds),
    ("notices", "Notices", Each("message")),
];

pub const FRAMES: &[Column] = &[
    ("frame", "Frame", Id),
    ("start_ns", "Start µs", Nanoseconds),
    ("duration_ns", "Duration µs", Nanoseconds),
    ("gpu_time_ns", "GPU time µs", Nanoseconds),
    ("erg_time_ns", "In ergs µs", Nanoseconds),
    ("unattributed_ns", "Unattributed µs", Nanoseconds),
    ("ergs", "Ergs", Count),
    ("untimed_ergs", "Untimed", Count),
];

pub const ERGS: &[Column] = &[
    ("id", "Erg", Id),
    ("frame", "Frame", Id),
    ("kind", "Kind", Text),
    ("name", "Name", Text),
    ("pass", "Pass", Text),
    ("start_ns", "Start µs", Nanoseconds),
    ("duration_ns", "", Nanoseconds),
    ("gpu_time_ns", "GPU time µs", Nanoseconds),
    ("shaders", "Shaders", Text),
    ("program", "Program", Text),
    ("queue", "", Text),
    ("args", "", Text),
    ("counters", "", Text),
];

pub const PASSES: &[Column] = &[
    ("path", "Pass", Text),
    ("ergs", "Ergs", Count),
    ("gpu_time_ns", "GPU time µs", Nanoseconds),
    ("unattributed_ns", "Unattributed µs", Nanoseconds),
    ("erg_time_ns", "In ergs µs", Nanoseconds),
    ("untimed_ergs", "Untimed ergs", Count),
    ("runs", "Runs", Count),
    ("untimed_runs", "Untimed runs", Count),
    ("name", "", Text),
    ("kind", "", Text),
    ("depth", "", Id),
];

pub const SHADERS: &[Column] = &[
    ("id", "Shader", Text),
    ("stage", "", Text),
    ("name", "Name", Text),
    ("hash", "", Text),
    ("ergs", "# Ergs", Count),
    ("untimed_ergs", "Untimed", Count),
    ("erg_time_ns", "Erg time µs", Nanoseconds),
    ("percent_erg_time", "% of selection", Percent),
    ("gpu_time_ns", "", Nanoseconds),
    ("percent_gpu", "", Percent),
    ("cycles", "", Count),
    ("avg_cycles", "", Count),
    ("alu_tex_instructions", "", Count),
    ("alu_tex_cycles", "", Count),
    ("registers", "", Count),
    ("local_memory_bytes", "", Count),
];

pub const STALLS: &[Column] = &[
    ("shader", "Shader", Text),
    ("reason", "Reason", Text),
    ("percent", "Share", Percent),
    ("samples", "Samples", Count),
    ("name", "Name", Text),
    ("source", "", Text),
];

pub const COUNTERS: &[Column] = &[
    ("name", "Counter", Text),
    ("value", "Value", Decimal),
    ("unit", "Unit", Text),
    ("samples", "Samples", Count),
    ("sampled_ns", "Sampled µs", Nanoseconds),
    ("covered_percent", "Covered", Percent),
    ("out_of_range", "Out of range", Text),
    ("source", "", Text),
];

pub const FINDINGS: &[Column] = &[
    ("kind", "", Text),
    ("title", "Finding", Text),
    ("time_ns", "Time µs", Nanoseconds),
    ("evidence", "Evidence", Evidence),
    ("subject", "Where", Text),
    ("advice", "", Text),
    ("shader", "", Text),
    ("selection.scope", "", Text),
    ("selection.sel", "", Text),
];
