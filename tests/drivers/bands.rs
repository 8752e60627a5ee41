//! What the bands of the workloads must do to each pixel, worked out from their description.

use ergscope_harness::*;
use serde_json::{Value, json};

/// The label, the colour, the eighths that it covers, its depth, and the eighths of its hole.
type Band = (&'static str, [f64; 4], std::ops::Range<u32>, f64, u32);
/// Those of each of the four targets.
type Values = [Vec<f64>; 4];

const BANDS: [Band; 5] = [
    ("Floor", [0.25, 0.5, 0.75, 1.0], 0..6, 0.5, 0),
    ("Wall", [0.0, 1.0, 0.0, 1.0], 2..8, 0.75, 0),
    ("Glass", [1.0, 0.0, 0.0, 0.5], 1..4, 0.25, 0),
    ("Fence", [1.0, 1.0, 0.0, 1.0], 0..5, 0.125, 3),
    ("Sky", [0.0, 0.0, 1.0, 1.0], 0..8, 0.0625, 0),
];
pub const BAND_TARGETS: [&str; 4] = ["Output", "Glow", "Depth", "Depth, stencil"];

/// For each band that covers this eighth: its label, its outcome, and the values of the four targets before and after.
fn known(eighth: u32) -> Vec<(&'static str, &'static str, [Values; 2])> {
    let mut values = [vec![0.1, 0.1, 0.2, 0.0], vec![0.1, 0.1, 0.2, 0.0], vec![1.0], vec![0.0]];
    let covering = BANDS.into_iter().filter(|it| it.2.contains(&eighth));
    let draw = |(name, colour, _, depth, hole): (_, [f64; 4], _, _, _)| {
        let before = values.clone();
        let outcome = match () {
            _ if eighth < hole => "discarded",
            _ if name == "Sky" && values[3] == [1.0] => "failed_stencil",
            _ if depth > values[2][0] => "failed_depth",
            _ => "passed",
        };
        if outcome == "passed" {
            for (target, gain) in values.iter_mut().zip([1.0, 8.0]) {
                for (at, value) in target.iter_mut().enumerate() {
                    *value = colour[3] * if at == 3 { 1.0 } else { gain * colour[at] }
                        + (1.0 - colour[3]) * *value;
                }
            }
            values[2][0] = if name == "Glass" { values[2][0] } else { depth };
            values[3][0] = if name == "Floor" { 1.0 } else { values[3][0] };
        }
        (name, outcome, [before, values.clone()])
    };
    covering.map(draw).collect()
}

/// `history` is that of one of [`BAND_TARGETS`]. Without tests, it lists only the bands that changed the pixel.
pub fn check_bands(history: &[Value], target: usize, eighth: u32, is_tested: bool) {
    let draws: Vec<_> = history.iter().filter(|it| it["shader_names"][0] == "band.vert").collect();
    let mut known = known(eighth);
    known.retain(|(.., [before, after])| is_tested || before[target] != after[target]);
    let context = format!("target {target}, eighth {eighth}: {}", json!(history));
    assert_eq!(draws.len(), known.len(), "{context}");
    // One step of eight bits, or of a half float near 0.2. Depth and stencil are exact.
    let tolerance = [1.0 / 255.0, 1.0 / 4096.0, 0.0, 0.0][target];
    for (draw, (name, outcome, values)) in draws.into_iter().zip(known) {
        assert!(draw["pass"].as_str().unwrap().contains(name), "{context}");
        assert_eq!(draw["outcome"], json!(is_tested.then_some(outcome)), "{context}");
        for (field, known) in ["before", "after"].into_iter().zip(values) {
            let found: Vec<f64> = serde_json::from_value(draw[field].clone()).unwrap();
            let is_near = found.iter().zip(&known[target]).all(|(a, b)| (a - b).abs() <= tolerance);
            assert!(
                is_near && found.len() == known[target].len(),
                "{name} {field} {:?}, {context}",
                known[target]
            );
        }
    }
}

/// Of the first `targets`, in a capture of bands that are 72 pixels wide: their edges and the image's cut through tiles.
pub fn check_all_bands(sandbox: &Sandbox, targets: usize) {
    let rows = sandbox.rows("targets");
    for (target, name) in BAND_TARGETS.into_iter().enumerate().take(targets) {
        assert!(
            rows[target]["name"] == name && rows[target]["width"] == 72 && rows[target]["height"] == 72,
            "{rows:?}"
        );
        for eighth in 0..8 {
            let pixel = format!("{},{}", 9 * eighth + 8 * (eighth % 2), 10 * eighth + 1);
            check_bands(
                &sandbox.rows(&format!("pixel --target {target} --pixel {pixel}")),
                target,
                eighth,
                false,
            );
        }
    }
}
