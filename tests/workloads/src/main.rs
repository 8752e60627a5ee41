//! Small headless Vulkan programs with known answers, for testing the profiler against.
#![allow(unsafe_code)]

mod cases;
mod demo;
mod gpu;
mod known_cost;
mod limits;
mod quad;
mod runner;

use std::path::PathBuf;

use anyhow::Result;
use clap::{Parser, Subcommand, value_parser};

use crate::cases::Case;
use crate::gpu::Gpu;

#[derive(Parser)]
#[command(about)]
struct Cli {
    #[command(subcommand)]
    workload: Workload,
    /// How many frames to submit [default: 10; demo: 60; case: 3]
    #[arg(long, global = true, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    frames: Option<u32>,
    /// Write the last frame to this file, as binary PPM
    #[arg(long, global = true, value_name = "FILE")]
    image: Option<PathBuf>,
    /// The width and height of the image, in pixels
    #[arg(long, global = true, value_name = "N", value_parser = value_parser!(u32).range(32..=4096))]
    size: Option<u32>,
}

#[derive(Subcommand)]
enum Workload {
    /// One heavy draw between two runs of 25 cheap ones, in one pass
    HeavyAndCheap {
        /// Use dynamic rendering instead of a VkRenderPass
        #[arg(long)]
        dynamic: bool,
        /// Leave out the cheap draws
        #[arg(long)]
        heavy_only: bool,
        /// Loop iterations for each pixel of the heavy draw
        #[arg(long, value_name = "N")]
        iterations: Option<u32>,
    },
    /// Four full-screen draws with 1, 2, 4 and 1 units of work
    Ratio {
        /// Loop iterations for each pixel in one unit of work
        #[arg(long, value_name = "N")]
        iterations: Option<u32>,
    },
    /// Dispatches that are bound by arithmetic, latency, bandwidth, divergence and too few groups
    Limits,
    /// A deferred renderer that draws a village on an island
    Demo {
        /// Make water.frag about N times as costly, from 1 to 100; fractions count
        #[arg(long, value_name = "N", default_value_t = 1.0, value_parser = parse_cost)]
        slow_water: f32,
        /// The same for ssao.frag
        #[arg(long, value_name = "N", default_value_t = 1.0, value_parser = parse_cost)]
        slow_ssao: f32,
    },
    /// One Vulkan feature that a layer can get wrong
    Case {
        name: Case,
        /// How many draws the case `many` makes
        #[arg(long, value_name = "N", default_value_t = 5000, value_parser = value_parser!(u32).range(1..=1_000_000))]
        draws: u32,
    },
}

fn parse_cost(text: &str) -> Result<f32, &'static str> {
    text.parse().ok().filter(|cost| (1.0..=100.0).contains(cost)).ok_or("it is not a number from 1 to 100")
}

fn main() -> Result<()> {
    let cli = Cli::parse();
    let gpu = Gpu::new()?;
    let size = |default| cli.size.unwrap_or(default);
    let (program, default_frames) = match cli.workload {
        Workload::HeavyAndCheap { dynamic, heavy_only, iterations } => {
            (Some(known_cost::heavy_and_cheap(&gpu, size(512), dynamic, heavy_only, iterations)?), 10)
        }
        Workload::Ratio { iterations } => (Some(known_cost::ratio(&gpu, size(512), iterations)?), 10),
        Workload::Limits => (Some(limits::program(&gpu, size(512))?), 10),
        Workload::Demo { slow_water, slow_ssao } => {
            // On lavapipe 22.3, rasterising and blending take half of the water's time, and do not repeat.
            let water_repeats = if gpu.software { 2.0 * slow_water - 1.0 } else { slow_water };
            gpu.edit_shader("water.frag", water_repeats)?;
            gpu.edit_shader("ssao.frag", slow_ssao)?;
            (Some(demo::program(&gpu, size(if gpu.software { 512 } else { 1024 }))?), 60)
        }
        Workload::Case { name, draws } => (name.program(&gpu, size(256), draws)?, 3),
    };
    let report = runner::run(&gpu, program, cli.frames.unwrap_or(default_frames), cli.image.as_deref())?;
    println!("{report}");
    Ok(())
}
