//! What a probe tells of the builds of acceleration structures, and how it measures their geometry.

use ergscope_model::rays::{Bounds, BuildMode};
use serde::{Deserialize, Serialize};

use crate::record::ObjectId;

pub type Point = [f32; 3];

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StructureBuild {
    pub structure: ObjectId,
    pub mode: BuildMode,
    pub source: BuildSource,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum BuildSource {
    Copy(ObjectId),
    Input {
        is_top: bool,
        flags: String,
        geometries: u32,
        primitives: u64,
        /// With a hash of the input. The error says why it was not read.
        content: Result<(BuildInput, u64), String>,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum BuildInput {
    /// `None` without any active primitive.
    Geometry(Option<Extent>),
    Instances(Vec<Instance>),
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Instance {
    pub structure: Option<ObjectId>,
    pub custom_index: u32,
    pub mask: u32,
    pub transform: [f32; 12],
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Extent {
    pub bounds: Bounds,
    /// Those of the box along the points' principal axes.
    pub edges: [Point; 3],
}

type Vector = [f64; 3];

fn dot(a: Vector, b: Vector) -> f64 {
    (0..3).map(|at| a[at] * b[at]).sum()
}

fn unit(vector: Vector) -> Option<Vector> {
    let length = dot(vector, vector).sqrt();
    (length > 1e-150).then(|| vector.map(|it| it / length))
}

/// The direction in which the points spread most, at right angles to `other`, by power iteration.
fn widest(spread: [Vector; 3], other: Vector) -> Vector {
    let across = |it: Vector| unit([0, 1, 2].map(|at| it[at] - dot(it, other) * other[at]));
    let start = across([0.9, 0.37, 0.23]).or(across([0.0, 1.0, 0.0])).unwrap_or([1.0, 0.0, 0.0]);
    let step = |axis: Vector, _| {
        across(spread.map(|row| dot(row, axis))).filter(|it| dot(*it, other).abs() < 1e-6).unwrap_or(axis)
    };
    (0..64).fold(start, step)
}

impl Extent {
    pub fn of(points: &[Point]) -> Option<Self> {
        let all = || points.iter().map(|point| point.map(f64::from));
        let span = |axis: Vector| {
            all()
                .map(|it| dot(it, axis))
                .fold((f64::MAX, f64::MIN), |(low, high), it| (low.min(it), high.max(it)))
        };
        points.first()?;
        let mean = [0, 1, 2].map(|at| all().map(|it| it[at]).sum::<f64>() / points.len() as f64);
        let spread =
            [0, 1, 2].map(|a| [0, 1, 2].map(|b| all().map(|it| (it[a] - mean[a]) * (it[b] - mean[b])).sum()));
        let first = widest(spread, [0.0; 3]);
        let second = widest(spread, first);
        let third = [(1, 2), (2, 0), (0, 1)].map(|(a, b)| first[a] * second[b] - first[b] * second[a]);
        let edge = |axis: Vector| {
            let (low, high) = span(axis);
            axis.map(|it| (it * (high - low)) as f32)
        };
        let spans = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]].map(span);
        Some(Self {
            bounds: [spans.map(|it| it.0 as f32), spans.map(|it| it.1 as f32)],
            edges: [first, second, third].map(edge),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_diagonal_strip_gets_a_thin_box_and_a_point_an_empty_one() {
        let strip =
            Extent::of(&[[0.0, 0.0, 0.0], [0.0, 0.0, 1.0], [30.0, 40.0, 0.0], [30.0, 40.0, 1.0]]).unwrap();
        assert_eq!(strip.bounds, [[0.0; 3], [30.0, 40.0, 1.0]]);
        let lengths =
            strip.edges.map(|edge| (1000.0 * edge.iter().map(|it| it * it).sum::<f32>().sqrt()).round());
        assert_eq!(lengths, [50_000.0, 1000.0, 0.0]);
        assert_eq!((Extent::of(&[[2.0; 3]]).unwrap().edges, Extent::of(&[])), ([[0.0; 3]; 3], None));
    }
}
