//! The small part of the index, which names things and is read whole.

use std::ops::Range;

use ergscope_api::{Colour, Lane};
use ergscope_model::driver::Resources;
use ergscope_model::{CommandId, ErgKind, Notice, PassKind, PathId, ProgramId, ShaderId};
use ergscope_shader::Analysed;
use ergscope_shader::spirv::runs::Specialization;
use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
pub struct Catalog {
    pub tracks: Vec<String>,
    /// Parents come before their children, and the root first.
    pub paths: Vec<PathEntry>,
    pub commands: Vec<String>,
    pub span_names: Vec<String>,
    pub classes: Vec<ErgClass>,
    pub programs: Vec<ProgramEntry>,
    pub shaders: Vec<ShaderEntry>,
    /// The names in the table of sources.
    pub sources: Vec<String>,
    pub lanes: Vec<LaneEntry>,
    pub notices: Vec<Notice>,
    pub end_ns: u64,
    pub median_frame_ns: Option<u64>,
    pub typical_frame: Option<u32>,
    pub counters: Vec<CounterEntry>,
    pub interval_ns: Option<u64>,
    pub reasons: Vec<String>,
}

impl Catalog {
    /// All but the board's slow readings. The first is of the first set.
    pub fn fast_counters(&self) -> impl Iterator<Item = &CounterEntry> {
        self.counters.iter().filter(|counter| !counter.is_slow)
    }
}

#[derive(Serialize, Deserialize)]
pub struct CounterEntry {
    pub name: String,
    pub unit: String,
    pub source: String,
    pub is_total: bool,
    /// Whether it is one of the board's readings.
    pub is_slow: bool,
    /// Whether the capture kept only the first seven digits of some of its counts.
    pub is_rounded: bool,
    /// Of its samples.
    pub shortest_ns: u64,
    /// Into `samples` and `sample_sums`.
    pub samples: Range<usize>,
    pub sums: Range<usize>,
    pub axis_max: f64,
}

#[derive(Serialize, Deserialize)]
pub struct PathEntry {
    pub parent: Option<PathId>,
    pub name: String,
    pub kind: PassKind,
    pub depth: u32,
    pub colour: Colour,
}

/// What ergs must share for every term but a pass or an id to take all of them or none.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ErgClass {
    pub kind: ErgKind,
    pub command: CommandId,
    pub program: Option<ProgramId>,
    pub timed: bool,
    /// A bit for each shader of the program whose invocations are known.
    pub counted: u8,
    pub split: TimeSplit,
}

impl ErgClass {
    pub fn is_counted(&self, position: usize) -> bool {
        position < u8::BITS as usize && self.counted >> position & 1 == 1
    }
}

/// How an erg's time is divided between its shaders. The best comes first.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum TimeSplit {
    /// There is one shader at most.
    #[default]
    Whole,
    Sampled,
    Estimated,
    Unreliable,
    Unknown,
}

#[derive(Serialize, Deserialize)]
pub struct ProgramEntry {
    pub name: Option<String>,
    /// In pipeline order.
    pub shaders: Vec<ShaderId>,
    /// For each of the shaders.
    pub linked_shaders: Vec<LinkedShader>,
    pub has_run: bool,
}

/// A row of `program_shaders`.
#[derive(Clone, Serialize, Deserialize)]
pub struct LinkedShader {
    pub row: u32,
    pub specialization: Specialization,
    pub driver: DriverFacts,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct DriverFacts {
    pub resources: Resources,
    pub has_statistics: bool,
    pub code: Option<u32>,
}

impl DriverFacts {
    pub fn merge(self, other: Self) -> Self {
        let resources = self.resources.worst(other.resources);
        let has_statistics = self.has_statistics || other.has_statistics;
        Self { resources, has_statistics, code: self.code.or(other.code) }
    }
}

impl ProgramEntry {
    pub fn linked_shader(&self, shader: ShaderId) -> Option<&LinkedShader> {
        self.linked_shaders.get(self.shaders.binary_search(&shader).ok()?)
    }

    /// The shader that stands for the program's ergs.
    pub fn lead_shader(&self) -> Option<ShaderId> {
        self.shaders.iter().find(|shader| shader.stage.leads()).or(self.shaders.last()).copied()
    }
}

#[derive(Serialize, Deserialize)]
pub struct ShaderEntry {
    pub id: ShaderId,
    pub name: String,
    pub entry_point: String,
    pub hash: Option<String>,
    pub code: Option<u32>,
    /// Over all of its programs.
    pub driver: DriverFacts,
    pub programs: Vec<ProgramId>,
    /// `None` for a shader that no erg uses, which is analysed when someone asks.
    pub analysed: Option<Analysed>,
    pub colour: Colour,
}

#[derive(Serialize, Deserialize)]
pub struct LaneEntry {
    pub lane: Lane,
    /// Into `lane_events`. Within a lane, ids and start times both rise.
    pub events: Range<usize>,
    /// Where the `buckets` of each level begin, and where the last ones end. Empty for a lane without any.
    pub buckets: Vec<usize>,
    /// What stands for it in [`ErgGroup::lanes`](super::layout::ErgGroup::lanes).
    pub bit: u64,
}
