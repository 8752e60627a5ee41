//! Hardware counters: what each means, and their values for a selection.

use serde::{Deserialize, Serialize};

use crate::report::Bases;
use crate::{stalls, units, word_enum};

/// A counter named with this and a stall reason is that reason's share of the active warp-cycles.
pub const STALL_PREFIX: &str = "stall_";

/// Samples that cover less of a selection than this get a warning.
pub const LEAST_COVERED_PERCENT: f64 = 50.0;

word_enum! {
    Group, "a group of counters" {
        SpeedOfLight = "speed_of_light",
        Shaders = "shaders",
        Caches = "caches",
        Launch = "launch",
        Stalls = "stalls",
        /// Slow readings of the whole board. They hold for whatever ran at the time.
        Board = "board",
        Other = "other",
    }
}

impl Group {
    pub const fn title(self) -> &'static str {
        match self {
            Self::SpeedOfLight => "Speed of light",
            Self::Shaders => "Shader units",
            Self::Caches => "Caches",
            Self::Launch => "Warp launch stalls",
            Self::Stalls => "Issue stalls",
            Self::Board => "Board",
            Self::Other => "Other",
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Description {
    pub name: &'static str,
    pub title: &'static str,
    pub group: Group,
    pub unit: &'static str,
    /// The most that a right reading can be.
    pub most: Option<f64>,
    pub meaning: &'static str,
}

const fn percent(
    group: Group,
    name: &'static str,
    title: &'static str,
    meaning: &'static str,
) -> Description {
    Description { name, title, group, unit: "%", most: Some(100.0), meaning }
}

const fn board(
    name: &'static str,
    title: &'static str,
    unit: &'static str,
    meaning: &'static str,
) -> Description {
    Description { name, title, group: Group::Board, unit, most: None, meaning }
}

use Group::{Caches, Launch, Shaders, SpeedOfLight};

/// In the order in which they are shown.
#[rustfmt::skip]
pub const COUNTERS: &[Description] = &[
    percent(SpeedOfLight, "sm_throughput", "SM throughput", "The busiest part of the shader units, against its peak."),
    percent(SpeedOfLight, "l1_throughput", "L1 throughput", "The busiest part of the L1 and texture cache, against its peak."),
    percent(SpeedOfLight, "l2_throughput", "L2 throughput", "The busiest part of the L2 cache, against its peak."),
    percent(SpeedOfLight, "dram_throughput", "DRAM throughput", "Traffic to and from video memory, against its peak."),
    percent(Shaders, "gpu_busy", "GPU busy", "The cycles in which the GPU did graphics or compute work. The copy engines do not count."),
    percent(Shaders, "shader_busy", "Shader busy", "The mean shader unit's active cycles, over the cycles in which the GPU did work."),
    percent(Shaders, "sm_throughput_active", "SM throughput, active cycles", "SM throughput over the cycles in which a unit had a warp."),
    percent(Shaders, "occupancy", "Occupancy", "Active warps, against the most that fit."),
    percent(Shaders, "occupancy_vertex", "Occupancy, vertex", "Active vertex, tessellation and geometry warps, against the most that fit."),
    percent(Shaders, "occupancy_pixel", "Occupancy, pixel", "Active pixel warps, against the most that fit."),
    percent(Shaders, "pixel_warp_share", "Pixel share of warps", "Pixel warps, among the active warps of draws."),
    percent(Shaders, "occupancy_compute", "Occupancy, compute", "Active compute warps, against the most that fit."),
    percent(Shaders, "registers_allocated", "Registers allocated", "The part of the register file that compute warps hold."),
    Description {
        name: "active_threads_per_warp", title: "Active threads per warp", group: Shaders, unit: "threads", most: Some(32.0),
        meaning: "How many of a warp's 32 threads take part in the mean instruction.",
    },
    percent(Caches, "l1_hit_rate", "L1 hit rate", "The sectors that L1 had, of all that it was asked for."),
    percent(Caches, "l2_hit_rate", "L2 hit rate", "The sectors that L2 had, of all that it was asked for. The hardware approximates it."),
    percent(Launch, "launch_stall_registers", "Launch stall: registers", "The cycles in which a compute warp could not start for lack of registers."),
    percent(Launch, "launch_stall_warp_slots", "Launch stall: warp slots", "The cycles in which a compute warp could not start because all slots were taken."),
    percent(Launch, "launch_stall_shared_memory", "Launch stall: shared memory", "The cycles in which a compute warp could not start for lack of shared memory."),
    percent(Launch, "launch_stall_block_slots", "Launch stall: block slots", "The cycles in which a compute warp could not start because a unit had its most blocks."),
    percent(Launch, "launch_stall_pixel", "Launch stall: pixel", "The cycles in which a pixel warp could not start."),
    percent(Launch, "launch_stall_vertex", "Launch stall: vertex", "The cycles in which a vertex, tessellation or geometry warp could not start."),
    board("sm_clock", "SM clock", "MHz", "The clock of the shader units."),
    board("memory_clock", "Memory clock", "MHz", "The clock of video memory."),
    board("power", "Power", "W", "The board's power draw, which the driver averages over up to a second."),
    board("temperature", "Temperature", "°C", "The temperature of the chip."),
    board("memory_used", "Memory used", "MiB", "Video memory in use by all programs."),
];

pub fn describe(name: &str) -> Option<Description> {
    match name.strip_prefix(STALL_PREFIX).and_then(stalls::describe) {
        Some(reason) => Some(percent(Group::Stalls, reason.name, reason.title, reason.meaning)),
        None => COUNTERS.iter().find(|counter| counter.name == name).copied(),
    }
}

pub fn title(name: &str) -> &str {
    describe(name).map_or(name, |counter| counter.title)
}

pub fn group(name: &str) -> Group {
    describe(name).map_or(Group::Other, |counter| counter.group)
}

/// `41.3%`, `1980 MHz`.
pub fn with_unit(value: Option<f64>, unit: &str) -> String {
    match value {
        _ if unit == "%" => units::percent(value),
        None => units::UNKNOWN.to_owned(),
        Some(value) => format!("{value:.*} {unit}", usize::from(value.abs() < 100.0)),
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct CounterRow {
    pub name: String,
    pub unit: String,
    /// `None` where no sample lies wholly in the selection, or where a ratio had nothing to divide by.
    pub value: Option<f64>,
    pub samples: u64,
    /// The time that those samples cover.
    pub sampled_ns: u64,
    /// That time, in percent of the selection's. Where it is low, the value may not stand for the whole.
    pub covered_percent: Option<f64>,
    /// Whether the value is one that cannot be, as approximated counters give.
    pub out_of_range: bool,
    /// The vendor's names for what was read.
    pub source: String,
    pub basis: Bases,
}

/// How well samples could be given to the selected ergs.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Coverage {
    /// The usual length of a sample.
    pub interval_ns: Option<u64>,
    /// Whether the values are of a range of time, idle time included, and not of chosen ergs.
    pub is_range: bool,
    /// The time in which samples were looked for, and how much of it those of the first set cover.
    pub window_ns: u64,
    pub sampled_ns: u64,
    /// Ergs without values of their own: they hold no whole sample, or none without another queue's work.
    pub short_ergs: u32,
    pub shared_ergs: u32,
}

impl Coverage {
    /// Says which time the values are of, and which ergs have none of their own.
    pub fn sentences(&self) -> Vec<String> {
        let interval = units::time_or_unknown(self.interval_ns);
        let kinds = [
            (
                self.short_ergs,
                format!("Too short to hold a whole sample of {interval}"),
                "Record with a shorter --counter-interval.",
            ),
            (self.shared_ergs, "Sharing the GPU with another queue".to_owned(), "Shared time is left out."),
        ];
        let [sampled, window] = [self.sampled_ns, self.window_ns].map(|ns| units::time(ns as f64));
        let whose = if self.is_range {
            "of the whole GPU, idle time included"
        } else {
            "in which the selection had the GPU to itself"
        };
        let covered =
            units::share(Some(self.sampled_ns), Some(self.window_ns)).filter(|_| self.interval_ns.is_some());
        let covered = covered.map(|percent| match percent {
            0.0 => "The first set of counters has no sample here. Any values below are from the turn of another set.".to_owned(),
            ..LEAST_COVERED_PERCENT => format!(
                "⚠ Samples cover only {sampled} of the {window} {whose}. The values are of that part, and stand for the whole only if it is spread over many frames."
            ),
            _ => format!("Samples cover {sampled} of the {window} {whose}."),
        });
        let present = kinds.into_iter().filter(|(count, ..)| *count > 0);
        let left_out =
            present.map(|(count, why, advice)| format!("{why}: {}. {advice}", units::counted(count, "erg")));
        covered.into_iter().chain(left_out).collect()
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Counters {
    pub rows: Vec<CounterRow>,
    pub coverage: Coverage,
}

word_enum! {
    /// Whether an erg has counters of its own, and why not.
    Sampled, "a state of sampling" {
        Yes = "sampled",
        TooShort = "too_short",
        Shared = "shared",
        No = "not_sampled",
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct GraphQuery {
    pub from_ns: u64,
    pub to_ns: u64,
    pub buckets: u32,
}

/// Each counter over equal buckets of time, in the order of `Overview::counters`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Graphs {
    pub from_ns: u64,
    pub to_ns: u64,
    pub values: Vec<Vec<Option<f64>>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct CounterInfo {
    pub name: String,
    pub unit: String,
    /// The top of its graph.
    pub top: f64,
}
