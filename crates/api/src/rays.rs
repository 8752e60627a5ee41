//! Ray tracing: acceleration structures, their instances, and the state that lives across trace calls.

use ergscope_model::ShaderId;
use ergscope_model::rays::{Bounds, BuildMode, Level};
use ergscope_model::units::{counted, percent};
use serde::{Deserialize, Serialize};

use crate::report::Bases;

/// How many structures and instances a reply to the viewer lists.
pub const MOST_SHOWN: usize = 5000;

/// To a thousandth of the longest side, or finer.
pub fn bounds_text(bounds: Option<Bounds>) -> String {
    let Some([least, most]) = bounds else { return ergscope_model::units::UNKNOWN.to_owned() };
    let longest = least.iter().zip(most).map(|(least, most)| most - least).fold(0.0, f32::max);
    let decimals = (3.0 - longest.log10().floor()).clamp(0.0, 9.0) as usize;
    let corner = |point: [f32; 3]| point.map(|it| format!("{it:.decimals$}")).join(", ");
    format!("[{}] to [{}]", corner(least), corner(most))
}

/// A structure as its last build up to the end of the selection's scope left it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct StructureRow {
    pub id: u32,
    pub name: String,
    pub level: Level,
    /// Of the room that the program gave it.
    pub bytes: u64,
    pub flags: Vec<String>,
    pub mode: BuildMode,
    pub geometries: u32,
    /// Triangles, boxes or instances.
    pub primitives: u64,
    pub bounds: Option<Bounds>,
    /// Null for a build in a frame that was left out.
    pub erg: Option<u32>,
    /// That erg's time, if it built nothing else.
    pub build_ns: Option<u64>,
    /// How many structures that erg built.
    pub built_together: u32,
    /// In the whole capture.
    pub builds: u32,
    pub updates: u32,
    /// Of a top-level structure, as [`Scene::overlap_percent`].
    pub overlap_percent: Option<f64>,
    pub basis: Bases,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct InstanceRow {
    /// Its position in the top-level structure.
    pub instance: u32,
    pub structure: Option<u32>,
    pub name: Option<String>,
    pub custom_index: u32,
    pub mask: u32,
    /// Three rows of four. Null is no number.
    pub transform: [Option<f32>; 12],
    /// In the world, around the transformed box of its structure.
    pub bounds: Option<Bounds>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Overlap {
    pub instances: [u32; 2],
    pub names: [String; 2],
    /// The surface of the box that both share, and that in percent of the smaller one's.
    pub area: f64,
    pub percent: f64,
}

/// One build of a top-level structure.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Scene {
    pub structure: u32,
    pub name: String,
    pub erg: Option<u32>,
    pub instance_count: u32,
    /// Those that are left out of the overlap, because their bounds are not known.
    pub unbounded: u32,
    /// The shared surface of all pairs over the surface of all boxes. Null where there are too many pairs.
    pub overlap_percent: Option<f64>,
    pub worst: Vec<Overlap>,
    /// At most 5,000: those of the worst overlaps, and the largest.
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
    /// Null for a shader that is too large to follow.
    pub live_bytes: Option<u32>,
    /// The largest first.
    pub live: Vec<LiveValue>,
    /// Whether its shader uses shader execution reordering.
    pub reorders: bool,
    /// Over the selected launches of its shader.
    pub active_threads_per_warp: Option<f64>,
    pub basis: Bases,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Rays {
    pub structure_count: u32,
    /// The top level first, then by size. At most 5,000.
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

pub fn surface([least, most]: &Bounds) -> f64 {
    let [x, y, z] = [0, 1, 2].map(|axis| f64::from(most[axis]) - f64::from(least[axis]));
    2.0 * (x * y + y * z + z * x)
}

impl InstanceRow {
    /// Its box, unless that is unknown or no ray can meet it.
    pub fn visible_bounds(&self) -> Option<&Bounds> {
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

#[cfg(test)]
mod tests {
    use super::bounds_text;

    #[test]
    fn the_digits_of_bounds_follow_their_size() {
        assert_eq!(
            bounds_text(Some([[0.1; 3], [1.0, 2.0, 300.123]])),
            "[0.1, 0.1, 0.1] to [1.0, 2.0, 300.1]"
        );
        assert_eq!(
            bounds_text(Some([[0.0; 3], [0.5; 3]])),
            "[0.0000, 0.0000, 0.0000] to [0.5000, 0.5000, 0.5000]"
        );
    }
}
