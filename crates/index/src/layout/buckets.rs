//! Reads a lane's events, and sums up the buckets of the timeline that hold many of them.
//!
//! The index stores those summaries for every zoom level. A tile of a wide view is then one short read for each
//! lane, however many events lie behind it.

use std::ops::{Range, RangeInclusive};

use ergscope_api::{LaneKind, MAX_TILE_LEVEL};

use super::arrays::Arrays;
use super::ergs::Ergs;
use super::records::{BucketSummary, FrameRecord, LaneEvent, PassRecord, SpanRecord};

/// A bucket with fewer events is summed up when it is asked for. The events of a short lane lie far apart in memory,
/// so it has the lower limit.
const MIN_EVENTS: RangeInclusive<usize> = 8..=128;
/// About how many summaries the lower limits may add to a level, over all lanes.
const SPARE_SUMMARIES: usize = 1 << 19;
const LEVELS: u32 = MAX_TILE_LEVEL as u32 + 1;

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

/// The duration of one event, and its position in the lane.
#[derive(Clone, Copy)]
struct Length {
    ns: u64,
    position: u32,
}

/// Neighbouring events of a lane, while they are summed up.
#[derive(Clone, Copy)]
struct Stretch {
    sum_ns: u64,
    first: u32,
    /// The last event may turn out to be longer than the bucket, so it is kept apart.
    last: Length,
    longest_before_last: Length,
}

impl Stretch {
    fn of(position: u32, ns: u64) -> Self {
        let longest_before_last = Length { ns: 0, position };
        Self { sum_ns: ns, first: position, last: Length { ns, position }, longest_before_last }
    }

    /// The first of the longest events.
    fn longest(&self) -> Length {
        if self.last.ns > self.longest_before_last.ns { self.last } else { self.longest_before_last }
    }

    fn followed_by(self, next: Self) -> Self {
        let longest = self.longest();
        let longest_before_last =
            if longest.ns >= next.longest_before_last.ns { longest } else { next.longest_before_last };
        Self { sum_ns: self.sum_ns + next.sum_ns, first: self.first, last: next.last, longest_before_last }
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

    /// The start and the duration of an event.
    #[inline]
    pub fn interval(&self, id: u32) -> (u64, u64) {
        let position = id as usize;
        match self.kind {
            LaneKind::Frames => (self.frames[position].start_ns, self.frames[position].duration_ns),
            LaneKind::Spans | LaneKind::Barriers => {
                (self.spans[position].start_ns, self.spans[position].duration_ns)
            }
            LaneKind::Submits | LaneKind::Passes => {
                (self.passes[position].start_ns, self.passes[position].duration_ns)
            }
            LaneKind::Ergs => {
                let erg = self.ergs.get(id);
                (erg.start_ns, erg.duration_ns)
            }
        }
    }

    pub fn event(&self, id: u32) -> LaneEvent {
        let position = id as usize;
        let (key, first_erg, erg_count) = match self.kind {
            LaneKind::Frames => (0, 0, 0),
            LaneKind::Spans | LaneKind::Barriers => {
                (self.spans[position].name, self.spans[position].first_erg, self.spans[position].erg_count)
            }
            LaneKind::Submits | LaneKind::Passes => {
                (self.passes[position].path, self.passes[position].first_erg, self.passes[position].erg_count)
            }
            LaneKind::Ergs => (self.groups[position], 0, 0),
        };
        let (start_ns, duration_ns) = self.interval(id);
        LaneEvent { start_ns, duration_ns, id, key, first_erg, erg_count }
    }

    fn summary(&self, stretch: &Stretch, level: u32) -> BucketSummary {
        let Stretch { sum_ns, first, last, longest_before_last } = *stretch;
        let is_last_apart = last.position > first && last.ns >> level > 0;
        let (longest, last, sum_ns) = if is_last_apart {
            (longest_before_last, last.position - 1, sum_ns - last.ns)
        } else {
            (stretch.longest(), last.position, sum_ns)
        };
        let first_id = self.ids[first as usize];
        BucketSummary {
            longest: self.event(self.ids[longest.position as usize]),
            start_ns: self.interval(first_id).0,
            sum_ns,
            first,
            count: last + 1 - first,
            first_id,
            last_id: self.ids[last as usize],
        }
    }

    /// Sums up the bucket whose first event is at this position, from the events themselves.
    pub fn scan(&self, first: u32, level: u32) -> BucketSummary {
        let (first_start_ns, duration_ns) = self.interval(self.ids[first as usize]);
        let mut stretch = Stretch::of(first, duration_ns);
        for (position, &id) in (first + 1..).zip(&self.ids[first as usize + 1..]) {
            let (start_ns, duration_ns) = self.interval(id);
            if start_ns >> level != first_start_ns >> level {
                break;
            }
            stretch = stretch.followed_by(Stretch::of(position, duration_ns));
        }
        self.summary(&stretch, level)
    }

    /// The summaries that are worth storing, for each level, found in one pass. Two neighbours share a bucket from
    /// the level of the highest bit in which their starts differ, so stretches join like the branches of a binary
    /// trie.
    pub(crate) fn summaries(&self, lane_count: usize) -> Vec<Vec<BucketSummary>> {
        let min_events =
            (self.ids.len() * lane_count / SPARE_SUMMARIES).clamp(*MIN_EVENTS.start(), *MIN_EVENTS.end());
        let mut by_level = vec![Vec::new(); LEVELS as usize];
        let mut keep = |stretch: &Stretch, levels: Range<u32>| {
            if stretch.last.position - stretch.first >= min_events as u32 {
                for level in levels.start..levels.end.min(LEVELS) {
                    by_level[level as usize].push(self.summary(stretch, level));
                }
            }
        };

        // The stretches that can still grow, each with the level at which it joins the events after it.
        let mut open: Vec<(Stretch, u32)> = Vec::new();
        let mut intervals =
            (0..).zip(self.ids).map(|(position, &id)| (position, self.interval(id))).peekable();
        while let Some((position, (start_ns, duration_ns))) = intervals.next() {
            let join_level = intervals.peek().map_or(u64::BITS, |(_, (next_start_ns, _))| {
                u64::BITS - (next_start_ns ^ start_ns).leading_zeros()
            });
            let mut stretch = Stretch::of(position, duration_ns);
            let mut whole_from = 0;
            while let Some((before, level)) = open.pop_if(|(_, level)| *level <= join_level) {
                keep(&stretch, whole_from..level);
                stretch = before.followed_by(stretch);
                whole_from = level;
            }
            keep(&stretch, whole_from..join_level);
            open.push((stretch, join_level));
        }
        by_level
    }
}
