//! Ray tracing: acceleration structures, their instances, and the state that lives across trace calls.

use std::sync::LazyLock;

use ergscope_model::Basis::{Estimated, Measured, Sampled};
use ergscope_model::ShaderId;
use ergscope_model::rays::{self, BuildMode, Level};
use ergscope_model::units::{counted, percent};
use serde::{Deserialize, Serialize};

use crate::table::Output::{Csv, Terminal, Viewer};
use crate::table::ValueKind::*;
use crate::table::{Bases, Column, Table, ToValue, Value, field, words_to_values};

/// How many structures and instances a reply to the viewer lists.
pub const MAX_SHOWN_INSTANCES: usize = 5000;

words_to_values!(BuildMode, Level);

/// A structure as its last build up to the end of the selection's scope left it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct StructureRow {
    pub id: u32,
    pub name: String,
    pub level: Level,
    /// The size of the room that the program gave the structure.
    pub bytes: u64,
    pub flags: Vec<String>,
    pub mode: BuildMode,
    pub geometries: u32,
    /// The number of triangles, boxes or instances.
    pub primitives: u64,
    pub bounds: Option<rays::Bounds>,
    /// The erg of that build. It is null for a build in a frame that was left out.
    pub erg: Option<u32>,
    /// That erg's time, if it built nothing else.
    pub build_ns: Option<u64>,
    /// How many structures that erg built.
    pub built_together: u32,
    /// The structure's builds and updates are counted over the whole capture.
    pub builds: u32,
    pub updates: u32,
    /// For a top-level structure, the same as [`Scene::overlap_percent`].
    pub overlap_percent: Option<f64>,
    pub basis: Bases,
}

pub static STRUCTURES: LazyLock<Table<StructureRow>> = LazyLock::new(|| {
    Table::new(vec![
        field!(StructureRow.id, "Id", Id, "Its number in the capture").only_in(&[Terminal, Csv]),
        field!(StructureRow.name, "Structure", Text, "The program's name for it"),
        field!(StructureRow.level, "Level", Text, "Whether it holds instances (top) or geometry (bottom)"),
        field!(StructureRow.bytes, "Size", Bytes, "The room that the program gave it"),
        field!(StructureRow.geometries, "Geometries", Count, "The geometries of its last build"),
        field!(StructureRow.primitives, "Primitives", Count, "Its triangles, boxes or instances"),
        field!(StructureRow.flags, "Flags", Text, "The flags of its last build"),
        field!(StructureRow.mode, "Last made by", Text, "Whether it was last built, updated or copied"),
        field!(StructureRow.erg, "Erg", Id, "The erg that last made it").only_in(&[Terminal, Csv]),
        field!(StructureRow.build_ns, "Time", Nanoseconds, "That erg's time, if it built nothing else")
            .basis(Measured),
        field!(StructureRow.built_together, "Built together", Count, "How many structures that erg built")
            .only_in(&[Csv]),
        field!(StructureRow.builds, "Builds", Count, "Its builds in the whole capture"),
        field!(StructureRow.updates, "Updates", Count, "Its updates in the whole capture"),
        field!(StructureRow.overlap_percent, "Overlap", Percent, "How much its instances lie in each other")
            .basis(Measured)
            .only_in(&[Terminal, Csv]),
        field!(StructureRow.bounds, "Bounds", Bounds, "The box around it").only_in(&[Csv]),
    ])
});

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct InstanceRow {
    /// Its position in the top-level structure.
    pub instance: u32,
    pub structure: Option<u32>,
    pub name: Option<String>,
    pub custom_index: u32,
    pub mask: u32,
    /// The matrix, in three rows of four. A null stands for a value that is not a number.
    pub transform: [Option<f32>; 12],
    /// The box in the world around the transformed box of the instance's structure.
    pub bounds: Option<rays::Bounds>,
}

pub static INSTANCES: LazyLock<Table<InstanceRow>> = LazyLock::new(|| {
    Table::new(vec![
        field!(InstanceRow.instance, "Instance", Id, "Its position in the top-level structure"),
        field!(InstanceRow.structure, "Structure id", Id, "The number of the structure that it places")
            .only_in(&[Terminal, Csv]),
        field!(InstanceRow.name, "Structure", Text, "The name of the structure that it places"),
        field!(InstanceRow.custom_index, "Custom index", Id, "The number that the program gave it"),
        field!(InstanceRow.mask, "Mask", Id, "The bits that a ray must share with it"),
        field!(InstanceRow.bounds, "Bounds", Bounds, "Its box in the world"),
        field!(InstanceRow.transform, "Transform", Text, "Its matrix, in three rows of four")
            .only_in(&[Csv, Viewer]),
    ])
});

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Overlap {
    pub instances: [u32; 2],
    pub names: [String; 2],
    /// The surface of the box that both share, and that in percent of the smaller one's.
    pub area: f64,
    pub percent: f64,
}

