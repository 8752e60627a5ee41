//! Counters that wander, sampled from the start to the end.

use ergscope_capture::{Result, Writer, schema};
use fastrand::Rng;

use crate::{PART_ROWS, Rows};

const NAMES: [&str; 8] = [
    "sm_throughput",
    "occupancy",
    "dram_throughput",
    "l2_hit_rate",
    "shader_busy",
    "pixel_warp_share",
    "stall_long_scoreboard",
    "stall_short_scoreboard",
];

pub fn write(writer: &mut Writer, interval_ns: u64, end_ns: u64, random: &mut Rng) -> Result<()> {
    let counter = |(id, name): (u32, &str)| {
        let name = name.into();
        let unit = "%".into();
        let source = "generated".into();
        schema::Counter { id, name, unit, source, device: Some(0), kind: None, process: None }
    };
    writer.append(&(0..).zip(NAMES).map(counter).collect::<Vec<_>>())?;
    let mut samples = Rows::default();
    let mut levels = [0.5f32; NAMES.len()];
    for start_ns in (0..end_ns).step_by(interval_ns as usize) {
        for (counter, (level, name)) in (0..).zip(levels.iter_mut().zip(NAMES)) {
            *level = (*level + (random.f32() - 0.5) * 0.3).clamp(0.0, 1.0);
            let value = Some(*level * if name.starts_with("stall") { 45.0 } else { 100.0 });
            samples.held.push(schema::CounterSample {
                counter,
                start_ns,
                duration_ns: interval_ns,
                value,
                weight: None,
                exact_value: None,
            });
        }
        samples.write(writer, PART_ROWS)?;
    }
    samples.write(writer, 0)
}
