//! A first look at the ergs, for what must be known before their time can be split: which programs ran, and when
//! several queues of the sampled GPU were at work.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use ergscope_capture::{Batch, Sorter, schema};
use ergscope_model::PassKind;

use super::{Builder, Fault, Step, passes};
use crate::layout::*;

const ERG_COLUMNS: [&str; 5] = ["program", "track", "start_ns", "duration_ns", "gpu_time_ns"];
const PASS_COLUMNS: [&str; 4] = ["kind", "track", "start_ns", "duration_ns"];

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Stretch {
    start_ns: u64,
    end_ns: u64,
    track: u64,
}

/// The times in which each sampled track was at work.
struct Busy {
    /// Work that touches a track's last stretch lengthens it, which leaves far fewer to sort.
    last: Vec<Option<Range<u64>>>,
    sorter: Sorter<Stretch, u64>,
}

impl Busy {
    #[inline]
    fn add(&mut self, track: usize, ns: Range<u64>) -> Step {
        match &mut self.last[track] {
            Some(last) if (last.start..=last.end).contains(&ns.start) => last.end = last.end.max(ns.end),
            last => return last.replace(ns).map_or(Ok(()), |ended| self.keep(track, ended)),
        }
        Ok(())
    }

    fn keep(&mut self, track: usize, ns: Range<u64>) -> Step {
        self.sorter.push(Stretch { start_ns: ns.start, end_ns: ns.end, track: track as u64 })
    }

    /// Visits the times that several tracks share, in order.
    fn shared(mut self, mut take: impl FnMut([u64; 2]) -> Step) -> Step {
        for (track, last) in std::mem::take(&mut self.last).into_iter().enumerate() {
            last.map_or(Ok(()), |ns| self.keep(track, ns))?;
        }
        // The latest end so far with its track, and the latest end on any other track.
        let mut latest = (0, u64::MAX);
        let mut runner_up = 0;
        let mut open = None::<[u64; 2]>;
        self.sorter.drain(|Stretch { start_ns, end_ns, track }| {
            let until_ns = end_ns.min(if latest.1 == track { runner_up } else { latest.0 });
            match &mut open {
                _ if until_ns <= start_ns => {}
                Some([_, end_ns]) if *end_ns >= start_ns => *end_ns = until_ns.max(*end_ns),
                open => open.replace([start_ns, until_ns]).map_or(Ok(()), &mut take)?,
            }
            if latest.1 != track {
                runner_up = runner_up.max(latest.0.min(end_ns));
            }
            latest = latest.max((end_ns, track));
            Ok::<_, Fault>(())
        })?;
        open.map_or(Ok(()), take)
    }
}

/// Tracks, starts and durations.
type Intervals = (Vec<u32>, Vec<u64>, Vec<u64>);

fn intervals(batch: &Batch) -> Result<Intervals, String> {
    Ok((batch.u32s("track", false)?, batch.u64s("start_ns", true)?, batch.u64s("duration_ns", true)?))
}

impl Builder<'_> {
    /// Of ergs and of passes.
    pub(super) fn surveyed_columns(&self) -> (&'static [&'static str], &'static [&'static str]) {
        let can_share = self.sampled_tracks.iter().filter(|&&is_sampled| is_sampled).count() > 1;
        if can_share { (&ERG_COLUMNS, &PASS_COLUMNS) } else { (&ERG_COLUMNS[..1], &[]) }
    }

    /// A wrong row is passed over here, and refused when its table is read whole.
    pub(super) fn survey(&mut self) -> Step {
        let tables = self.tables;
        let (erg_columns, pass_columns) = self.surveyed_columns();
        let sorter = Sorter::new(|stretch: &Stretch| stretch.start_ns);
        let mut busy = Busy { last: vec![None; self.sampled_tracks.len()], sorter };
        let is_sampled = |track: u32| self.sampled_tracks.get(track as usize) == Some(&true);
        let mut has_run = vec![false; self.catalog.programs.len()];
        let can_share = !pass_columns.is_empty();
        let columns = |it: &Batch| {
            let times = can_share.then(|| intervals(it)).transpose()?.unwrap_or_default();
            Ok((it.u32s("program", true)?, times, it.u64s("gpu_time_ns", true)?))
        };
        tables.columns::<schema::Erg, _>(erg_columns, columns, |_, columns, row| {
            let (programs, (tracks, starts_ns, durations_ns), gpu_times_ns) = columns;
            has_run.get_mut(programs[row] as usize).into_iter().for_each(|has_run| *has_run = true);
            let Some(&track) = tracks.get(row).filter(|&&track| is_sampled(track)) else { return Ok(()) };
            let start_ns = starts_ns[row];
            let duration_ns = durations_ns[row];
            let gpu_time_ns = gpu_times_ns[row];
            let erg = ErgRecord { start_ns, duration_ns, gpu_time_ns, pass: NO_ID, is_sampled: true };
            erg.gpu_interval().map_or(Ok(()), |ns| busy.add(track as usize, ns))
        })?;
        // A pass with stamps of its own counts as work, because its ergs may have none.
        if can_share {
            let columns = |it: &Batch| Ok((it.texts("kind", false)?, intervals(it)?));
            tables.columns::<schema::Pass, _>(pass_columns, columns, |_, columns, row| {
                let (kinds, (tracks, starts_ns, durations_ns)) = columns;
                let counts = is_sampled(tracks[row]) && passes::kind(kinds, row) != PassKind::Range;
                let times =
                    optional_time(starts_ns[row]).zip(optional_time(durations_ns[row])).filter(|_| counts);
                times.map_or(Ok(()), |(start_ns, ns)| busy.add(tracks[row] as usize, start_ns..start_ns + ns))
            })?;
        }
        self.catalog
            .programs
            .iter_mut()
            .zip(has_run)
            .for_each(|(program, has_run)| program.has_run = has_run);
        let mut shared = self.space.array(0);
        busy.shared(|ns| Ok(shared.push(ns)?))?;
        self.offsets.queue_overlaps = shared.finish()?;
        Ok(())
    }
}
