//! The peak of memory, its owners, and that its counters are not the hardware's.

use ergscope_api::Selection;
use ergscope_api::counters::GraphQuery;
use ergscope_api::memory::MemoryOwner;
use ergscope_capture::builder::{MemoryChange, MemoryEvent, NewCounter, NewSample, Reading};
use ergscope_model::callers::Allocator;

use crate::program::{MS, Program};

/// It allocates 100, 30 and 5 bytes, frees the 100 and allocates 50, all within a cache of 1,000 bytes.
fn allocating() -> Program {
    let mut program = Program::new();
    let process = Some(program.rank.process);
    for (at_ms, (allocator, address, bytes, stack)) in (1..).zip([
        (Allocator::Cuda, 0, Some(1000), "train.py:1:main"),
        (Allocator::PyTorch, 1, Some(100), "train.py:2:main > @net > aten::mm"),
        (Allocator::PyTorch, 2, Some(30), "train.py:3:main > @net > aten::add"),
        (Allocator::PyTorch, 3, Some(5), "train.py:3:main"),
        (Allocator::PyTorch, 1, None, ""),
        (Allocator::PyTorch, 4, Some(50), "train.py:4:main"),
    ]) {
        let caller = program.stack(stack);
        let change = bytes.map_or(MemoryChange::Freed, |bytes| MemoryChange::Allocated { bytes, caller });
        let pool = program.builder.memory_pool(process, Some(7), allocator);
        program
            .builder
            .add_memory_event(pool, MemoryEvent { at_ns: at_ms * MS, address, change, total_bytes: None });
    }
    program.launch("relu", 8 * MS, "train.py:2:main");
    program.synchronise("");
    program
}

#[test]
fn the_peak_is_that_of_the_tensors_and_its_owners_add_up_to_it() {
    let capture = allocating().finish();
    assert_eq!(capture.summary(&Selection::default()).unwrap().peak_memory_bytes, Some(135));
    let resources = capture.resources(&Default::default()).unwrap();
    let lives: Vec<_> = resources.iter().map(|row| (row.bytes, row.freed_ns)).collect();
    assert_eq!(lives, [(100, Some(5 * MS)), (30, None), (5, None)]);

    let peak = capture.memory_peak(&Default::default()).unwrap();
    let listed = |owners: &[MemoryOwner]| {
        owners.iter().map(|owner| (owner.name.clone(), owner.bytes)).collect::<Vec<_>>()
    };
    let line = |number| Some(format!("train.py:{number} (main)"));
    assert_eq!(listed(&peak.by_caller), [(line(2), 100), (line(3), 35)]);
    assert_eq!(listed(&peak.by_module), [(Some("net".into()), 130), (None, 5)]);
    let of_net = Selection::only(peak.by_module[0].term.clone().unwrap());
    assert_eq!(capture.resources(&of_net.terms).unwrap().len(), 2);

    let graphs = capture.memory_graphs(&GraphQuery { from_ns: 2 * MS, to_ns: 8 * MS, buckets: 3 });
    assert_eq!(graphs.values[1], [Some(130.0), Some(135.0), Some(85.0)]);
}

#[test]
fn levels_of_memory_are_no_hardware_counters() {
    let capture = allocating().finish();
    assert!(capture.overview().counters.is_empty());
    assert!(!capture.findings(&Selection::default()).unwrap().is_sampled);

    // The memory's counters come first, and are of another device than the one that was sampled.
    let mut program = allocating();
    let counter = NewCounter { name: "sm_throughput", unit: "%", device: Some(0), ..NewCounter::default() };
    let counter = program.builder.add_counter(counter);
    let sample = NewSample { start_ns: MS, duration_ns: MS, reading: Reading::Single(40.0), weight: None };
    program.builder.add_sample(counter, sample);
    let rows = program.finish().counters(&Selection::only("e0".parse().unwrap())).unwrap().rows;
    assert_eq!(rows.iter().map(|row| row.value).collect::<Vec<_>>(), [Some(40.0)]);
}
