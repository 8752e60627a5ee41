//! Generates counters that wander, sampled from the capture's start to its end.

use ergscope_capture::builder::{NewCounter, NewSample, Reading};
use ergscope_capture::{CaptureBuilder, Result, Writer};
use fastrand::Rng;

/// Each counter's name, and the highest percentage that it reaches. The stalls together must stay below 100.
const COUNTERS: [(&str, f32); 8] = [
    ("sm_throughput", 100.0),
    ("occupancy", 100.0),
    ("dram_throughput", 100.0),
    ("l2_hit_rate", 100.0),
    ("shader_busy", 100.0),
    ("pixel_warp_share", 100.0),
    ("stall_long_scoreboard", 45.0),
    ("stall_short_scoreboard", 45.0),
];
/// The width of the range in which a level moves from one sample to the next.
const STEP: f32 = 0.3;

pub fn generate(
    builder: &mut CaptureBuilder,
    writer: &mut Writer,
    interval_ns: u64,
    end_ns: u64,
    random: &mut Rng,
) -> Result<()> {
    let template = NewCounter { unit: "%", source: "generated", device: Some(0), ..NewCounter::default() };
    let counters = COUNTERS
        .map(|(name, max_percent)| (builder.add_counter(NewCounter { name, ..template }), max_percent));

    let mut levels = [0.5f32; COUNTERS.len()];
    for start_ns in (0..end_ns).step_by(interval_ns as usize) {
        for (level, (counter, max_percent)) in levels.iter_mut().zip(counters) {
            *level = (*level + (random.f32() - 0.5) * STEP).clamp(0.0, 1.0);
            let reading = Reading::Single(*level * max_percent);
            builder
                .add_sample(counter, NewSample { start_ns, duration_ns: interval_ns, reading, weight: None });
        }
        builder.write_full_parts(Some(writer))?;
    }
    Ok(())
}
