//! Many small draws with several frames in flight, to measure what a profiler costs.

mod measures;
mod share;

use std::sync::mpsc::sync_channel;
use std::thread;

use anyhow::{Result, ensure};
use clap::{Args, value_parser};
use serde_json::Value;

use self::measures::Measurements;
use self::share::{BenchPasses, ThreadShare};
use crate::gpu::{Batch, Capability, ErgCounts, Gpu, Needs, RGBA8};
use crate::known_cost::check_work;
use crate::read_back::ReadBack;
use crate::runner::{Run, report};

/// This limit keeps a frame short of a driver's watchdog, even if its draws run one after another.
const MAX_DRAW_ITERATIONS: u64 = 1 << 26;

#[derive(Args, Clone, Copy)]
pub struct Bench {
    /// Draws in each frame
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = value_parser!(u32).range(1..=1_000_000))]
    draws: u32,
    /// Threads that each record a command buffer with their share of the draws
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..=64))]
    threads: u32,
    /// Loop iterations for each pixel
    #[arg(long, value_name = "N", default_value_t = 0)]
    iterations: u32,
    /// Record every frame, instead of submitting the same command buffers again
    #[arg(long)]
    rerecord: bool,
    /// Write a timestamp after every draw, and copy them out
    #[arg(long)]
    own_timestamps: bool,
    /// The same, and a pipeline-statistics query around every draw
    #[arg(long)]
    own_statistics: bool,
    /// Frames that may be unfinished at once
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = value_parser!(u32).range(1..=16))]
    in_flight: u32,
}

impl Bench {
    pub fn needs(self) -> Needs {
        Needs::all(if self.own_statistics { &[Capability::StatisticsQueries] } else { &[] })
    }

    pub fn run(self, gpu: &Gpu, size: u32, Run { frames, image, crash }: Run) -> Result<Value> {
        let Self { draws, threads, iterations, in_flight, .. } = self;
        // Tiles overlap, and cover the image less than twice.
        check_work(size, iterations, 2)?;
        ensure!(
            u64::from(draws) * u64::from(iterations) <= MAX_DRAW_ITERATIONS,
            "{draws} draws of {iterations} iterations could hang the device: pass fewer of either"
        );
        ensure!(threads <= draws, "{threads} threads cannot share {draws} draws: pass fewer threads");
        let output = gpu.image("Output", RGBA8, size)?;
        let work = BenchPasses::new(gpu, output, self)?;
        let read_back = image.map(|path| ReadBack::new(gpu, output, path)).transpose()?;
        let fences = (0..in_flight).map(|_| gpu.fence()).collect::<Result<Vec<_>>>()?;
        let mut buffers = vec![Vec::new(); fences.len()];
        let slot_of = |index: u32| (index % in_flight) as usize;
        let finish = |index| gpu.wait(fences[slot_of(index)]).map(|()| crash.after_frame(index));

        let measures = thread::scope(|scope| -> Result<_> {
            let mut workers = Vec::new();
            for thread in 0..threads {
                let mut share = ThreadShare::new(gpu, &work, thread)?;
                let (request, slots) = sync_channel(1);
                let (reply, replies) = sync_channel(1);
                scope.spawn(move || slots.iter().try_for_each(|slot| reply.send(share.record(slot)).ok()));
                workers.push((request, replies));
            }
            let mut measures = Measurements::new(frames);
            for index in 0..frames {
                if let Some(oldest) = index.checked_sub(in_flight) {
                    finish(oldest)?;
                }
                measures.begin_frame(index)?;
                let slot = slot_of(index);
                if self.rerecord || index < in_flight {
                    for (request, _) in &workers {
                        request.send(slot)?;
                    }
                    buffers[slot].clear();
                    let mut cpu_ns = 0;
                    for (_, replies) in &workers {
                        let (recorded, share_ns) = replies.recv()??;
                        buffers[slot].push(recorded);
                        cpu_ns += share_ns;
                    }
                    measures.recorded(index, cpu_ns as f64 / f64::from(draws));
                }
                let last = read_back.as_ref().filter(|_| index + 1 == frames);
                buffers[slot].extend(last.map(|read_back| read_back.commands));
                gpu.submit(&buffers[slot], Batch::default(), fences[slot])?;
            }
            (frames.saturating_sub(in_flight)..frames).try_for_each(finish)?;
            Ok(measures.finish())
        })?;

        if let Some(read_back) = read_back {
            read_back.save(gpu)?;
        }
        let mut ergs = ErgCounts::NONE;
        for recorded in &buffers[0][..threads as usize] {
            ergs += recorded.ergs;
        }
        let mut report = report(gpu, &[], ergs, 1);
        for (name, value) in measures {
            report[name] = value;
        }
        Ok(report)
    }
}
