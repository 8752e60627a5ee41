//! Builds the scene's meshes into one vertex array and one index array.

use std::f32::consts::{PI, TAU};
use std::ops::Range;

use super::vector::{Vec3, cross, normalize, subtract};

const WHITE: Vec3 = [1.0; 3];
const WOOD: Vec3 = [0.3, 0.18, 0.1];
const ROOF: Vec3 = [0.6, 0.16, 0.09];

#[derive(Clone)]
pub struct Mesh {
    /// The mesh's indices if it is `indexed`, and otherwise its vertices.
    pub range: Range<u32>,
    pub indexed: bool,
}

#[derive(Default)]
pub struct Meshes {
    /// Each vertex has a position, a normal and a colour, each padded to four floats.
    pub vertices: Vec<[f32; 12]>,
    pub indices: Vec<u32>,
}

/// Shapes the island: a plateau for the village, with hills behind it and the sea all round.
pub fn ground_height(x: f32, z: f32) -> f32 {
    let step = |from: f32, to: f32, value: f32| {
        let t = ((value - from) / (to - from)).clamp(0.0, 1.0);
        t * t * (3.0 - 2.0 * t)
    };
    let radius = x.hypot(z);
    let hill = |cx: f32, cz: f32, width: f32| (-((x - cx).hypot(z - cz) / width).powi(2)).exp();
    let bumps = 0.4 * (0.6 * x).sin() * (0.5 * z + 1.0).sin() + 0.15 * (1.3 * x + 0.9 * z).sin();
    let relief = 8.0 * hill(-10.0, -16.0, 6.0) + 5.0 * hill(5.0, -17.0, 5.5) + bumps;
    1.2 + relief * step(10.0, 15.0, radius) - 5.0 * step(11.0, 27.0, radius)
}

impl Meshes {
    pub fn terrain(&mut self, [x0, z0]: [f32; 2], side: f32, cells: u32) -> Mesh {
        self.indexed(|meshes| {
            let first = meshes.vertices.len() as u32;
            for (row, column) in (0..=cells).flat_map(|row| (0..=cells).map(move |column| (row, column))) {
                let x = x0 + side * column as f32 / cells as f32;
                let z = z0 + side * row as f32 / cells as f32;
                let slope = |dx, dz| ground_height(x - dx, z - dz) - ground_height(x + dx, z + dz);
                meshes.vertex(
                    [x, ground_height(x, z), z],
                    normalize([slope(0.5, 0.0), 1.0, slope(0.0, 0.5)]),
                    WHITE,
                );
                if row < cells && column < cells {
                    let corner = first + row * (cells + 1) + column;
                    meshes
                        .indices
                        .extend([0, cells + 1, 1, 1, cells + 1, cells + 2].map(|offset| corner + offset));
                }
            }
        })
    }

    pub fn house(&mut self, height: f32) -> Mesh {
        self.unindexed(|meshes| {
            meshes.lathe([0.0; 2], 4, WHITE, &[(1.35, -0.5), (1.35, height)]);
            meshes.lathe([0.0; 2], 4, ROOF, &[(0.0, height), (1.65, height), (0.0, height + 1.2)]);
            meshes.lathe([0.5, 0.3], 4, WOOD, &[(0.2, height), (0.2, height + 1.2), (0.0, height + 1.2)]);
        })
    }

    pub fn tower(&mut self) -> Mesh {
        self.indexed(|meshes| {
            meshes.lathe([0.0; 2], 20, WHITE, &[(1.2, -1.0), (0.95, 4.6), (1.25, 4.9), (1.25, 5.8)]);
            meshes.lathe(
                [0.0; 2],
                20,
                [0.12, 0.25, 0.45],
                &[(0.0, 5.8), (1.55, 5.8), (0.6, 7.0), (0.0, 8.6)],
            );
        })
    }

    pub fn pine(&mut self) -> Mesh {
        self.indexed(|meshes| {
            meshes.lathe([0.0; 2], 3, WOOD, &[(0.15, -0.3), (0.12, 0.7)]);
            for (radius, base) in [(0.8, 0.5), (0.55, 1.4)] {
                meshes.lathe([0.0; 2], 6, [0.08, 0.28, 0.1], &[(radius, base), (0.0, base + 1.5)]);
            }
        })
    }

