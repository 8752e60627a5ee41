//! Brings the times of all clocks onto one, by the snapshots that the trace has given so far.

use std::collections::{HashMap, VecDeque};

use super::proto::ClockSnapshot;

pub const MONOTONIC: u32 = 3;
const BOOTTIME: u32 = 6;
const MAX_HOPS: usize = 8;
const MAX_SNAPSHOTS: usize = 256;

/// A clock's id, and the sequence if the clock belongs to one.
type ClockKey = (u32, Option<u32>);

/// A time on some clock.
#[derive(Clone, Copy)]
pub struct Stamp(ClockKey, i64);

impl Stamp {
    pub fn new(clock: u32, ns: i64) -> Self {
        Self((clock, None), ns)
    }
}

#[derive(Default)]
struct Clock {
    unit_ns: u64,
    /// The last time, for a clock whose times are differences.
    last_ns: Option<i64>,
    /// A clock that is nearer to the timeline's.
    parent: Option<ClockKey>,
    /// Pairs of this clock's time and its parent's, in order.
    snapshots: VecDeque<(i64, i64)>,
}

pub struct Clocks {
    clocks: HashMap<ClockKey, Clock>,
    /// The clock of packets that name none.
    primary: u32,
    /// The clock onto which all times are brought. The first event fixes it.
    timeline: Option<ClockKey>,
}

/// Perfetto keeps the ids from 64 to 127 for the clocks of a sequence.
fn key(id: u32, sequence: u32) -> ClockKey {
    (id, (64..128).contains(&id).then_some(sequence))
}

fn to_ns(ticks: u64, unit_ns: u64) -> Option<i64> {
    ticks.checked_mul(unit_ns.max(1))?.try_into().ok()
}

impl Clocks {
    pub fn new() -> Self {
        Self { clocks: HashMap::new(), primary: BOOTTIME, timeline: None }
    }

    pub fn bytes(&self) -> usize {
        self.clocks.len() * MAX_SNAPSHOTS * 16
    }

    /// The clock, its parent, and so on.
    fn lineage(&self, clock: ClockKey) -> impl Iterator<Item = ClockKey> {
        std::iter::successors(Some(clock), |clock| self.clocks.get(clock)?.parent).take(MAX_HOPS)
    }

    /// How many conversions lead from this clock to the timeline's.
    fn hops(&self, clock: ClockKey) -> usize {
        let goal = self.timeline.unwrap_or((self.primary, None));
        self.lineage(clock).position(|ancestor| ancestor == goal).unwrap_or(MAX_HOPS)
    }

    pub fn add(&mut self, sequence: u32, snapshot: &ClockSnapshot) {
        self.primary = snapshot.primary.filter(|id| (1..64).contains(id)).unwrap_or(self.primary);
        let read = snapshot.clocks.iter().filter_map(|clock| {
            Some((key(clock.id, sequence), to_ns(clock.timestamp, clock.unit_ns)?, clock))
        });
        let Some((parent, parent_ns, _)) = read.clone().min_by_key(|(key, ..)| (self.hops(*key), *key))
        else {
            return;
        };
        for (key, ns, read) in read {
            let is_nearer = self.hops(key) > self.hops(parent) || self.hops(key) == MAX_HOPS;
            let clock = self.clocks.entry(key).or_default();
            clock.unit_ns = read.unit_ns;
            clock.last_ns = read.is_incremental.then_some(ns);
            if key == parent || !is_nearer {
                continue;
            }
            // A GPU's clock starts again after sleep, and its earlier snapshots then mislead.
            if clock.parent.replace(parent) != Some(parent)
                || clock.snapshots.back().is_some_and(|(last_ns, _)| *last_ns > ns)
            {
                clock.snapshots.clear();
            } else if clock.snapshots.len() >= MAX_SNAPSHOTS {
                clock.snapshots.pop_front();
            }
            clock.snapshots.push_back((ns, parent_ns));
        }
    }

    /// Every packet's time must pass here, because it may be a difference from the one before.
    pub fn stamp(&mut self, sequence: u32, clock: Option<u32>, ticks: u64) -> Option<Stamp> {
        let Some(key) = clock.filter(|id| *id != 0).map(|id| key(id, sequence)) else {
            return Some(Stamp::new(self.primary, to_ns(ticks, 1)?));
        };
        let Some(clock) = self.clocks.get_mut(&key) else {
            return Some(Stamp(key, to_ns(ticks, 1)?)).filter(|_| key.1.is_none());
        };
        let ns = to_ns(ticks, clock.unit_ns)?.checked_add(clock.last_ns.unwrap_or(0))?;
        clock.last_ns = clock.last_ns.and(Some(ns));
        Some(Stamp(key, ns))
    }

    /// Converts a time to the timeline's clock. Returns `None` if no snapshot ties the two clocks together.
    pub fn ns(&mut self, Stamp(mut key, mut ns): Stamp) -> Option<i64> {
        if self.timeline.is_none() {
            let root = self.lineage(key).find(|(id, _)| *id == self.primary).or(self.lineage(key).last());
            self.timeline = root;
        }
        for _ in 0..MAX_HOPS {
            if Some(key) == self.timeline {
                return Some(ns);
            }
            let Clock { parent, snapshots, .. } = self.clocks.get(&key)?;
            let (own_ns, parent_ns) = snapshots
                .get(snapshots.partition_point(|(clock_ns, _)| *clock_ns <= ns).saturating_sub(1))?;
            key = (*parent)?;
            ns = ns.checked_sub(*own_ns)?.checked_add(*parent_ns)?;
        }
        None
    }
}
