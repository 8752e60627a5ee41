//! The work of one process on one GPU, in the order of time.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::ops::Range;

use ergscope_api::LaneKind;
use ergscope_index::{Index, LaneEvents};

/// An erg, or a pass with timestamps of its own.
#[derive(Debug, Clone, Copy)]
pub struct Work {
    pub start_ns: u64,
    pub end_ns: u64,
    pub track: u32,
    /// The erg itself, or the first one of the pass.
    pub erg: Option<u32>,
    pub pass: Option<u32>,
}

/// A lane of the timeline. Its events come in the order of time, and do not overlap.
struct WorkLane<'a> {
    index: &'a Index,
    kind: LaneKind,
    track: u32,
    events: LaneEvents<'a>,
}

impl WorkLane<'_> {
    fn start_ns(&self, position: usize) -> Option<u64> {
        self.events.ids.get(position).map(|&id| self.events.interval(id).0)
    }

    fn count_before(&self, ns: u64) -> usize {
        self.events.ids.partition_point(|&id| self.events.interval(id).0 < ns)
    }

    /// A range that is only laid over its ergs is no work of its own.
    fn work(&self, position: usize) -> Option<Work> {
        let id = self.events.ids[position];
        let (start_ns, duration_ns) = self.events.interval(id);
        let erg =
            Work { start_ns, end_ns: start_ns + duration_ns, track: self.track, erg: Some(id), pass: None };
        if self.kind == LaneKind::Ergs {
            return Some(erg);
        }
        let pass = &self.index.passes()[id as usize];
        (pass.is_range == 0).then(|| Work { erg: pass.ergs().next(), pass: Some(id), ..erg })
    }
}

/// The queues of one process on one device.
pub struct Gpu<'a> {
    pub process: Option<u32>,
    lanes: Vec<WorkLane<'a>>,
}

impl<'a> Gpu<'a> {
    pub fn all(index: &'a Index) -> Vec<Self> {
        // Kernels have times of their own, so the passes around them add nothing.
        let counts_passes = !index.is_compute();
        let mut lanes_by_gpu: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for entry in &index.catalog.lanes {
            let kind = entry.lane.kind;
            let is_pass = matches!(kind, LaneKind::Submits | LaneKind::Passes);
            let is_work = kind == LaneKind::Ergs || (is_pass && counts_passes);
            let Some(track) = entry.lane.track.filter(|_| is_work) else { continue };
            let events = LaneEvents::new(index, kind, &index.lane_events()[entry.events.clone()]);
            let queue = &index.catalog.tracks[track as usize];
            let lanes = lanes_by_gpu.entry((queue.process, queue.device)).or_default();
            lanes.push(WorkLane { index, kind, track, events });
        }
        lanes_by_gpu.into_iter().map(|((process, _), lanes)| Self { process, lanes }).collect()
    }

    pub fn tracks(&self) -> Vec<u32> {
        let mut tracks: Vec<_> = self.lanes.iter().map(|lane| lane.track).collect();
        tracks.sort_unstable();
        tracks.dedup();
        tracks
    }

    pub fn count_starting_in(&self, ns: &Range<u64>) -> usize {
        self.lanes
            .iter()
            .map(|lane| lane.count_before(ns.end).saturating_sub(lane.count_before(ns.start)))
            .sum()
    }

    /// A time from which at least `count` pieces of work start before `ns`, or else the capture's start.
    pub fn look_back(&self, ns: u64, count: usize) -> u64 {
        let in_lane = |lane: &WorkLane| lane.start_ns(lane.count_before(ns).checked_sub(count)?);
        self.lanes.iter().filter_map(in_lane).max().unwrap_or(0)
    }

    /// Of the work that starts before a time, that which ends last.
    pub fn last_before(&self, ns: u64) -> Option<Work> {
        let in_lane =
            |lane: &WorkLane| (0..lane.count_before(ns)).rev().find_map(|position| lane.work(position));
        self.lanes.iter().filter_map(in_lane).max_by_key(|work| work.end_ns)
    }

    /// The work that starts at a time or later, by its start.
    pub fn work_from(&self, ns: u64) -> impl Iterator<Item = Work> + '_ {
        let entry = |lane: usize, position: usize| {
            Some(Reverse((self.lanes[lane].start_ns(position)?, lane, position)))
        };
        let firsts =
            self.lanes.iter().enumerate().filter_map(|(number, lane)| entry(number, lane.count_before(ns)));
        let mut heads: BinaryHeap<_> = firsts.collect();
        let next = move || {
            let Reverse((_, lane, position)) = heads.pop()?;
            heads.extend(entry(lane, position + 1));
            Some(self.lanes[lane].work(position))
        };
        std::iter::from_fn(next).flatten()
    }
}
