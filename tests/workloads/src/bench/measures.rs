//! Measures a run's speed and memory, in space that does not grow with the run's length.

use std::time::Instant;

use anyhow::{Context, Result};
use serde_json::Value;

const RSS_SAMPLES: u64 = 10;
const MAX_RECORD_SAMPLES: u32 = 1024;

pub struct Measurements {
    frames: u32,
    warm_since: Instant,
    record_ns_per_draw: Vec<f64>,
    rss_kb: Vec<u64>,
}

impl Measurements {
    pub fn new(frames: u32) -> Self {
        Self { frames, warm_since: Instant::now(), record_ns_per_draw: Vec::new(), rss_kb: Vec::new() }
    }

    pub fn begin_frame(&mut self, index: u32) -> Result<()> {
        // Each sample is from the last frame of a tenth of the run.
        while (self.rss_kb.len() as u64) < RSS_SAMPLES * u64::from(index + 1) / u64::from(self.frames) {
            self.rss_kb.push(rss_kb()?);
        }
        if index == self.warm_up_frames() {
            self.warm_since = Instant::now();
        }
        Ok(())
    }

    pub fn recorded(&mut self, index: u32, ns_per_draw: f64) {
        if index.is_multiple_of(self.frames.div_ceil(MAX_RECORD_SAMPLES)) {
            self.record_ns_per_draw.push(ns_per_draw);
        }
    }

    pub fn finish(mut self) -> [(&'static str, Value); 3] {
        let rate = f64::from(self.frames - self.warm_up_frames()) / self.warm_since.elapsed().as_secs_f64();
        self.record_ns_per_draw.sort_by(f64::total_cmp);
        let median = self.record_ns_per_draw[self.record_ns_per_draw.len() / 2];
        [
            ("frames_per_second", rate.into()),
            ("record_ns_per_draw", median.into()),
            ("rss_kb", self.rss_kb.into()),
        ]
    }

    fn warm_up_frames(&self) -> u32 {
        self.frames / 10
    }
}

pub fn thread_cpu_ns() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a `timespec` that nothing else borrows.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

fn rss_kb() -> Result<u64> {
    let status = std::fs::read_to_string("/proc/self/status").context("cannot read /proc/self/status")?;
    let value = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.strip_suffix("kB"));
    Ok(value.context("/proc/self/status has no VmRSS")?.trim().parse()?)
}
