//! Generates a capture like a game's, of any size. Nothing in it is measured.

mod counters;
mod frames;
mod shaders;

use std::path::PathBuf;

use clap::Parser;
use ergscope_capture::{CaptureBuilder, Writer};
use ergscope_model::{About, DeviceInfo, Timing};

#[derive(Parser)]
pub struct Shape {
    output: PathBuf,
    #[arg(long)]
    ergs: u32,
    /// The ergs of a frame, before a tenth of them are culled
    #[arg(long, default_value_t = 2200)]
    frame_ergs: u32,
    #[arg(long, default_value_t = 20_000, value_parser = clap::value_parser!(u32).range(10..))]
    shaders: u32,
    /// The first queue draws, and the others dispatch beside it
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    queues: u32,
    /// How deep the passes nest
    #[arg(long, default_value_t = 2)]
    depth: u32,
    /// The time between the work of two frames
    #[arg(long, default_value_t = 300_000)]
    idle_ns: u64,
    /// The length of a counter's samples, or 0 for no counters
    #[arg(long, default_value_t = 400_000)]
    counter_interval_ns: u64,
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

fn main() -> anyhow::Result<()> {
    let shape = Shape::parse();
    let device = DeviceInfo {
        name: "Generated GPU".into(),
        driver: String::new(),
        api: "Vulkan".into(),
        software: false,
        timing: Timing::Erg,
    };
    let about = About { program: "generated".into(), devices: vec![device], ..About::default() };
    let mut writer = Writer::create(&shape.output, about)?;
    let mut builder = CaptureBuilder::new();
    let mut random = fastrand::Rng::with_seed(shape.seed);

    let programs = shaders::generate(&mut builder, shape.shaders, &mut random)?;
    // This frees the shaders' code before the ergs need the memory.
    builder.flush(&mut writer)?;

    let end_ns = frames::generate(&mut builder, &mut writer, &shape, programs, random.fork())?;
    if shape.counter_interval_ns > 0 {
        counters::generate(&mut builder, &mut writer, shape.counter_interval_ns, end_ns, &mut random)?;
    }

    builder.flush(&mut writer)?;
    Ok(writer.finish()?)
}
