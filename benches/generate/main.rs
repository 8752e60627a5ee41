//! Generates a capture like a game's, of any size. Nothing in it is measured.

mod counters;
mod frames;
mod shaders;

use std::path::PathBuf;

use clap::Parser;
use ergscope_capture::{Table, Writer, schema};
use ergscope_model::{About, DeviceInfo, Timing, TrackKind};

/// As many as the importers write at once.
const PART_ROWS: usize = 64 * 1024;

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
    /// The first draws, and the others dispatch beside it
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    queues: u32,
    /// How deep the passes nest
    #[arg(long, default_value_t = 2)]
    depth: u32,
    /// The time between the work of two frames
    #[arg(long, default_value_t = 300_000)]
    idle_ns: u64,
    /// 0 for no counters
    #[arg(long, default_value_t = 400_000)]
    counter_interval_ns: u64,
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

/// The rows of a table that have not been written yet.
pub struct Rows<T> {
    held: Vec<T>,
    written: u32,
}

impl<T> Default for Rows<T> {
    fn default() -> Self {
        Self { held: Vec::new(), written: 0 }
    }
}

impl<T: Table + Send + 'static> Rows<T> {
    fn next_id(&self) -> u32 {
        self.written + self.held.len() as u32
    }

    fn write(&mut self, writer: &mut Writer, least: usize) -> ergscope_capture::Result<()> {
        if self.held.len() < least {
            return Ok(());
        }
        self.written = self.next_id();
        writer.append_later(std::mem::take(&mut self.held), drop)
    }
}

fn main() -> anyhow::Result<()> {
    let shape = Shape::parse();
    let name = "Generated GPU".into();
    let driver = String::new();
    let api = "Vulkan".into();
    let devices = vec![DeviceInfo { name, driver, api, software: false, timing: Timing::Erg }];
    let mut writer =
        Writer::create(&shape.output, About { program: "generated".into(), devices, ..About::default() })?;
    let queue = |id| schema::Track::new(id, TrackKind::Queue, format!("Queue {id}"), Some(0));
    let thread = schema::Track::new(shape.queues, TrackKind::Thread, "Render".into(), None);
    writer.append(&(0..shape.queues).map(queue).chain([thread]).collect::<Vec<_>>())?;
    let mut random = fastrand::Rng::with_seed(shape.seed);
    let programs = shaders::write(&mut writer, shape.shaders, &mut random)?;
    let end_ns = frames::write(&mut writer, &shape, &programs, random.fork())?;
    if shape.counter_interval_ns > 0 {
        counters::write(&mut writer, shape.counter_interval_ns, end_ns, &mut random)?;
    }
    Ok(writer.finish()?)
}
