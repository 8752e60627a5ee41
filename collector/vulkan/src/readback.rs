//! Reads a submit's results once the GPU is done with it, on the probe's thread.

use std::sync::atomic::Ordering::Relaxed;

use ergscope_model::NoticeKind;
use ergscope_model::crash::{Cause, Progress};
use ergscope_probe::clock::{ClockPair, GpuClock};
use ergscope_protocol::record::{Batch, Record};
use vulkanalia_sys as vk;

use crate::crash;
use crate::device::{Device, Queue};
use crate::ffi::check;
use crate::kit::Kit;
use crate::plan::Run;
use crate::resolve::{self, Times};
use crate::structures::{self, ARE_WANTED};

/// # Safety
/// The device is live.
unsafe fn calibrate(device: &Device, clock: &mut GpuClock) {
    let read = device.next.get_calibrated_timestamps.filter(|_| device.adapter.calibration.is_some());
    let Some(read) = read else { return };
    let domains = [vk::TimeDomainKHR::DEVICE, vk::TimeDomainKHR::CLOCK_MONOTONIC]
        .map(|time_domain| vk::CalibratedTimestampInfoKHR { time_domain, ..Default::default() });
    clock.calibrate(ergscope_platform::now_ns(), || {
        let mut times = [0; 2];
        let mut deviation_ns = 0;
        // SAFETY: the extension is enabled and supports both domains.
        check(unsafe { read(device.handle, 2, domains.as_ptr(), times.as_mut_ptr(), &mut deviation_ns) })
            .ok()?;
        Some((deviation_ns, ClockPair { ticks: times[0], host_ns: times[1] }))
    });
}

/// A submit that the GPU may still be running.
pub struct Pending {
    pub number: u64,
    pub at_ns: u64,
    /// Each run, and whether its first stamp comes after the batch's semaphore waits.
    pub runs: Vec<(Run, bool)>,
    /// The reason, where the submit is not timed.
    pub kit: Result<Kit, &'static str>,
}

impl Pending {
    /// Stands for the memory that it holds, in ops.
    pub fn weight(runs: &[&Run]) -> usize {
        let mut weight = 2048;
        runs.iter().for_each(|run| run.visit(&mut |recorded| weight += recorded.lists.ops.len()));
        weight
    }

    /// If a crash has cut it short, how far each run had come.
    fn progress_at_crash(&mut self, device: &Device) -> Option<Vec<Vec<Progress>>> {
        let (watch, kit) = device.watch.as_ref().zip(self.kit.as_ref().ok())?;
        let runs: Vec<_> = self.runs.iter().map(|(run, _)| run).collect();
        let cause = watch.wait(device, kit.fence, &runs, &kit.cells)?;
        let _alive = Some(device.alive.read()).filter(|alive| **alive)?;
        // SAFETY: `alive` is held.
        let all = runs
            .iter()
            .zip(&kit.cells)
            .map(|(run, cell)| unsafe { crash::crumbs::progress(run, cell) })
            .collect();
        // A GPU that hangs may still come to write its queries.
        std::mem::forget(std::mem::replace(
            &mut self.kit,
            Err(if cause == Cause::Hang { "the GPU hung" } else { "the device was lost" }),
        ));
        Some(all)
    }

    pub fn read(mut self, device: &Device, queue: &Queue) -> Vec<Record> {
        let progress = self.progress_at_crash(device);
        let crash = progress.as_ref().and_then(|_| crash::report(device));
        let mut progress = progress.into_iter().flatten();
        let count = self.runs.iter().map(|(run, _)| run.word_count()).sum();
        let mut ticks = self.kit.and_then(|kit| kit.ticks(device, count));
        let seen_ns = ergscope_platform::now_ns();
        let mut rest = ticks.as_deref_mut().map_err(|reason| *reason);
        let valid_bits =
            device.adapter.families.get(queue.family as usize).map_or(64, |f| f.timestamp_valid_bits);
        let mut clock = device.clock.lock();
        if let Some(_alive) =
            Some(device.alive.read()).filter(|alive| **alive && !ergscope_probe::is_exiting())
        {
            // SAFETY: `alive` is held.
            unsafe { calibrate(device, &mut clock) };
        }
        let mut batches: Vec<Batch> = Vec::new();
        for (run, starts_after_waits) in &self.runs {
            let times = rest.as_mut().map_err(|reason| *reason).map(|rest| {
                let (stamps, counts) = rest
                    .split_off_mut(..run.word_count())
                    .unwrap_or_default()
                    .split_at_mut(run.stamp_count());
                clock.convert(stamps, valid_bits, self.at_ns..seen_ns, queue.last_end_ns.load(Relaxed));
                let last = stamps.len() - 1;
                queue.last_end_ns.store(stamps[last], Relaxed);
                Times {
                    start_ns: stamps[0],
                    starts_after_waits: *starts_after_waits,
                    end_ns: stamps[last],
                    stamps_ns: &stamps[1..last],
                    counts,
                }
            });
            let alive = device.alive.read();
            // SAFETY: `alive` is held, and a run that has times has finished.
            let built =
                ARE_WANTED.then(|| unsafe { structures::built(device, run, times.is_ok() && *alive) });
            let built = built.unwrap_or_default();
            let progress = progress.next().unwrap_or_default();
            let counts = times.as_ref().ok().filter(|_| *alive).map(|it| it.counts);
            let mut batch = Batch { structure_builds: built, progress, ..resolve::batch(run, times) };
            // SAFETY: `alive` is held.
            device.snapshots.iter().for_each(|it| unsafe { it.read(run, counts, &mut batch) });
            drop(alive);
            batches.push(batch);
            run.arrive();
        }
        let estimated = (rest.is_ok() && !clock.is_calibrated()).then(|| Record::Notice {
            kind: NoticeKind::ClockEstimated,
            detail: String::new(),
            count: 1,
        });
        let submit = Record::Submit { queue: queue.id, number: self.number, at_ns: self.at_ns, batches };
        crash.into_iter().chain([submit]).chain(estimated).collect()
    }
}
