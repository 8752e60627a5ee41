//! A view of boxes from outside, in parallel projection, and how many of them share a point behind each pixel.

use std::ops::Range;

use ergscope_model::rays::Bounds;

type Vector = [f64; 3];

/// For one heat map. Its cells grow until the boxes cover no more than this.
const MOST_CELLS: f64 = 600_000.0;

fn dot(a: Vector, b: Vector) -> f64 {
    (0..3).map(|at| a[at] * b[at]).sum()
}

pub struct Camera {
    /// To the right, downwards and into the screen.
    axes: [Vector; 3],
    centre: Vector,
    /// Pixels to a unit of the world.
    scale: f64,
    middle_px: [f64; 2],
}

/// How many boxes at most share a point behind each cell.
pub struct Depths {
    pub cell_px: f64,
    pub columns: usize,
    pub counts: Vec<u32>,
}

impl Camera {
    /// Y is up. At a zoom of 1, all boxes fit however they are turned.
    pub fn new(boxes: &[Bounds], degrees: [i32; 2], zoom: f64, (width, height): (f64, f64)) -> Self {
        let end = |side: usize, pick: fn(f64, f64) -> f64| {
            [0, 1, 2].map(|axis| boxes.iter().map(|it| f64::from(it[side][axis])).reduce(pick).unwrap_or(0.0))
        };
        let least = end(0, f64::min);
        let most = end(1, f64::max);
        let diagonal = [0, 1, 2].map(|axis| most[axis] - least[axis]);
        let [(sin_yaw, cos_yaw), (sin_pitch, cos_pitch)] =
            degrees.map(|it| f64::from(it).to_radians().sin_cos());
        Self {
            axes: [
                [cos_yaw, 0.0, -sin_yaw],
                [sin_pitch * sin_yaw, -cos_pitch, sin_pitch * cos_yaw],
                [-cos_pitch * sin_yaw, -sin_pitch, -cos_pitch * cos_yaw],
            ],
            centre: [0, 1, 2].map(|axis| (least[axis] + most[axis]) / 2.0),
            scale: zoom * width.min(height) / dot(diagonal, diagonal).sqrt().max(1e-30),
            middle_px: [width / 2.0, height / 2.0],
        }
    }

    pub fn looking_at(self, [least, most]: &Bounds) -> Self {
        Self { centre: [0, 1, 2].map(|axis| (f64::from(least[axis]) + f64::from(most[axis])) / 2.0), ..self }
    }

    fn corners(&self, bounds: &Bounds) -> [[f64; 2]; 8] {
        std::array::from_fn(|corner| {
            let point = [0, 1, 2].map(|axis| f64::from(bounds[corner >> axis & 1][axis]) - self.centre[axis]);
            [0, 1].map(|at| self.middle_px[at] + self.scale * dot(point, self.axes[at]))
        })
    }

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
            let along = corners.iter().map(|it| it[at].clamp(0.0, 2.0 * self.middle_px[at]));
            along.clone().fold(f64::MAX, f64::min)..along.fold(0.0, f64::max)
        })
    }

    pub fn depths(&self, boxes: &[Bounds]) -> Depths {
        let covers: Vec<_> = boxes.iter().map(|it| self.cover(it)).collect();
        let area: f64 = covers.iter().map(|[x, y]| (x.end - x.start) * (y.end - y.start)).sum();
        let cell_px = (area / MOST_CELLS).sqrt().ceil().max(1.0);
        let [columns, rows] = self.middle_px.map(|half| (2.0 * half / cell_px).ceil() as usize);
        let cells = |px: &Range<f64>| (px.start / cell_px) as usize..(px.end / cell_px).ceil() as usize;
        let mut counts = vec![0; columns * rows];
        let mut events = Vec::new();
        for row in 0..rows {
            for (bounds, [x, _]) in boxes.iter().zip(&covers).filter(|(_, [_, y])| cells(y).contains(&row)) {
                for column in cells(x) {
                    let Some(inside) =
                        self.crossing(bounds, [column, row].map(|it| (it as f64 + 0.5) * cell_px))
                    else {
                        continue;
                    };
                    // At one depth, boxes end, then flat ones come and go, then boxes begin.
                    let (first, last) = if inside.is_empty() { (1, 2) } else { (3, 0) };
                    events.extend([(column, inside.start, first, 1), (column, inside.end, last, -1)]);
                }
            }
            events.sort_unstable_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)).then(a.2.cmp(&b.2)));
            let mut open = 0u32;
            for (column, .., step) in events.drain(..) {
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
            let most = |boxes: &[Bounds]| {
                Camera::new(boxes, degrees, 1.0, (90.0, 60.0)).depths(boxes).counts.into_iter().max()
            };
            assert_eq!(most(&[cube(0.0), cube(2.0), cube(5.0)]), Some(1), "{degrees:?}");
            assert_eq!(most(&[cube(0.0), cube(1.0), cube(1.5), cube(3.5)]), Some(3), "{degrees:?}");
        }
    }
}
