//! A view of boxes from outside, in parallel projection, and how many of them share a point behind each pixel.

use std::ops::Range;

use ergscope_model::rays::Bounds;

use crate::geometry::Size;

type Vector = [f64; 3];

/// A heat map's cells grow until all boxes together cover no more than this many, which bounds its cost.
const MAX_CELLS: f64 = 600_000.0;

fn dot(a: Vector, b: Vector) -> f64 {
    (0..3).map(|at| a[at] * b[at]).sum()
}

pub struct Camera {
    /// The world's directions that point to the right, downwards and into the screen.
    axes: [Vector; 3],
    centre: Vector,
    /// The number of pixels to a unit of the world.
    scale: f64,
    middle_px: [f64; 2],
}

/// How many boxes at most share a point behind each cell.
pub struct Depths {
    pub cell_px: f64,
    pub columns: usize,
    pub counts: Vec<u32>,
}

/// A place where the ray behind a cell enters or leaves a box.
struct Crossing {
    column: usize,
    depth: f64,
    face: Face,
}

/// At one depth, boxes end, then flat ones come and go, and then boxes begin. Boxes that only touch then never overlap.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Face {
    Exit,
    FlatEntry,
    FlatExit,
    Entry,
}

impl Camera {
    /// Y is up. At a zoom of 1, all boxes fit however they are turned.
    pub fn new(boxes: &[Bounds], [yaw, pitch]: [i32; 2], zoom: f64, Size { width, height }: Size) -> Self {
        let end = |side: usize, pick: fn(f64, f64) -> f64| {
            [0, 1, 2].map(|axis| {
                boxes.iter().map(|bounds| f64::from(bounds[side][axis])).reduce(pick).unwrap_or(0.0)
            })
        };
        let min = end(0, f64::min);
        let max = end(1, f64::max);
        let diagonal = [0, 1, 2].map(|axis| max[axis] - min[axis]);
        let (sin_yaw, cos_yaw) = f64::from(yaw).to_radians().sin_cos();
        let (sin_pitch, cos_pitch) = f64::from(pitch).to_radians().sin_cos();
        Self {
            axes: [
                [cos_yaw, 0.0, -sin_yaw],
                [sin_pitch * sin_yaw, -cos_pitch, sin_pitch * cos_yaw],
                [-cos_pitch * sin_yaw, -sin_pitch, -cos_pitch * cos_yaw],
            ],
            centre: [0, 1, 2].map(|axis| (min[axis] + max[axis]) / 2.0),
            scale: zoom * width.min(height) / dot(diagonal, diagonal).sqrt().max(1e-30),
            middle_px: [width / 2.0, height / 2.0],
        }
    }

    pub fn looking_at(self, [min, max]: &Bounds) -> Self {
        Self { centre: [0, 1, 2].map(|axis| (f64::from(min[axis]) + f64::from(max[axis])) / 2.0), ..self }
    }

    /// Where the box's corners are on the screen. Bit `n` of a corner's index chooses its side on axis `n`.
    fn corners(&self, bounds: &Bounds) -> [[f64; 2]; 8] {
        std::array::from_fn(|corner| {
            let point = [0, 1, 2].map(|axis| f64::from(bounds[corner >> axis & 1][axis]) - self.centre[axis]);
            [0, 1].map(|at| self.middle_px[at] + self.scale * dot(point, self.axes[at]))
        })
    }

    /// The box's twelve edges on the screen.
    pub fn edges(&self, bounds: &Bounds) -> impl Iterator<Item = [[f64; 2]; 2]> + use<> {
        let corners = self.corners(bounds);
        let pairs = (0..8).flat_map(|from| [1, 2, 4].map(|bit| (from, from | bit)));
        pairs.filter(|(from, to)| from != to).map(move |(from, to)| [corners[from], corners[to]])
    }

