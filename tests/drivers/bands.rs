//! What the workload `bands` must do to each pixel, worked out from its description and not from a driver.
//!
//! It draws five vertical bands over each other. Their edges lie at eighths of the image's width.

use std::ops::Range;

use ergscope_harness::*;
use serde_json::{Value, json};

struct Band {
    label: &'static str,
    colour: [f64; 4],
    /// The eighths of the width that the band covers.
    eighths: Range<u32>,
    depth: f64,
    /// The band's shader discards the pixels of this many eighths, from the left.
    discarded_eighths: u32,
}

#[rustfmt::skip]
const BANDS: [Band; 5] = [
    Band { label: "Floor", colour: [0.25, 0.5, 0.75, 1.0], eighths: 0..6, depth: 0.5,    discarded_eighths: 0 },
    Band { label: "Wall",  colour: [0.0, 1.0, 0.0, 1.0],   eighths: 2..8, depth: 0.75,   discarded_eighths: 0 },
    Band { label: "Glass", colour: [1.0, 0.0, 0.0, 0.5],   eighths: 1..4, depth: 0.25,   discarded_eighths: 0 },
    Band { label: "Fence", colour: [1.0, 1.0, 0.0, 1.0],   eighths: 0..5, depth: 0.125,  discarded_eighths: 3 },
    Band { label: "Sky",   colour: [0.0, 0.0, 1.0, 1.0],   eighths: 0..8, depth: 0.0625, discarded_eighths: 0 },
];

const TARGETS: [&str; 4] = ["Output", "Glow", "Depth", "Depth, stencil"];
const OUTPUT: usize = 0;
const GLOW: usize = 1;
const DEPTH: usize = 2;
const STENCIL: usize = 3;
/// The error allowed in each target: one step of eight bits, one of a half float near 0.2, and none for the last two.
const TOLERANCES: [f64; 4] = [1.0 / 255.0, 1.0 / 4096.0, 0.0, 0.0];
/// The shader writes its colour to the glow target this many times as bright.
const GLOW_GAIN: f64 = 8.0;
/// At this width and height, the edges of the bands and of the image cut through the tiles of a snapshot.
const IMAGE_SIZE: u32 = 72;

/// The channels of one pixel in each of [`TARGETS`].
type Pixel = [Vec<f64>; 4];

struct ExpectedDraw {
    label: &'static str,
    outcome: &'static str,
    before: Pixel,
    after: Pixel,
}

impl Band {
    fn outcome(&self, eighth: u32, pixel: &Pixel) -> &'static str {
        if eighth < self.discarded_eighths {
            "discarded"
        } else if self.label == "Sky" && pixel[STENCIL] == [1.0] {
            "failed_stencil"
        } else if self.depth > pixel[DEPTH][0] {
            "failed_depth"
        } else {
            "passed"
        }
    }

    fn write_to(&self, pixel: &mut Pixel) {
        let [red, green, blue, alpha] = self.colour;
        for (target, gain) in [(OUTPUT, 1.0), (GLOW, GLOW_GAIN)] {
            let source = [gain * red, gain * green, gain * blue, 1.0];
            for (channel, source) in pixel[target].iter_mut().zip(source) {
                *channel = alpha * source + (1.0 - alpha) * *channel;
            }
        }
        if self.label != "Glass" {
            pixel[DEPTH][0] = self.depth;
        }
        if self.label == "Floor" {
            pixel[STENCIL][0] = 1.0;
        }
    }
}

fn expected_draws(eighth: u32) -> Vec<ExpectedDraw> {
    let clear_colour = vec![0.1, 0.1, 0.2, 0.0];
    let mut pixel = [clear_colour.clone(), clear_colour, vec![1.0], vec![0.0]];
    let mut draws = Vec::new();
    for band in BANDS.iter().filter(|band| band.eighths.contains(&eighth)) {
        let before = pixel.clone();
        let outcome = band.outcome(eighth, &pixel);
        if outcome == "passed" {
            band.write_to(&mut pixel);
        }
        draws.push(ExpectedDraw { label: band.label, outcome, before, after: pixel.clone() });
    }
    draws
}

/// Checks the history of a pixel in one of [`TARGETS`]. Only a pixel that was tested in a live run has the outcome of
/// each draw. Any other lists just the draws that changed it.
pub fn check_bands(history: &[Value], target: usize, eighth: u32, is_tested: bool) {
    let draws: Vec<_> = history.iter().filter(|change| change["shader_names"][0] == "band.vert").collect();
    let mut expected = expected_draws(eighth);
    expected.retain(|draw| is_tested || draw.before[target] != draw.after[target]);
    let context = format!("target {target}, eighth {eighth}: {}", json!(history));
    assert_eq!(draws.len(), expected.len(), "{context}");

    for (draw, expected) in draws.into_iter().zip(expected) {
        let label = expected.label;
        assert!(string(&draw["pass"]).contains(label), "{context}");
        assert_eq!(draw["outcome"], json!(is_tested.then_some(expected.outcome)), "{context}");
        for (field, channels) in [("before", &expected.before[target]), ("after", &expected.after[target])] {
            let found: Vec<f64> = serde_json::from_value(draw[field].clone()).unwrap();
            let is_near = found.iter().zip(channels).all(|(a, b)| (a - b).abs() <= TOLERANCES[target]);
            assert!(is_near && found.len() == channels.len(), "{label} {field} {channels:?}, {context}");
        }
    }
}

/// Checks a pixel of each eighth in the first `target_count` targets of the sandbox's capture.
pub fn check_all_bands(sandbox: &Sandbox, target_count: usize) {
    let rows = sandbox.rows("targets");
    for (target, name) in TARGETS.into_iter().enumerate().take(target_count) {
        let row = &rows[target];
        assert!(row["name"] == name && row["width"] == IMAGE_SIZE && row["height"] == IMAGE_SIZE, "{rows:?}");
        for eighth in 0..8 {
            // The pixel lies at the left and at the right edge of an eighth by turns, and in another row each time.
            let x = 9 * eighth + 8 * (eighth % 2);
            let y = 10 * eighth + 1;
            let history = sandbox.rows(&format!("pixel --target {target} --pixel {x},{y}"));
            check_bands(&history, target, eighth, false);
        }
    }
}
