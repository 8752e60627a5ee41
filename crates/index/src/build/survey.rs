//! A first look at the ergs, for what must be known before their time can be split: which programs ran, and when
//! several queues of the sampled GPU were at work.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use ergscope_capture::{Batch, Sorter, schema};
use ergscope_model::PassKind;

use super::builder::Builder;
use super::error::{BuildError, BuildResult};
use super::passes;
use crate::layout::{ErgRecord, NO_ID, optional_time};

const ERG_COLUMNS: [&str; 5] = ["program", "track", "start_ns", "duration_ns", "gpu_time_ns"];
const PASS_COLUMNS: [&str; 4] = ["kind", "track", "start_ns", "duration_ns"];

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct BusyTime {
    start_ns: u64,
    end_ns: u64,
    track: u64,
}

/// The times in which each sampled track was at work.
struct BusyTimes {
    /// Each track's latest busy time. Work that touches it lengthens it, which leaves far fewer to sort.
    last: Vec<Option<Range<u64>>>,
    sorter: Sorter<BusyTime, u64>,
}

impl BusyTimes {
    #[inline]
    fn add(&mut self, track: usize, ns: Range<u64>) -> BuildResult {
        match &mut self.last[track] {
            Some(last) if (last.start..=last.end).contains(&ns.start) => last.end = last.end.max(ns.end),
            last => return last.replace(ns).map_or(Ok(()), |ended| self.store(track, ended)),
        }
        Ok(())
    }

    fn store(&mut self, track: usize, ns: Range<u64>) -> BuildResult {
        self.sorter.push(BusyTime { start_ns: ns.start, end_ns: ns.end, track: track as u64 })
    }

    /// Visits the start and the end of each time in which several tracks are busy, in order.
    fn overlaps(mut self, mut visit: impl FnMut([u64; 2]) -> BuildResult) -> BuildResult {
        for (track, last) in std::mem::take(&mut self.last).into_iter().enumerate() {
            if let Some(ns) = last {
                self.store(track, ns)?;
            }
        }

        let mut latest_end_ns = 0;
        let mut latest_track = u64::MAX;
        // The latest end on any other track than `latest_track`.
        let mut other_end_ns = 0;
        let mut open = None::<[u64; 2]>;
        self.sorter.drain(|BusyTime { start_ns, end_ns, track }| {
            let until_ns = end_ns.min(if latest_track == track { other_end_ns } else { latest_end_ns });
            match &mut open {
                _ if until_ns <= start_ns => {}
                Some([_, end_ns]) if *end_ns >= start_ns => *end_ns = until_ns.max(*end_ns),
                open => open.replace([start_ns, until_ns]).map_or(Ok(()), &mut visit)?,
            }
            if latest_track != track {
                other_end_ns = other_end_ns.max(latest_end_ns.min(end_ns));
            }
            if (end_ns, track) > (latest_end_ns, latest_track) {
                latest_end_ns = end_ns;
                latest_track = track;
            }
            Ok::<_, BuildError>(())
        })?;
        open.map_or(Ok(()), visit)
    }
}

#[derive(Default)]
struct Intervals {
    track: Vec<u32>,
    start_ns: Vec<u64>,
    duration_ns: Vec<u64>,
}

impl Intervals {
    fn of(batch: &Batch) -> Result<Self, String> {
        Ok(Self {
            track: batch.u32s("track", false)?,
            start_ns: batch.u64s("start_ns", true)?,
            duration_ns: batch.u64s("duration_ns", true)?,
        })
    }
}

/// The columns that the survey reads.
pub struct SurveyedColumns {
    pub ergs: &'static [&'static str],
    pub passes: &'static [&'static str],
}

impl Builder<'_> {
    /// Times matter to the survey only if the sampled GPU has several queues.
    fn can_queues_overlap(&self) -> bool {
        self.sampled_tracks.iter().filter(|&&is_sampled| is_sampled).count() > 1
    }

    fn is_sampled(&self, track: u32) -> bool {
        self.sampled_tracks.get(track as usize) == Some(&true)
    }

    pub fn surveyed_columns(&self) -> SurveyedColumns {
        if self.can_queues_overlap() {
            SurveyedColumns { ergs: &ERG_COLUMNS, passes: &PASS_COLUMNS }
        } else {
            SurveyedColumns { ergs: &ERG_COLUMNS[..1], passes: &[] }
        }
    }

    /// Adds the ergs' times to `busy`. Returns for each program whether any erg ran it.
    fn survey_ergs(&self, busy: &mut BusyTimes) -> BuildResult<Vec<bool>> {
        let needs_times = self.can_queues_overlap();
        let prepare = |batch: &Batch| {
            let intervals = if needs_times { Intervals::of(batch)? } else { Intervals::default() };
            Ok((batch.u32s("program", true)?, intervals, batch.u64s("gpu_time_ns", true)?))
        };
        let mut has_run = vec![false; self.catalog.programs.len()];
        self.tables.columns::<schema::Erg, _>(self.surveyed_columns().ergs, prepare, |_, columns, row| {
            let (programs, intervals, gpu_times_ns) = columns;
            if let Some(has_run) = has_run.get_mut(programs[row] as usize) {
                *has_run = true;
            }
            if !needs_times || !self.is_sampled(intervals.track[row]) {
                return Ok(());
            }
            let erg = ErgRecord {
                start_ns: intervals.start_ns[row],
                duration_ns: intervals.duration_ns[row],
                gpu_time_ns: gpu_times_ns[row],
                pass: NO_ID,
                is_sampled: true,
            };
            erg.gpu_interval().map_or(Ok(()), |ns| busy.add(intervals.track[row] as usize, ns))
        })?;
        Ok(has_run)
    }

    /// A pass with timestamps of its own counts as work, because its ergs may have none.
    fn survey_passes(&self, busy: &mut BusyTimes) -> BuildResult {
        let prepare = |batch: &Batch| Ok((batch.texts("kind", false)?, Intervals::of(batch)?));
        self.tables.columns::<schema::Pass, _>(&PASS_COLUMNS, prepare, |_, (kinds, intervals), row| {
            let track = intervals.track[row];
            if self.is_sampled(track)
                && passes::kind(kinds, row) != PassKind::Range
                && let Some(start_ns) = optional_time(intervals.start_ns[row])
                && let Some(duration_ns) = optional_time(intervals.duration_ns[row])
            {
                busy.add(track as usize, start_ns..start_ns + duration_ns)?;
            }
            Ok(())
        })
    }

    /// A wrong row is passed over here, and refused when its table is read whole.
    pub fn survey(&mut self) -> BuildResult {
        let sorter = Sorter::new(|busy: &BusyTime| busy.start_ns);
        let mut busy = BusyTimes { last: vec![None; self.sampled_tracks.len()], sorter };
        let has_run = self.survey_ergs(&mut busy)?;
        if self.can_queues_overlap() {
            self.survey_passes(&mut busy)?;
        }
        for (program, has_run) in self.catalog.programs.iter_mut().zip(has_run) {
            program.has_run = has_run;
        }

        let mut overlaps = self.file.array(0);
        busy.overlaps(|ns| Ok(overlaps.push(ns)?))?;
        self.offsets.queue_overlaps = overlaps.finish()?;
        Ok(())
    }
}
