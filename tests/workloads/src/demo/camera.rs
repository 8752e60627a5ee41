//! The camera's orbit, as the `Frame` uniforms of `frame.glsl`.

use super::vector::{cross, normalize, subtract};
use crate::gpu::float_bytes;

pub const UNIFORM_BYTES: u64 = 64;

pub fn uniforms(frame: u32, size: u32) -> Vec<u8> {
    // Time comes from the frame number, so that every run draws the same images.
    let time_s = frame as f32 / 30.0;
    let angle_rad = 0.15 * time_s;
    let eye = [33.0 * angle_rad.sin(), 15.0, 33.0 * angle_rad.cos()];
    let forward = normalize(subtract([0.0, 2.0, 0.0], eye));
    let right = normalize(cross(forward, [0.0, 1.0, 0.0]));
    let rows = [(eye, time_s), (right, size as f32), (cross(right, forward), 0.0), (forward, 0.0)];
    float_bytes(rows.map(|([x, y, z], w)| [x, y, z, w]).as_flattened())
}
