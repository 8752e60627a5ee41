//! The buckets of the timeline that hold many events, summed up in advance for every level.
//!
//! A tile of a wide view is then one short read for each lane, however many events lie behind it.

use std::ops::{Range, RangeInclusive};

use bytemuck::{Pod, Zeroable};
use ergscope_api::{LaneKind, MAX_TILE_LEVEL};

use super::erg::Ergs;
use super::layout::{Arrays, FrameRecord, PassRecord, SpanRecord};

/// A bucket with fewer events is summed up when it is asked for. The events of a short lane lie far apart in memory,
/// so it has the lower limit.
const LEAST_EVENTS: RangeInclusive<usize> = 8..=128;
/// About how many crowds the lower limits may add to a level, over all lanes.
const SPARE_CROWDS: usize = 1 << 19;
const LEVELS: u32 = MAX_TILE_LEVEL as u32 + 1;

/// All that it takes to paint an event.
#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct LaneEvent {
    pub start_ns: u64,
    pub duration_ns: u64,
    pub id: u32,
    /// An erg's cell, a pass's path or a span's name.
    pub key: u32,
    /// What a pass holds or a span launched.
    pub first_erg: u32,
    pub erg_count: u32,
}

/// The events of a lane that start in one bucket. Only the last can be longer than a bucket. It then stands alone.
#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct BucketSummary {
    pub longest: LaneEvent,
    pub start_ns: u64,
    pub sum_ns: u64,
    /// A position in the lane.
    pub first: u32,
    pub count: u32,
    pub first_id: u32,
    pub last_id: u32,
}

/// The events of one lane.
pub struct LaneEvents<'a> {
    pub ids: &'a [u32],
    kind: LaneKind,
    ergs: Ergs<'a>,
    groups: &'a [u32],
    passes: &'a [PassRecord],
    spans: &'a [SpanRecord],
    frames: &'a [FrameRecord],
}

/// Neighbouring events while they are summed up.
#[derive(Clone, Copy)]
struct Run {
    sum_ns: u64,
    /// The duration and position of the longest but for the last.
    longest: (u64, u32),
    last_ns: u64,
    first: u32,
    last: u32,
}

impl Run {
    fn of(at: u32, duration_ns: u64) -> Self {
        Self { sum_ns: duration_ns, longest: (0, at), last_ns: duration_ns, first: at, last: at }
    }

    fn with_last(&self) -> (u64, u32) {
        if self.last_ns > self.longest.0 { (self.last_ns, self.last) } else { self.longest }
    }

    fn then(self, next: Self) -> Self {
        let longest = Some(self.with_last()).filter(|it| it.0 >= next.longest.0).unwrap_or(next.longest);
        Self { sum_ns: self.sum_ns + next.sum_ns, longest, first: self.first, ..next }
    }
}

impl<'a> LaneEvents<'a> {
    pub fn new(arrays: &'a Arrays, kind: LaneKind, ids: &'a [u32]) -> Self {
        let ergs = arrays.ergs();
        let groups = arrays.erg_prefix_sums().keys;
        Self {
            ids,
            kind,
            ergs,
            groups,
            passes: arrays.passes(),
            spans: arrays.spans(),
            frames: arrays.frames(),
        }
    }

    /// The start and the duration.
    #[inline]
    pub fn interval(&self, id: u32) -> (u64, u64) {
        let at = id as usize;
        match self.kind {
            LaneKind::Frames => (self.frames[at].start_ns, self.frames[at].duration_ns),
            LaneKind::Spans | LaneKind::Barriers => (self.spans[at].start_ns, self.spans[at].duration_ns),
            LaneKind::Submits | LaneKind::Passes => (self.passes[at].start_ns, self.passes[at].duration_ns),
            LaneKind::Ergs => {
                let erg = self.ergs.get(id);
                (erg.start_ns, erg.duration_ns)
            }
        }
    }

    pub fn event(&self, id: u32) -> LaneEvent {
        let at = id as usize;
        let (key, first_erg, erg_count) = match self.kind {
            LaneKind::Frames => (0, 0, 0),
            LaneKind::Spans | LaneKind::Barriers => {
                (self.spans[at].name, self.spans[at].first_erg, self.spans[at].erg_count)
            }
            LaneKind::Submits | LaneKind::Passes => {
                (self.passes[at].path, self.passes[at].first_erg, self.passes[at].erg_count)
            }
            LaneKind::Ergs => (self.groups[at], 0, 0),
        };
        let (start_ns, duration_ns) = self.interval(id);
        LaneEvent { start_ns, duration_ns, id, key, first_erg, erg_count }
    }

    fn bucket(&self, run: &Run, level: u32) -> BucketSummary {
        let is_apart = run.last > run.first && run.last_ns >> level > 0;
        let (longest, last, sum_ns) = if is_apart {
            (run.longest.1, run.last - 1, run.sum_ns - run.last_ns)
        } else {
            (run.with_last().1, run.last, run.sum_ns)
        };
        let [first_id, last_id, longest] = [run.first, last, longest].map(|at| self.ids[at as usize]);
        let longest = self.event(longest);
        let start_ns = self.interval(first_id).0;
        BucketSummary {
            longest,
            start_ns,
            sum_ns,
            first: run.first,
            count: last + 1 - run.first,
            first_id,
            last_id,
        }
    }

    /// The crowd that begins at this position, from the events themselves.
    pub fn scan(&self, first: u32, level: u32) -> BucketSummary {
        let (start_ns, duration_ns) = self.interval(self.ids[first as usize]);
        let rest =
            (first + 1..).zip(&self.ids[first as usize + 1..]).map(|(at, &id)| (at, self.interval(id)));
        let together = rest.take_while(|(_, (ns, _))| ns >> level == start_ns >> level);
        let run = together.fold(Run::of(first, duration_ns), |run, (at, (_, ns))| run.then(Run::of(at, ns)));
        self.bucket(&run, level)
    }

    /// The crowds of each level that are worth keeping, in one pass. Two neighbours share a bucket from the level of
    /// the highest bit in which their starts differ, so runs join like the branches of a binary trie.
    pub fn buckets(&self, all_lanes: usize) -> Vec<Vec<BucketSummary>> {
        let least =
            (self.ids.len() * all_lanes / SPARE_CROWDS).clamp(*LEAST_EVENTS.start(), *LEAST_EVENTS.end());
        let mut by_level = vec![Vec::new(); LEVELS as usize];
        let mut keep = |run: &Run, levels: Range<u32>| {
            if run.last - run.first >= least as u32 {
                for level in levels.start..levels.end.min(LEVELS) {
                    by_level[level as usize].push(self.bucket(run, level));
                }
            }
        };
        // Each with the level at which it joins what follows it.
        let mut open: Vec<(Run, u32)> = Vec::new();
        let mut intervals = (0..).zip(self.ids).map(|(at, &id)| (at, self.interval(id))).peekable();
        while let Some((at, (start_ns, duration_ns))) = intervals.next() {
            let joins = intervals
                .peek()
                .map_or(u64::BITS, |(_, next)| u64::BITS - (next.0 ^ start_ns).leading_zeros());
            let mut run = Run::of(at, duration_ns);
            let mut whole_from = 0;
            while let Some((before, level)) = open.pop_if(|(_, level)| *level <= joins) {
                keep(&run, whole_from..level);
                run = before.then(run);
                whole_from = level;
            }
            keep(&run, whole_from..joins);
            open.push((run, joins));
        }
        by_level
    }
}