pub static OVERLAPS: LazyLock<Table<Overlap>> = LazyLock::new(|| {
    Table::new(vec![
        field!(Overlap.instances, "Worst overlaps", Text, "The two instances that lie in each other"),
        field!(Overlap.names, "Structures", Text, "The names of their structures").only_in(&[Terminal, Csv]),
        field!(Overlap.area, "Shared surface", Decimal, "The surface of the box that both share"),
        field!(Overlap.percent, "Of the smaller", Percent, "The shared surface over that of the smaller box"),
    ])
});

/// One build of a top-level structure.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Scene {
    pub structure: u32,
    pub name: String,
    pub erg: Option<u32>,
    pub instance_count: u32,
    /// The instances that are left out of the overlap, because their bounds are not known.
    pub unbounded: u32,
    /// The shared surface of all pairs over the surface of all boxes. Null where there are too many pairs.
    pub overlap_percent: Option<f64>,
    pub worst: Vec<Overlap>,
    /// At most 5,000 instances: those of the worst overlaps, and the largest.
    pub instances: Vec<InstanceRow>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct LiveValue {
    pub name: String,
    pub bytes: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct TraceRow {
    pub shader: ShaderId,
    pub name: String,
    /// `trace`, `callable` or `reorder`.
    pub call: String,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub payload_bytes: Option<u32>,
    /// The state that lives across the call. It is null for a shader that is too large to follow.
    pub live_bytes: Option<u32>,
    /// The values of that state, the largest first.
    pub live: Vec<LiveValue>,
    /// Whether its shader uses shader execution reordering.
    pub reorders: bool,
    /// The counter's value over the selected launches of the shader.
    pub active_threads_per_warp: Option<f64>,
    pub basis: Bases,
}

pub static TRACES: LazyLock<Table<TraceRow>> = LazyLock::new(|| {
    Table::new(vec![
        field!(TraceRow.shader, "Shader", Text, "The shader that makes the call").only_in(&[Terminal, Csv]),
        field!(TraceRow.name, "Name", Text, "That shader's name").only_in(&[Terminal, Csv]),
        field!(TraceRow.call, "Call", Text, "Whether it traces a ray, runs a callable shader or reorders"),
        field!(TraceRow.file, "File", Text, "The source file of the call").only_in(&[Csv]),
        field!(TraceRow.line, "Line", Id, "The source line of the call").only_in(&[Terminal, Csv]),
        field!(TraceRow.payload_bytes, "Payload", Bytes, "The payload or callable data, without padding"),
        field!(
            TraceRow.live_bytes,
            "Live",
            Bytes,
            "Estimated: the state that is written before the call and read after it"
        )
        .basis(Estimated),
        field!(TraceRow.reorders, "Reorders", Flag, "Whether the shader uses shader execution reordering"),
        field!(
            TraceRow.active_threads_per_warp,
            "Active threads",
            Decimal,
            "Per warp, over its launches. It needs --counters on an NVIDIA GPU"
        )
        .basis(Sampled),
        Column::new(
            "live",
            "Live values",
            Phrases,
            "The values of that state, the largest first",
            |row: &TraceRow| Value::List(row.live.iter().map(|value| value.name.to_value()).collect()),
        ),
    ])
});

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Rays {
    pub structure_count: u32,
    /// At most 5,000 structures: the top level first, and then by size.
    pub structures: Vec<StructureRow>,
    pub scene: Option<Scene>,
    pub traces: Vec<TraceRow>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct RaysQuery {
    /// The top-level structure whose instances are wanted. Without it, the one that has the most.
    pub structure: Option<u32>,
}

/// The surface area of a box.
pub fn surface([min, max]: &rays::Bounds) -> f64 {
    let [x, y, z] = [0, 1, 2].map(|axis| f64::from(max[axis]) - f64::from(min[axis]));
    2.0 * (x * y + y * z + z * x)
}

impl InstanceRow {
    /// The instance's box, unless that is unknown or no ray can meet it.
    pub fn visible_bounds(&self) -> Option<&rays::Bounds> {
        self.bounds.as_ref().filter(|_| self.mask != 0)
    }
}

impl Scene {
    pub fn sentence(&self) -> String {
        let overlap = match self.overlap_percent {
            _ if self.instance_count < 2 => "so nothing overlaps".to_owned(),
            Some(_) => format!("which overlap by {}", percent(self.overlap_percent)),
            None => {
                "whose overlap is unknown, because they have no boxes or too many lie side by side".to_owned()
            }
        };
        let left_out = (self.unbounded > 0)
            .then(|| format!(" Inactive or without known bounds, and left out: {}.", self.unbounded));
        format!(
            "{} has {}, {overlap}.{}",
            self.name,
            counted(self.instance_count, "instance"),
            left_out.unwrap_or_default()
        )
    }
}