    /// Where the ray behind a pixel is inside the box.
    pub fn crossing(&self, bounds: &Bounds, px: [f64; 2]) -> Option<Range<f64>> {
        let [x, y] = [0, 1].map(|at| (px[at] - self.middle_px[at]) / self.scale);
        let mut enters = f64::MIN;
        let mut leaves = f64::MAX;
        for (axis, centre) in self.centre.into_iter().enumerate() {
            let origin = centre + x * self.axes[0][axis] + y * self.axes[1][axis];
            let [a, b] = [0, 1].map(|side| (f64::from(bounds[side][axis]) - origin) / self.axes[2][axis]);
            enters = enters.max(a.min(b));
            leaves = leaves.min(a.max(b));
        }
        (enters <= leaves).then_some(enters..leaves)
    }

    /// The pixels on the screen that the box may cover.
    fn cover(&self, bounds: &Bounds) -> [Range<f64>; 2] {
        let corners = self.corners(bounds);
        [0, 1].map(|at| {
            let along = corners.iter().map(|corner| corner[at].clamp(0.0, 2.0 * self.middle_px[at]));
            along.clone().fold(f64::MAX, f64::min)..along.fold(0.0, f64::max)
        })
    }

    /// Sweeps along the ray behind each cell, and keeps the most boxes that it is inside at once.
    pub fn depths(&self, boxes: &[Bounds]) -> Depths {
        let covers: Vec<_> = boxes.iter().map(|bounds| self.cover(bounds)).collect();
        let area: f64 = covers.iter().map(|[x, y]| (x.end - x.start) * (y.end - y.start)).sum();
        let cell_px = (area / MAX_CELLS).sqrt().ceil().max(1.0);
        let [columns, rows] = self.middle_px.map(|half| (2.0 * half / cell_px).ceil() as usize);
        let cells = |px: &Range<f64>| (px.start / cell_px) as usize..(px.end / cell_px).ceil() as usize;
        let mut counts = vec![0; columns * rows];
        let mut events = Vec::new();
        for row in 0..rows {
            for (bounds, [x, _]) in boxes.iter().zip(&covers).filter(|(_, [_, y])| cells(y).contains(&row)) {
                for column in cells(x) {
                    let Some(inside) =
                        self.crossing(bounds, [column, row].map(|cell| (cell as f64 + 0.5) * cell_px))
                    else {
                        continue;
                    };
                    let (entry, exit) = if inside.is_empty() {
                        (Face::FlatEntry, Face::FlatExit)
                    } else {
                        (Face::Entry, Face::Exit)
                    };
                    events.push(Crossing { column, depth: inside.start, face: entry });
                    events.push(Crossing { column, depth: inside.end, face: exit });
                }
            }
            events.sort_unstable_by(|a, b| {
                a.column.cmp(&b.column).then(a.depth.total_cmp(&b.depth)).then(a.face.cmp(&b.face))
            });
            let mut open = 0u32;
            for Crossing { column, face, .. } in events.drain(..) {
                let step = if matches!(face, Face::Entry | Face::FlatEntry) { 1 } else { -1 };
                open = open.saturating_add_signed(step);
                counts[row * columns + column] = open.max(counts[row * columns + column]);
            }
        }
        Depths { cell_px, columns, counts }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn boxes_behind_each_other_are_no_overlap_from_any_side() {
        let cube = |z: f32| [[0.0, 0.0, z], [2.0, 2.0, z + 2.0]];
        for degrees in [[0, 0], [30, 20], [90, 0], [200, -80]] {
            let max = |boxes: &[Bounds]| {
                Camera::new(boxes, degrees, 1.0, Size { width: 90.0, height: 60.0 })
                    .depths(boxes)
                    .counts
                    .into_iter()
                    .max()
            };
            assert_eq!(max(&[cube(0.0), cube(2.0), cube(5.0)]), Some(1), "{degrees:?}");
            assert_eq!(max(&[cube(0.0), cube(1.0), cube(1.5), cube(3.5)]), Some(3), "{degrees:?}");
        }
    }
}
