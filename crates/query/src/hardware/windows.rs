//! Gives samples to ergs. A sample counts only if it lies wholly in time that is theirs alone.

use std::ops::Range;

use ergscope_api::counters::Sampled;
use ergscope_index::{CounterEntry, ErgRecord, Index, SampleSum, SelectedErgs};

/// Ergs that follow each other at most this far apart are one stretch. Kernels start 1 to 2 µs apart.
const BRIDGED_NS: u64 = 3000;

/// The time that is an erg's own, if it ran on the sampled GPU.
pub fn erg_time(erg: ErgRecord) -> Option<Range<u64>> {
    erg.gpu_interval().filter(|_| erg.is_sampled)
}

/// Visits the parts of a time that no two queues share.
fn alone(shared: &[[u64; 2]], mut ns: Range<u64>, mut take: impl FnMut(Range<u64>)) {
    let first = shared.partition_point(|[_, end_ns]| *end_ns <= ns.start);
    for &[start_ns, end_ns] in shared[first..].iter().take_while(|[start_ns, _]| *start_ns < ns.end) {
        Some(ns.start..start_ns).filter(|part| !part.is_empty()).map(&mut take);
        ns.start = end_ns;
    }
    Some(ns).filter(|rest| !rest.is_empty()).map(take);
}

/// Which group the selected ergs of each cell, and the wholly selected runs of each path, count under.
pub struct Groups {
    pub count: usize,
    pub of_erg_groups: Vec<Option<u32>>,
    /// A run's time counts for what lies between its ergs. Empty where none does.
    pub of_paths: Vec<Option<u32>>,
}

/// Visits the times that each group has to itself, in order. They neither overlap nor touch.
pub fn windows(
    index: &Index,
    selected: &SelectedErgs,
    groups: &Groups,
    mut take: impl FnMut(usize, Range<u64>),
) {
    let ergs = index.ergs();
    let keys = index.erg_prefix_sums().keys;
    let group_of = |erg: u32| groups.of_erg_groups[keys[erg as usize] as usize];
    let mut stretches = vec![Vec::<Range<u64>>::new(); groups.count];
    let mut touched = Vec::new();
    for (slice, end_ns) in selected.scope.slices(index) {
        let mut add = |group: u32, ns: Range<u64>| match stretches[group as usize].last_mut() {
            Some(last) if (last.start..=last.end).contains(&ns.start) => last.end = last.end.max(ns.end),
            last => {
                touched.extend(last.is_none().then_some(group as usize));
                stretches[group as usize].push(ns);
            }
        };
        selected.for_each_in(&slice.ergs, |id| {
            let Some((group, ns)) = group_of(id).zip(erg_time(ergs.get(id))) else { return };
            let before = id.checked_sub(1).filter(|&it| group_of(it) == Some(group) && selected.contains(it));
            let bridge_ns = before.and_then(|it| erg_time(ergs.get(it))).map(|it| it.end);
            add(
                group,
                bridge_ns.filter(|&it| (it..=it + BRIDGED_NS).contains(&ns.start)).unwrap_or(ns.start)
                    ..ns.end,
            );
        });
        for pass in slice
            .passes
            .ids()
            .take_while(|_| !groups.of_paths.is_empty())
            .map(|id| &index.passes()[id as usize])
        {
            let counts = || pass.is_submit == 0 && pass.is_sampled != 0 && pass.erg_count > 0;
            if let Some((group, ns)) = groups.of_paths[pass.path as usize].zip(pass.span())
                && counts()
                && selected.count_in(pass.ergs()) == pass.erg_count
            {
                add(group, ns);
            }
        }
        let from_ns =
            touched.iter().flat_map(|&group| &stretches[group]).map(|ns| ns.start).min().unwrap_or(0);
        let shared = &index.queue_overlaps()
            [index.queue_overlaps().partition_point(|[_, until_ns]| *until_ns <= from_ns)..];
        let shared = &shared[..shared.partition_point(|[start_ns, _]| *start_ns < end_ns)];
        touched.retain(|&group| {
            let own = &mut stretches[group];
            own.sort_by_key(|ns| ns.start);
            own.dedup_by(|next, kept| {
                let touches = next.start <= kept.end;
                kept.end = kept.end.max(if touches { next.end } else { 0 });
                touches
            });
            // What ends later may yet be joined by the next slice.
            let ended = own.partition_point(|ns| ns.end + BRIDGED_NS < end_ns);
            own.drain(..ended).for_each(|ns| alone(shared, ns, |ns| take(group, ns)));
            !own.is_empty()
        });
    }
}

/// The samples of each counter within some windows.
#[derive(Debug, Clone, Default)]
pub struct Sampling {
    /// The length of the windows.
    pub ns: u64,
    /// With the position and the time up to which samples have been counted.
    tallies: Vec<(SampleSum, usize, u64)>,
}

impl Sampling {
    /// Windows come in order. The board's readings are far slower than ergs, so those that overlap count, once each.
    pub fn add(&mut self, index: &Index, ns: Range<u64>) {
        self.ns += ns.end - ns.start;
        self.tallies.resize_with(index.catalog.counters.len(), Default::default);
        for (counter, (sum, counted, until_ns)) in index.catalog.counters.iter().zip(&mut self.tallies) {
            if if counter.is_slow { ns.end < *until_ns } else { ns.end - ns.start < counter.shortest_ns } {
                continue;
            }
            let series = index.counter_series(counter);
            let positions = if counter.is_slow { series.overlapping(&ns) } else { series.wholly_in(&ns) };
            *sum += series.sum(positions.start.max(*counted)..positions.end);
            *counted = positions.end.max(*counted);
            *until_ns = counted.checked_sub(1).map_or(0, |last| series.end_ns(last));
        }
    }

    /// `counter` is a position in the catalog.
    pub fn tally(&self, counter: usize) -> SampleSum {
        self.tallies.get(counter).map(|it| it.0).unwrap_or_default()
    }
}

/// Whether an erg, taken alone, has counters. `None` for a capture without any.
pub fn sampled(index: &Index, id: u32) -> Option<Sampled> {
    let interval_ns = index.catalog.interval_ns?;
    let Some(ns) = erg_time(index.ergs().get(id)) else { return Some(Sampled::No) };
    let fast = || index.catalog.fast_counters();
    let touches = |counter| {
        let series = index.counter_series(counter);
        series.sum(series.overlapping(&ns)).count > 0
    };
    if !fast().any(touches) {
        return Some(Sampled::No);
    }
    let has_samples = |ns: &Range<u64>| {
        let has = |counter: &CounterEntry| {
            Some(index.counter_series(counter)).is_some_and(|it| it.sum(it.wholly_in(ns)).count > 0)
        };
        fast().any(|counter| ns.end - ns.start >= counter.shortest_ns && has(counter))
    };
    // An imported erg may have a sample that is just as long as itself.
    if ns.end - ns.start < interval_ns / 2 && !has_samples(&ns) {
        return Some(Sampled::TooShort);
    }
    let mut has_own = false;
    let mut own_ns = 0;
    alone(index.queue_overlaps(), ns.clone(), |part| {
        (has_own, own_ns) = (has_own || has_samples(&part), own_ns + part.end - part.start)
    });
    Some(match () {
        () if has_own => Sampled::Yes,
        () if own_ns < ns.end - ns.start && has_samples(&ns) => Sampled::Shared,
        () if ns.end - ns.start < 2 * interval_ns => Sampled::TooShort,
        () => Sampled::No,
    })
}
