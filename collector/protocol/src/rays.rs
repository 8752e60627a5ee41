//! What a probe tells of the builds of acceleration structures, and how it measures their geometry.

use std::array::from_fn;

use ergscope_model::rays::{Bounds, BuildMode};
use serde::{Deserialize, Serialize};

use crate::record::ObjectId;

pub type Point = [f32; 3];

/// One build, update or copy of an acceleration structure.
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
        /// What the structure was built from, with a hash of it. The error says why the input was not read.
        content: Result<(BuildInput, u64), String>,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum BuildInput {
    /// The extent of a bottom-level structure's geometry, or `None` if no primitive is active.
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
    /// The edges of the box that lies along the points' principal axes.
    pub edges: [Point; 3],
}

type Vector = [f64; 3];

fn dot(a: Vector, b: Vector) -> f64 {
    (0..3).map(|at| a[at] * b[at]).sum()
}

fn unit(vector: Vector) -> Option<Vector> {
    /// A shorter vector is taken to be zero, because its square would underflow.
    const MIN_LENGTH: f64 = 1e-150;
    let length = dot(vector, vector).sqrt();
    (length > MIN_LENGTH).then(|| vector.map(|component| component / length))
}

const AXES: [Vector; 3] = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];

fn cross(a: Vector, b: Vector) -> Vector {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}

/// Finds, by power iteration, the direction at right angles to `other` in which the points spread most.
fn principal_axis(covariance: [Vector; 3], other: Vector) -> Vector {
    const ITERATIONS: usize = 64;
    /// The iteration starts from a direction that no usual geometry is at right angles to.
    const SKEWED: Vector = [0.9, 0.37, 0.23];
    const MAX_COSINE: f64 = 1e-6;

    let perpendicular =
        |vector: Vector| unit(from_fn(|axis| vector[axis] - dot(vector, other) * other[axis]));
    let mut direction = perpendicular(SKEWED).or(perpendicular(AXES[1])).unwrap_or(AXES[0]);
    for _ in 0..ITERATIONS {
        let next = perpendicular(covariance.map(|row| dot(row, direction)));
        direction = next.filter(|next| dot(*next, other).abs() < MAX_COSINE).unwrap_or(direction);
    }
    direction
}

impl Extent {
    /// Measures a set of points. An empty set has no extent.
    pub fn of(points: &[Point]) -> Option<Self> {
        if points.is_empty() {
            return None;
        }
        let vectors = || points.iter().map(|point| point.map(f64::from));
        let range_along = |direction: Vector| {
            let distances = vectors().map(|point| dot(point, direction));
            distances
                .fold((f64::MAX, f64::MIN), |(low, high), distance| (low.min(distance), high.max(distance)))
        };

        let mean: Vector =
            from_fn(|axis| vectors().map(|point| point[axis]).sum::<f64>() / points.len() as f64);
        let covariance = from_fn(|a| {
            from_fn(|b| vectors().map(|point| (point[a] - mean[a]) * (point[b] - mean[b])).sum())
        });
        let first = principal_axis(covariance, [0.0; 3]);
        let second = principal_axis(covariance, first);
        let edge = |direction: Vector| {
            let (low, high) = range_along(direction);
            direction.map(|component| (component * (high - low)) as f32)
        };

        let ranges = AXES.map(range_along);
        Some(Self {
            bounds: [ranges.map(|(low, _)| low as f32), ranges.map(|(_, high)| high as f32)],
            edges: [first, second, cross(first, second)].map(edge),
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
        let lengths = strip
            .edges
            .map(|edge| (1000.0 * edge.iter().map(|side| side * side).sum::<f32>().sqrt()).round());
        assert_eq!(lengths, [50_000.0, 1000.0, 0.0]);
        assert_eq!((Extent::of(&[[2.0; 3]]).unwrap().edges, Extent::of(&[])), ([[0.0; 3]; 3], None));
    }
}
