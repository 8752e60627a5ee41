//! The parts of the index that are made from its own arrays: ledgers, pyramids and the crowds of each lane.

use std::io;

use ergscope_api::{Lane, LaneKind};
use ergscope_model::NoticeKind;

use super::lanes::{self, Row};
use super::{Builder, Step, colours};
use crate::Progress;
use crate::buckets::LaneEvents;
use crate::layout::*;
use crate::mipmap::{self, Maximum};
use crate::space::Space;

const MOST_THREAD_LANES_ABOVE: usize = 6;
/// As [`Progress`] counts.
pub const WORK_PER_ERG: usize = 6;

fn store_sums(space: &Space, arrays: &Arrays, progress: &Progress) -> io::Result<Offsets> {
    let mut offsets = arrays.offsets.clone();
    let ergs = arrays.ergs();
    let height = |at: usize| Maximum {
        value: optional_time(ergs.get(at as u32).gpu_time_ns).unwrap_or(0),
        position: at as u64,
    };
    offsets.erg_gpu_time_mipmap = space.put(&mipmap::build(arrays.erg_count() as usize, height))?;
    offsets.erg_times = space.put(&arrays.ergs_by_time().build())?;
    offsets.pass_times = space.put(&arrays.passes_by_time().build())?;
    arrays
        .pass_prefix_sums()
        .write(space, &mut offsets.pass_prefix_sums, |ids, sums| arrays.add_passes(ids, sums))?;
    arrays.erg_prefix_sums().write(space, &mut offsets.erg_prefix_sums, |ids, sums| {
        progress.advance(ids.len() * WORK_PER_ERG);
        arrays.add_ergs(ids, sums);
    })?;
    Ok(offsets)
}

impl Builder<'_> {
    pub(super) fn digest(mut self) -> Step<(Offsets, Catalog)> {
        let space = self.space;
        let progress = self.tables.progress;
        let arrays = self.space.view(&self.offsets)?;
        let sums = std::thread::scope(|scope| {
            let sums = scope.spawn(|| store_sums(space, &arrays, progress));
            self.store_lanes()?;
            sums.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })?;
        let Self { offsets, mut catalog, lanes, .. } = self;
        let offsets = Offsets { lane_events: offsets.lane_events, buckets: offsets.buckets, ..sums };
        if lanes.left_out > 0 {
            catalog.notices.push(NoticeKind::NotDrawn.notice("", lanes.left_out));
        }
        colours::shaders(&space.view(&offsets)?, &mut catalog);
        colours::paths(&mut catalog);
        Ok((offsets, catalog))
    }

    fn store_lanes(&mut self) -> io::Result<()> {
        let streams = &self.lanes.events;
        let mut sorted = self.lanes.rows().enumerate().collect::<Vec<_>>();
        // Many threads would push the GPU out of sight, so they then go below it.
        let is_thread = |row: Row| row.kind == LaneKind::Spans;
        let are_many = sorted.iter().filter(|(_, row)| is_thread(*row)).count() > MOST_THREAD_LANES_ABOVE;
        sorted.sort_by_key(|&(_, row)| (are_many && is_thread(row), row));
        let mut stored = self.space.array(sorted.iter().map(|&(number, _)| streams.len(number)).sum());
        for (number, Row { kind, track, .. }) in sorted {
            let events = stored.len()..stored.len() + streams.len(number);
            let bit = lanes::bit(number);
            streams.read(number, |ids| stored.extend(ids))?;
            let track_name = track.map_or("Frames", |track| &self.catalog.tracks[track as usize]).to_owned();
            self.catalog.lanes.push(LaneEntry {
                lane: Lane { kind, track, track_name },
                events,
                buckets: Vec::new(),
                bit,
            });
        }
        self.offsets.lane_events = stored.finish()?;

        let arrays = self.space.view(&self.offsets)?;
        let mut buckets = Vec::new();
        let all_lanes = self.catalog.lanes.len();
        for entry in &mut self.catalog.lanes {
            let by_level =
                LaneEvents::new(&arrays, entry.lane.kind, &arrays.lane_events()[entry.events.clone()])
                    .buckets(all_lanes);
            if by_level.iter().any(|level| !level.is_empty()) {
                entry.buckets.push(buckets.len());
                for level in by_level {
                    buckets.extend(level);
                    entry.buckets.push(buckets.len());
                }
            }
        }
        self.offsets.buckets = self.space.put(&buckets)?;
        Ok(())
    }
}