    pub fn oak(&mut self) -> Mesh {
        self.indexed(|meshes| {
            meshes.lathe([0.0; 2], 3, WOOD, &[(0.18, -0.3), (0.12, 1.0)]);
            meshes.lathe([0.0; 2], 6, [0.42, 0.4, 0.07], &ball(0.85, 1.5, 4));
        })
    }

    pub fn character(&mut self) -> Mesh {
        self.indexed(|meshes| {
            for x in [-0.11, 0.11] {
                meshes.lathe([x, 0.0], 4, [0.15; 3], &[(0.08, 0.0), (0.1, 0.5)]);
            }
            meshes.lathe([0.0; 2], 8, WHITE, &[(0.3, 0.45), (0.22, 0.95), (0.0, 1.05)]);
            meshes.lathe([0.0; 2], 8, WHITE, &ball(0.17, 1.17, 4));
        })
    }

    pub fn lamp(&mut self) -> Mesh {
        self.unindexed(|meshes| {
            meshes.lathe([0.0; 2], 4, [0.05; 3], &[(0.07, -0.3), (0.05, 1.4)]);
            // Colours above 1 glow.
            meshes.lathe([0.0; 2], 4, [2.0, 1.5, 0.7], &ball(0.17, 1.5, 2));
        })
    }

    pub fn sphere(&mut self, sides: u32) -> Mesh {
        self.indexed(|meshes| meshes.lathe([0.0; 2], sides, WHITE, &ball(1.0, 0.0, sides / 2)))
    }

    pub fn disc(&mut self) -> Mesh {
        self.unindexed(|meshes| meshes.lathe([0.0; 2], 12, WHITE, &[(1.0, 0.0), (0.0, 0.0)]))
    }

    fn indexed(&mut self, build: impl FnOnce(&mut Self)) -> Mesh {
        let first = self.indices.len() as u32;
        build(self);
        Mesh { range: first..self.indices.len() as u32, indexed: true }
    }

    fn unindexed(&mut self, build: impl FnOnce(&mut Self)) -> Mesh {
        let mut part = Self::default();
        build(&mut part);
        let first = self.vertices.len() as u32;
        self.vertices.extend(part.indices.iter().map(|&index| part.vertices[index as usize]));
        Mesh { range: first..self.vertices.len() as u32, indexed: false }
    }

    /// Turns a profile of (radius, height) points about an upright axis, with flat faces.
    fn lathe(&mut self, [x, z]: [f32; 2], sides: u32, color: Vec3, profile: &[(f32, f32)]) {
        let point = |(radius, y): (f32, f32), side: u32| {
            let (sin, cos) = ((side as f32 + 0.5) * TAU / sides as f32).sin_cos();
            [x + radius * sin, y, z + radius * cos]
        };
        for pair in profile.windows(2) {
            let low = pair[0];
            let high = pair[1];
            for side in 0..sides {
                let corners =
                    [point(low, side), point(low, side + 1), point(high, side + 1), point(high, side)];
                let normal =
                    normalize(cross(subtract(corners[2], corners[0]), subtract(corners[3], corners[1])));
                let first = self.vertices.len() as u32;
                for corner in corners {
                    self.vertex(corner, normal, color);
                }
                // A face that meets the axis is one triangle.
                for (radius, triangle) in [(low.0, [0, 1, 2]), (high.0, [0, 2, 3])] {
                    if radius > 1e-4 {
                        self.indices.extend(triangle.map(|corner| first + corner));
                    }
                }
            }
        }
    }

    fn vertex(&mut self, [x, y, z]: Vec3, [nx, ny, nz]: Vec3, [r, g, b]: Vec3) {
        self.vertices.push([x, y, z, 0.0, nx, ny, nz, 0.0, r, g, b, 0.0]);
    }
}

fn ball(radius: f32, center_y: f32, rings: u32) -> Vec<(f32, f32)> {
    let ring = |ring| (ring as f32 * PI / rings as f32).sin_cos();
    (0..=rings).map(ring).map(|(sin, cos)| (radius * sin, center_y - radius * cos)).collect()
}
