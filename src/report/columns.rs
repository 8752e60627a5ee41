//! The columns of each table in CSV and in the terminal. JSON has every field.

#[derive(Clone, Copy, PartialEq)]
pub enum Unit {
    Text,
    Id,
    Count,
    Nanoseconds,
    /// A shader's time, marked where it leaves ergs out or is unreliable.
    Share,
    SharePercent,
    Milliseconds,
    Percent,
    Decimal,
    /// The channels of a pixel.
    Values,
    Bounds,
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
    ("warm_up_frames", "Warm-up frames", Count),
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
    ("compiles", "Compiles", Count),
    ("program_frame", "Program's frame", Id),
    ("disturbed", "", Text),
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
    ("statistics.vertices", "", Count),
    ("statistics.primitives", "", Count),
    ("statistics.vertex_invocations", "", Count),
    ("statistics.patches", "", Count),
    ("statistics.domain_invocations", "", Count),
    ("statistics.geometry_invocations", "", Count),
    ("statistics.geometry_primitives", "", Count),
    ("statistics.mesh_groups", "", Count),
    ("statistics.rasterised_primitives", "", Count),
    ("statistics.pixel_invocations", "", Count),
    ("statistics.compute_invocations", "", Count),
    ("statistics.target_pixels", "", Count),
    ("overdraw", "", Decimal),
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

/// For the terminal. CSV has the fields of the viewer's export.
pub const SHADERS: &[Column] = &[
    ("id", "Shader", Text),
    ("name", "Name", Text),
    ("gpu_time_ns", "GPU time µs", Share),
    ("percent_gpu", "% GPU", SharePercent),
    ("basis.gpu_time_ns", "Basis", Text),
    ("ergs", "# Ergs", Count),
    ("erg_time_ns", "Erg time µs", Nanoseconds),
    ("avg_cycles", "Est. avg cycles", Decimal),
    ("cycles", "Est. cycles", Decimal),
    ("alu_tex_instructions", "ALU/TEX", Decimal),
    ("registers", "Registers", Count),
    ("local_memory_bytes", "Local bytes", Count),
    ("status", "Status", Text),
];

pub const PROGRAMS: &[Column] = &[
    ("id", "Program", Id),
    ("name", "Name", Text),
    ("shaders", "Shaders", Text),
    ("gpu_time_ns", "GPU time µs", Share),
    ("percent_gpu", "% GPU", SharePercent),
    ("ergs", "# Ergs", Count),
    ("untimed_ergs", "", Count),
    ("instructions", "", Count),
    ("avg_cycles", "Est. avg cycles", Decimal),
    ("cycles", "Est. cycles", Decimal),
    ("alu_tex_instructions", "ALU/TEX", Decimal),
    ("alu_tex_cycles", "", Decimal),
    ("registers", "Registers", Count),
    ("local_memory_bytes", "Local bytes", Count),
    ("occupancy_percent", "", Percent),
    ("never_bound", "", Text),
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

pub const EXPERIMENT: &[Column] = &[
    ("name", "Time", Text),
    ("measure", "", Text),
    ("experiment", "Experiment", Text),
    ("base_ns", "Without µs", Nanoseconds),
    ("change_ns", "Change µs", Nanoseconds),
    ("change_percent", "Change", Percent),
    ("low_ns", "95% from", Nanoseconds),
    ("high_ns", "to", Nanoseconds),
    ("rounds", "Rounds", Count),
    ("bound", "Bound by", Text),
];

pub const CRASH: &[Column] = &[
    ("erg", "Erg", Id),
    ("progress", "Progress", Text),
    ("name", "Command", Text),
    ("pass", "Pass", Text),
    ("shaders", "", Text),
    ("shader_names", "Shaders", Text),
    ("queue", "Queue", Text),
];

pub const STRUCTURES: &[Column] = &[
    ("id", "Id", Id),
    ("name", "Name", Text),
    ("level", "Level", Text),
    ("bytes", "Bytes", Count),
    ("geometries", "Geometries", Count),
    ("primitives", "Primitives", Count),
    ("flags", "Flags", Text),
    ("mode", "Last", Text),
    ("erg", "Erg", Id),
    ("build_ns", "Time µs", Nanoseconds),
    ("built_together", "", Count),
    ("builds", "Builds", Count),
    ("updates", "Updates", Count),
    ("overlap_percent", "Overlap", Percent),
    ("bounds", "", Text),
];

pub const INSTANCES: &[Column] = &[
    ("instance", "Instance", Id),
    ("structure", "Structure", Id),
    ("name", "Name", Text),
    ("custom_index", "Custom index", Id),
    ("mask", "Mask", Id),
    ("bounds", "Bounds", Bounds),
    ("transform", "", Text),
];

pub const OVERLAPS: &[Column] = &[
    ("instances", "Instances", Text),
    ("names", "Structures", Text),
    ("area", "Shared surface", Decimal),
    ("percent", "Of the smaller", Percent),
];

pub const TRACES: &[Column] = &[
    ("shader", "Shader", Text),
    ("name", "Name", Text),
    ("call", "Call", Text),
    ("file", "", Text),
    ("line", "Line", Id),
    ("payload_bytes", "Payload bytes", Count),
    ("live_bytes", "Est. live bytes", Count),
    ("reorders", "Reorders", Text),
    ("active_threads_per_warp", "Active threads", Decimal),
    ("live", "Live values", Each("name")),
];

pub const TARGETS: &[Column] = &[
    ("id", "Id", Id),
    ("name", "Name", Text),
    ("format", "Format", Text),
    ("width", "Width", Id),
    ("height", "Height", Id),
    ("samples", "Samples", Count),
    ("bottom_up", "", Text),
    ("ergs", "Ergs", Count),
    ("first_erg", "First", Id),
    ("last_erg", "Last", Id),
    ("bytes", "Bytes of tiles", Count),
];

pub const PIXEL: &[Column] = &[
    ("erg", "Erg", Id),
    ("cause", "", Text),
    ("name", "What", Text),
    ("outcome", "Test", Text),
    ("changed", "", Text),
    ("before", "Before", Values),
    ("after", "After", Values),
    ("pass", "Pass", Text),
    ("shaders", "", Text),
    ("shader_names", "Shaders", Text),
];
