//! Lays out the island: what stands where, and which instances share a draw.

use std::f32::consts::TAU;
use std::ops::Range;

use super::meshes::{Mesh, Meshes, ground_height};
use super::vector::Vec3;

/// An instance's position and angle, and then its tint and scale.
type Instance = [f32; 8];

/// The instances of a mesh that one draw shows.
pub struct Object {
    pub mesh: Mesh,
    pub instances: Range<u32>,
    /// How near the village square the object comes, which decides the cascades that it is drawn into.
    pub nearest_radius: f32,
}

#[derive(Default)]
pub struct Scene {
    pub meshes: Meshes,
    pub instances: Vec<Instance>,
    pub terrain: Vec<Object>,
    pub buildings: Vec<Object>,
    pub props: Vec<Object>,
    pub foliage: Vec<Object>,
    pub characters: Vec<Object>,
    pub lights: Vec<Object>,
    pub water: Vec<Object>,
    pub domes: Vec<Object>,
    pub chimneys: Vec<Vec3>,
    random_state: u32,
}

impl Scene {
    pub fn new() -> Self {
        let mut scene = Self::default();
        scene.add_terrain();
        scene.add_buildings();
        scene.add_lamps();
        scene.add_rocks();
        scene.add_foliage();
        scene.add_characters();
        let disc = scene.meshes.disc();
        let sphere = scene.meshes.sphere(24);
        scene.water = vec![scene.object(&disc, &[instance([0.0; 3], 0.0, [1.0; 3], 400.0)])];
        scene.domes = vec![scene.object(&sphere, &[instance([0.0, 1.4, 0.0], 0.0, [0.2, 0.7, 1.0], 2.6)])];
        scene
    }

    fn add_terrain(&mut self) {
        const SIDE: f32 = 13.0;
        for chunk in 0..16 {
            let corner = [chunk % 4, chunk / 4].map(|index| (index - 2) as f32 * SIDE);
            let mesh = self.meshes.terrain(corner, SIDE, 10);
            let object = self.object(&mesh, &[instance([0.0; 3], 0.0, [1.0; 3], 1.0)]);
            let [x, z] = corner.map(|start| 0f32.clamp(start, start + SIDE));
            self.terrain.push(Object { nearest_radius: x.hypot(z), ..object });
        }
    }

    fn add_buildings(&mut self) {
        let houses = [1.3, 2.2, 1.3, 3.1].map(|height| (self.meshes.house(height), height));
        for index in 0..18 {
            let (radius, turns) =
                if index < 7 { (6.2, index as f32 / 7.0) } else { (10.2, index as f32 / 11.0) };
            let angle = (turns + 0.07) * TAU;
            let position @ [x, y, z] = on_ground(radius, angle);
            let (mesh, height) = &houses[index % houses.len()];
            let tint = [self.random(0.75..0.95), self.random(0.65..0.8), self.random(0.45..0.7)];
            let object = self.object(mesh, &[instance(position, angle, tint, 1.0)]);
            self.buildings.push(object);
            if index % 3 == 0 {
                let (sin, cos) = angle.sin_cos();
                self.chimneys.push([x + 0.5 * cos + 0.3 * sin, y + height + 1.2, z + 0.3 * cos - 0.5 * sin]);
            }
        }
        let tower = self.meshes.tower();
        for (radius, angle, scale) in [(13.5, 2.35, 1.1), (17.0, 3.65, 0.75)] {
            let object =
                self.object(&tower, &[instance(on_ground(radius, angle), 0.0, [0.8, 0.78, 0.75], scale)]);
            self.buildings.push(object);
        }
    }

    fn add_lamps(&mut self) {
        let lamp = self.meshes.lamp();
        let volume = self.meshes.sphere(10);
        for (radius, count) in [(3.9, 6), (8.2, 10), (12.6, 12)] {
            let mut lamps = Vec::new();
            for index in 0..count {
                let position @ [x, y, z] = on_ground(radius, index as f32 * TAU / count as f32);
                lamps.push(instance(position, 0.0, [1.0; 3], 1.0));
                let color = [1.0, self.random(0.4..0.65), 0.15];
                let reach = self.random(2.2..4.5);
                let light = self.object(&volume, &[instance([x, y + 1.5, z], 0.0, color, reach)]);
                self.lights.push(light);
            }
            let object = self.object(&lamp, &lamps);
            self.props.push(object);
        }
    }

    fn add_rocks(&mut self) {
        let rock = self.meshes.sphere(6);
        for (angle, count) in [(0.5, 7), (1.3, 4), (5.0, 10), (5.9, 3)] {
            let rocks = self.scatter(count, 16.0..19.0, angle, [0.4; 3], 0.3..0.9);
            let object = self.object(&rock, &rocks);
            self.props.push(object);
        }
    }

    fn add_foliage(&mut self) {
        let pine = self.meshes.pine();
        let oak = self.meshes.oak();
        for (grove, count) in [2, 4, 7, 10, 16, 24, 28, 20, 12, 8, 5, 2].into_iter().enumerate() {
            let radii = if count >= 16 { 12.5..21.0 } else { 12.0..16.0 };
            let trees = self.scatter(count, radii, (grove as f32 + 0.5) * TAU / 12.0, [1.0; 3], 0.6..1.1);
            let object = self.object(if grove % 3 == 1 { &oak } else { &pine }, &trees);
            self.foliage.push(object);
        }
    }

    fn add_characters(&mut self) {
        let character = self.meshes.character();
        for index in 0..14 {
            let radius = [3.1, 4.5, 8.5][index % 3];
            let angle = index as f32 * 2.4;
            let tint = [0.0, 2.1, 4.2].map(|phase| 0.5 + 0.45 * (angle + phase).cos());
            let object = self.object(&character, &[instance(on_ground(radius, angle), angle, tint, 0.9)]);
            self.characters.push(object);
        }
    }

    fn scatter(
        &mut self,
        count: u32,
        radii: Range<f32>,
        angle: f32,
        tint: Vec3,
        scales: Range<f32>,
    ) -> Vec<Instance> {
        let place = |_| {
            let position = on_ground(self.random(radii.clone()), angle + self.random(-0.26..0.26));
            let shade = self.random(0.7..1.0);
            instance(
                position,
                self.random(0.0..TAU),
                tint.map(|channel| channel * shade),
                self.random(scales.clone()),
            )
        };
        (0..count).map(place).collect()
    }

    fn object(&mut self, mesh: &Mesh, instances: &[Instance]) -> Object {
        let first = self.instances.len() as u32;
        self.instances.extend(instances);
        let nearest_radius = instances.iter().map(|at| at[0].hypot(at[2])).fold(f32::MAX, f32::min);
        Object { mesh: mesh.clone(), instances: first..self.instances.len() as u32, nearest_radius }
    }

    /// Draws from a linear congruential generator with a fixed seed, so that every run builds the same scene.
    fn random(&mut self, range: Range<f32>) -> f32 {
        self.random_state = self.random_state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        range.start + (range.end - range.start) * (self.random_state >> 8) as f32 / (1 << 24) as f32
    }
}

fn instance([x, y, z]: Vec3, angle: f32, [r, g, b]: Vec3, scale: f32) -> Instance {
    [x, y, z, angle, r, g, b, scale]
}

fn on_ground(radius: f32, angle: f32) -> Vec3 {
    let x = radius * angle.sin();
    let z = radius * angle.cos();
    [x, ground_height(x, z), z]
}
