//! Samples a GPU's hardware counters while any program runs on it.
//!
//! The recorder runs this as a process of its own, so that a fault in the vendor's library costs only the
//! counters. Another vendor's source would send the same records.

#![allow(unsafe_code)]

mod device;
mod hardware;
pub mod host;
mod link;
pub mod metrics;
pub mod plan;
mod sensors;
mod stream;
mod turns;

use std::io::Read;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

pub use device::{Gpu, gpus};
use ergscope_cupti::{Cupti, Error};
use ergscope_model::NoticeKind;
use ergscope_protocol::record::Record;
use link::Link;
use plan::Plan;

pub struct Options<'a> {
    pub cupti: Option<&'a Path>,
    pub gpu: u32,
    pub interval: Duration,
    pub one_set: bool,
}

/// Samples until the recorder shuts its side of `socket`. Whatever fails becomes a notice.
pub fn run(options: &Options, socket: UnixStream) -> std::io::Result<()> {
    let mut incoming = socket.try_clone()?;
    let link = Arc::new(Link::new(socket));
    let watched = Arc::clone(&link);
    std::thread::spawn(move || {
        let _ = incoming.read(&mut [0]);
        watched.stop();
    });
    match choose(options.gpu) {
        Err(problem) => link.notice(NoticeKind::NoCounters, problem, 1),
        Ok(gpu) => std::thread::scope(|scope| {
            scope.spawn(|| {
                if let Err(error) = sensors::sample(&gpu, &link) {
                    link.notice(
                        NoticeKind::SomeCounters,
                        format!("NVML gives no clocks or power ({error})"),
                        1,
                    );
                }
            });
            if let Err(error) = sample(options, &gpu, &link) {
                link.notice(NoticeKind::NoCounters, error, 1);
            }
            link.ready();
        }),
    }
    link.send(&Record::Flushed);
    Ok(())
}

fn choose(number: u32) -> Result<Gpu, String> {
    let gpus = gpus()?;
    let none = || format!("there is no GPU {number}; the NVIDIA driver finds {}, counted from 0", gpus.len());
    gpus.get(number as usize).cloned().ok_or_else(none)
}

fn sample(options: &Options, gpu: &Gpu, link: &Link) -> Result<(), Box<dyn std::error::Error>> {
    let chip = hardware::chip(Cupti::load(options.cupti.ok_or(Error::NotFound)?)?, gpu.number)?;
    let mut plan = plan::plan(&chip)?;
    if plan.sets.is_empty() {
        return Err(format!("this CUPTI can sample none of them on the chip {}", chip.name).into());
    }
    if let Some(advice) = plan.what_a_newer_cupti_adds(&chip) {
        link.notice(NoticeKind::SomeCounters, advice, 1);
    }
    if options.one_set {
        plan.sets.truncate(1);
    }
    Ok(turns::sample(&chip, gpu, &plan, options.interval, link)?)
}

/// Takes hold of the counters for a moment, and returns the chip's name and what it can sample.
pub fn examine(cupti: &Path, gpu: &Gpu) -> ergscope_cupti::Result<(String, Plan)> {
    let chip = hardware::chip(Cupti::load(cupti)?, gpu.number)?;
    let plan = plan::plan(&chip)?;
    if let Some(set) = plan.sets.first() {
        hardware::Hardware::take(chip.cupti, gpu.number, set, Duration::from_millis(1), plan.counts_cycles)?
            .start()?;
    }
    Ok((chip.name, plan))
}
