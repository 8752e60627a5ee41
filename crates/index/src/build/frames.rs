//! Reads the frames, sums up their work, and chooses the typical one.

use ergscope_api::LaneKind;
use ergscope_capture::schema;

use super::lanes::Row;
use super::spans::Compiles;
use super::{Builder, Step, check_id, require};
use crate::layout::*;
use crate::mipmap::{self, Maximum};
use crate::ranges::hull;
use crate::sum::{TimeSum, Work};

impl Builder<'_> {
    pub(super) fn read_frames(&mut self, compiles: &Compiles) -> Step {
        let tables = self.tables;
        let arrays = self.space.view(&self.offsets)?;
        let series = self.catalog.fast_counters().next().map(|counter| arrays.counter_series(counter));
        let mut stored = self.space.array(0);
        let mut last = None::<FrameRecord>;
        tables.rows(|id, row: schema::Frame| {
            let schema::Frame { start_ns, duration_ns, first_erg, first_pass, .. } = row;
            check_id(id, row.id)?;
            self.interval(start_ns, duration_ns)?;
            let follows = |last: FrameRecord| last.ergs().end == first_erg && last.passes().end == first_pass;
            require(last.is_none_or(follows), "it does not follow on from the frame before")?;
            self.check_ergs(first_erg, row.erg_count)?;
            let passes =
                arrays.passes().get(first_pass as usize..first_pass as usize + row.pass_count as usize);
            let passes = passes.ok_or("its passes do not exist")?;
            let all = arrays.ergs();
            let ergs = || (first_erg..first_erg + row.erg_count).map(|id| all.get(id));
            let sampled_percent = series.as_ref().and_then(|series| {
                let ns = hull(
                    ergs()
                        .filter_map(|erg| erg.gpu_interval())
                        .chain(passes.iter().filter_map(PassRecord::span)),
                )?;
                (series.covered_ns(&ns) * 100).checked_div(ns.end - ns.start)
            });
            let lane = Row { on_gpu: false, track: None, kind: LaneKind::Frames, depth: 0 };
            self.lanes.place(lane, id, start_ns, duration_ns)?;
            // Work that was written before the snapshots began may have kept its times.
            let is_disturbed = row.disturbed == Some(true);
            let one = |ns| TimeSum::one(optional_time(ns).filter(|_| !is_disturbed));
            let frame = FrameRecord {
                start_ns,
                duration_ns,
                work: Work {
                    ergs: ergs().map(|erg| one(erg.gpu_time_ns)).sum(),
                    unattributed: passes.iter().map(|pass| one(pass.unattributed_ns)).sum(),
                },
                sampled_percent: sampled_percent.unwrap_or(0),
                program_frame: row.program_frame.unwrap_or(id.into()),
                compiles: compiles.during(start_ns..start_ns + duration_ns),
                compiles_before: last.map_or(0, |last| last.compiles_before + last.compiles),
                disturbed: u32::from(is_disturbed),
                disturbed_before: last.map_or(0, |last| last.disturbed_before + last.disturbed),
                first_erg,
                first_pass,
            };
            Ok(stored.push(*last.insert(frame))?)
        })?;
        self.offsets.frames = stored.finish()?;

        let arrays = self.space.view(&self.offsets)?;
        let frames = arrays.frames();
        let heights =
            mipmap::build(frames.len(), |at| Maximum { value: frames[at].duration_ns, position: at as u64 });
        self.offsets.frame_duration_mipmap = self.space.put(&heights)?;
        let mut durations_ns: Vec<_> =
            frames.iter().filter(|it| it.disturbed == 0).map(|frame| frame.duration_ns).collect();
        durations_ns.sort_unstable();
        self.catalog.median_frame_ns = crate::stats::median(&durations_ns).map(|ns| ns.round() as u64);
        self.catalog.typical_frame = typical_frame(frames);
        Ok(())
    }
}

/// The frame of median length among those that do the usual amount of work. Frame 0 holds the start-up, and
/// where submits are frames, many may be mere uploads. Where sets of counters take turns, it has the first set.
/// If it can, it has no compile.
fn typical_frame(frames: &[FrameRecord]) -> Option<u32> {
    let mut candidates: Vec<_> =
        (0..).zip(frames).skip(1).filter(|(_, frame)| frame.work.ergs.count > 0).collect();
    if candidates.iter().any(|(_, frame)| frame.disturbed == 0) {
        candidates.retain(|(_, frame)| frame.disturbed == 0);
    }
    if candidates.is_empty() {
        if frames.first()?.work.ergs.count > 0 {
            return Some(0);
        }
        // An import may have frames and passes alone.
        let mut by_length: Vec<_> = (0..).zip(frames).map(|(id, frame)| (frame.duration_ns, id)).collect();
        return Some(by_length.select_nth_unstable((frames.len() - 1) / 2).1.1);
    }
    candidates.sort_by_key(|(_, frame)| frame.work.ergs.count);
    let mut ergs_left = candidates.iter().map(|(_, frame)| i64::from(frame.work.ergs.count)).sum::<i64>() / 2;
    let (_, middle) = candidates.iter().find(|(_, frame)| {
        ergs_left -= i64::from(frame.work.ergs.count);
        ergs_left < 0
    })?;
    let usual_ergs = middle.work.ergs.count;
    candidates.retain(|(_, frame)| frame.work.ergs.count >= usual_ergs - usual_ergs / 4);
    if candidates.iter().any(|(_, frame)| frame.compiles == 0) {
        candidates.retain(|(_, frame)| frame.compiles == 0);
    }
    let best_sampled = candidates.iter().map(|(_, frame)| frame.sampled_percent).max()?;
    candidates.retain(|(_, frame)| frame.sampled_percent == best_sampled);
    candidates.sort_by_key(|(_, frame)| frame.duration_ns);
    candidates.get((candidates.len() - 1) / 2).map(|(id, _)| *id)
}
