//! Translucent squares, which overlap so that an image shows every draw and their order.

use std::ops::Range;

use crate::gpu::{Blend, Commands, GraphicsDescription};

/// The push constants of `quad.glsl`.
#[derive(Clone, Copy)]
pub struct Quad {
    pub color: [f32; 4],
    pub center_ndc: [f32; 2],
    pub half_size_ndc: f32,
    pub angle_rad: f32,
    pub depth: f32,
    pub iterations: u32,
}

impl Quad {
    /// Returns cell `index` of a grid with `count` cells, grown and turned to overlap its neighbours.
    pub fn tile(index: u32, count: u32) -> Self {
        let columns = (count as f32).sqrt().ceil() as u32;
        let cell_ndc = 1.8 / columns as f32;
        let channel = |phase: f32| 0.55 + 0.45 * (index as f32 * 2.4 + phase).cos();
        Self {
            color: [channel(0.0), channel(2.1), channel(4.2), 0.6],
            center_ndc: [index % columns, index / columns].map(|cell| (cell as f32 + 0.5) * cell_ndc - 0.9),
            half_size_ndc: 0.65 * cell_ndc,
            angle_rad: 0.2 + 0.1 * (index % 4) as f32,
            // Near and far alternate, so that a depth test hides parts of later tiles.
            depth: [0.3, 0.5][index as usize % 2],
            iterations: 0,
        }
    }

    /// Returns a quad that covers the image, in the colour of tile `index`.
    pub fn full_screen(index: u32) -> Self {
        Self { center_ndc: [0.0; 2], half_size_ndc: 1.0, angle_rad: 0.0, ..Self::tile(index, 1) }
    }

    pub fn constants(self) -> [f32; 10] {
        let Self { color: [r, g, b, a], center_ndc: [x, y], half_size_ndc, angle_rad, depth, iterations } =
            self;
        [r, g, b, a, x, y, half_size_ndc, angle_rad, depth, iterations as f32]
    }

    pub fn push(self, commands: &mut Commands) {
        commands.push(&self.constants());
    }

    pub fn draw(self, commands: &mut Commands) {
        self.push(commands);
        commands.draw(0..6, 0..1);
    }
}

pub fn draw_tiles(commands: &mut Commands, indices: Range<u32>, count: u32) {
    for index in indices {
        Quad::tile(index, count).draw(commands);
    }
}

pub fn shaded_by(fragment: &str) -> GraphicsDescription<'_> {
    GraphicsDescription {
        vertex: "quad.vert",
        fragment: Some(fragment),
        blend: Blend::Alpha,
        ..GraphicsDescription::default()
    }
}
