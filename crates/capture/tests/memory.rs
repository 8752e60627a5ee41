//! The builder's peak, owners and levels of memory agree with a plain replay of the events.

#![cfg(test)]

use std::collections::BTreeMap;

use ergscope_capture::builder::{MemoryChange, MemoryEvent};
use ergscope_capture::{Capture, CaptureBuilder, Writer, schema};
use ergscope_model::About;
use ergscope_model::callers::Allocator;

/// The longest time for which a sample may show a level that is over.
const SAMPLE_NS: u64 = 500_000;

/// Makes events at a few addresses, some in bursts and some far apart. `earlier_bytes` were allocated before them.
fn generate(seed: u64, earlier_bytes: Option<u64>) -> Vec<MemoryEvent> {
    let mut state = seed;
    let mut random = |limit: u64| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) % limit
    };
    let mut alive = BTreeMap::new();
    let mut at_ns = 0;
    let next_event = |_| {
        let longest_pause_ns = if random(8) == 0 { 4 * SAMPLE_NS } else { SAMPLE_NS / 10 };
        at_ns += 1 + random(longest_pause_ns);
        let address = random(24);
        let change = if alive.remove(&address).is_some() {
            MemoryChange::Freed
        } else {
            MemoryChange::Allocated { bytes: *alive.entry(address).or_insert(1 + random(1000)), caller: None }
        };
        let total_bytes = earlier_bytes.map(|bytes| bytes + alive.values().sum::<u64>());
        MemoryEvent { at_ns, address, change, total_bytes }
    };
    (0..300).map(next_event).collect()
}

/// Returns every allocation, with the time at which it was freed.
fn replay(events: &[MemoryEvent]) -> Vec<(u64, u64, Option<u64>)> {
    let allocation = |(position, event): (usize, &MemoryEvent)| {
        let MemoryChange::Allocated { bytes, .. } = event.change else { return None };
        let freed = events[position + 1..].iter().find(|later| later.address == event.address);
        Some((bytes, event.at_ns, freed.map(|freed| freed.at_ns)))
    };
    events.iter().enumerate().filter_map(allocation).collect()
}

fn check(events: &[MemoryEvent], earlier_bytes: u64) {
    let folder = tempfile::TempDir::new().unwrap();
    let path = folder.path().join("a.ergs");
    let mut writer = Writer::create(&path, About::default()).unwrap();
    let mut builder = CaptureBuilder::new();
    let pool = builder.memory_pool(None, Some(0), Allocator::PyTorch);
    for (position, event) in events.iter().enumerate() {
        builder.add_memory_event(pool, *event);
        if position == events.len() / 2 {
            builder.flush(&mut writer).unwrap();
        }
    }
    let end_ns = events.last().unwrap().at_ns + 2 * SAMPLE_NS;
    builder.end_memory(end_ns);
    builder.flush(&mut writer).unwrap();
    writer.finish().unwrap();
    let capture = Capture::open(&path).unwrap();

    let allocations = replay(events);
    let alive_at = |at_ns: u64| {
        allocations.iter().copied().filter(move |&(_, created_ns, freed_ns)| {
            created_ns <= at_ns && freed_ns.is_none_or(|freed_ns| at_ns < freed_ns)
        })
    };
    let level_at = |at_ns: u64| earlier_bytes + alive_at(at_ns).map(|(bytes, ..)| bytes).sum::<u64>();
    let times = || events.iter().map(|event| event.at_ns);
    let peak_ns = times().rev().max_by_key(|&at_ns| level_at(at_ns)).unwrap();

    let [pool] = &capture.read_all::<schema::MemoryPool>().unwrap()[..] else { panic!("not one pool") };
    assert_eq!((pool.peak_bytes, pool.peak_ns), (level_at(peak_ns), peak_ns));
    assert_eq!(pool.unlisted_bytes, earlier_bytes);
    let resources = capture.read_all::<schema::Resource>().unwrap();
    let owners: Vec<_> = resources.iter().map(|row| (row.bytes, row.created_ns, row.freed_ns)).collect();
    assert_eq!(owners, Vec::from_iter(alive_at(peak_ns)));

    let mut sampled_until_ns = events[0].at_ns;
    for sample in capture.read_all::<schema::CounterSample>().unwrap() {
        assert_eq!(sample.start_ns, sampled_until_ns);
        sampled_until_ns += sample.duration_ns;
        let changes = times().filter(|at_ns| (sample.start_ns..sampled_until_ns).contains(at_ns));
        let highest_bytes = changes.chain([sample.start_ns]).map(level_at).max().unwrap();
        assert_eq!(sample.value, Some(highest_bytes as f32));
        assert!(sample.duration_ns <= SAMPLE_NS || level_at(sampled_until_ns - 1) == highest_bytes);
    }
    assert_eq!(sampled_until_ns, end_ns);
}

#[test]
fn a_pool_that_counts_for_itself_agrees_with_a_replay() {
    (0..4).for_each(|seed| check(&generate(seed, None), 0));
}

#[test]
fn an_allocators_own_count_adds_what_was_allocated_before() {
    const EARLIER_BYTES: u64 = 5000;
    (4..8).for_each(|seed| check(&generate(seed, Some(EARLIER_BYTES)), EARLIER_BYTES));
}
