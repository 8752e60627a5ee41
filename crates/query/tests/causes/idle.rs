//! Each gap gets the cause that made it, and the causes add up to the idle time.

use std::collections::BTreeMap;

use ergscope_api::counters::GraphQuery;
use ergscope_api::idle::IdleCause::{self, *};
use ergscope_api::{Scope, Selection};
use ergscope_capture::builder::{NewErg, NewSpan, NewTrack};
use ergscope_model::callers::PROFILER_SPAN;
use ergscope_model::{ErgKind, SpanKind};
use ergscope_query::Analysis;
use proptest::prelude::*;

use crate::program::{LAUNCH_NS, MS, Program, US};

const MODEL: &str = "train.py:1:step";
const LOADER: &str = "train.py:2:main > torch/utils/data/dataloader.py:7:__next__";
const COMPILER: &str = "train.py:3:main > torch/_dynamo/convert_frame.py:9:_compile";

type Causes = BTreeMap<(IdleCause, Option<u32>), u64>;

/// The idle time of each cause and line.
fn causes(capture: &Analysis, scope: Scope) -> Causes {
    let rows = capture.idle(&Selection::of(scope)).unwrap().into_iter();
    rows.map(|row| ((row.cause, row.caller.and_then(|caller| caller.line)), row.time_ns)).collect()
}

/// The causes of the gap between two kernels, of which the first takes no time.
fn between_kernels(pause: impl FnOnce(&mut Program)) -> Causes {
    let mut program = Program::new();
    program.launch("first", 0, MODEL);
    pause(&mut program);
    program.launch("second", MS, MODEL);
    causes(&program.finish(), Scope::All)
}

#[test]
fn a_late_launch_is_billed_to_what_the_thread_did() {
    let with_launch =
        |cause, line, ns| Causes::from([((cause, Some(line)), ns), ((Launches, Some(1)), LAUNCH_NS)]);
    assert_eq!(between_kernels(|program| program.work(9 * MS, LOADER)), with_launch(Input, 2, 9 * MS));
    assert_eq!(between_kernels(|program| program.work(9 * MS, COMPILER)), with_launch(Compile, 3, 9 * MS));
    assert_eq!(
        between_kernels(|program| program.work(9 * MS, "train.py:4:log")),
        with_launch(Host, 4, 9 * MS)
    );
    let allocate =
        |program: &mut Program| program.call("cudaMalloc", LAUNCH_NS + MS, 0..0, "train.py:5:step");
    assert_eq!(between_kernels(allocate), with_launch(Allocation, 5, MS));
    // Nothing samples a pause this short, so nothing shows the loader.
    let short = between_kernels(|program| program.work(20 * US, LOADER));
    assert_eq!(short, [((Launches, Some(1)), 20 * US + LAUNCH_NS)].into());
}

#[test]
fn a_sample_within_a_loaders_range_gives_the_line() {
    let causes = between_kernels(|program| {
        let start_ns = program.rank.cpu_ns;
        let range =
            NewSpan::new(SpanKind::Call, "enumerate(DataLoader)", start_ns + 2 * MS, start_ns + 9 * MS);
        let range = NewSpan { caller: program.stack(LOADER), ..range };
        program.builder.add_span(program.rank.thread, range);
        let sample = NewSpan::new(SpanKind::Sample, "__getitem__", start_ns, start_ns + 9 * MS);
        let sample =
            NewSpan { caller: program.stack(&format!("{LOADER} > train.py:8:__getitem__")), ..sample };
        program.builder.add_span(program.rank.samples, sample);
        program.rank.cpu_ns += 9 * MS;
    });
    assert_eq!(causes[&(Input, Some(8))], 9 * MS);
}

#[test]
fn the_end_of_a_long_pause_belongs_to_its_last_sample() {
    let causes = between_kernels(|program| {
        program.work(80 * MS, "train.py:4:log");
        program.rank.cpu_ns += 5 * MS;
    });
    assert_eq!(causes, [((Host, Some(4)), 85 * MS), ((Launches, Some(1)), LAUNCH_NS)].into());
}

#[test]
fn a_collective_on_another_thread_is_a_cause_only_if_the_launch_follows_on_it() {
    let beside_collective = |collective_ns| {
        between_kernels(|program| {
            let worker = NewTrack { process: Some(program.rank.process), ..NewTrack::thread("gloo") };
            let worker = program.builder.add_track(worker);
            let start_ns = program.rank.cpu_ns;
            let span = NewSpan::new(SpanKind::Call, "gloo:all_reduce", start_ns, start_ns + collective_ns);
            program.builder.add_span(worker, span);
            program.work(9 * MS, "train.py:4:step");
        })
    };
    let launch = ((Launches, Some(1)), LAUNCH_NS);
    assert_eq!(beside_collective(9 * MS), [((Collective, Some(4)), 9 * MS), launch].into());
    assert_eq!(beside_collective(5 * MS), [((Host, Some(4)), 9 * MS), launch].into());
}

#[test]
fn a_synchronising_call_is_billed_no_more_than_it_waited() {
    let mut program = Program::new();
    program.launch("long", 100 * US, MODEL);
    program.synchronise("train.py:6:step");
    for _ in 0..10 {
        program.work(20 * US, MODEL);
        program.launch("tiny", 0, MODEL);
    }
    let expected = [((Synchronisation, Some(6)), 100 * US), ((Launches, Some(1)), 150 * US)];
    assert_eq!(causes(&program.finish(), Scope::All), expected.into());
}

#[test]
fn the_profilers_own_wait_is_not_billed_to_the_call_around_it() {
    let mut program = Program::new();
    program.launch("first", 0, MODEL);
    let start_ns = program.rank.cpu_ns;
    let own_wait = NewSpan::new(SpanKind::Call, PROFILER_SPAN, start_ns + 10 * US, start_ns + 800 * US);
    program.builder.add_span(program.rank.thread, own_wait);
    program.call("cudaStreamSynchronize", start_ns + 800 * US, 0..0, "train.py:6:step");
    program.launch("second", MS, MODEL);
    let expected = [
        ((Synchronisation, Some(6)), 10 * US),
        ((Profiler, None), 790 * US),
        ((Launches, Some(1)), LAUNCH_NS),
    ];
    assert_eq!(causes(&program.finish(), Scope::All), expected.into());
}

#[test]
fn work_that_was_launched_in_time_is_not_the_fault_of_the_cpu() {
    for (kernel, is_on_another_stream, wait_ns, cause) in [
        ("add", false, 2 * US, Launches),
        ("add", false, MS, Unknown),
        ("add", true, MS, OtherQueue),
        ("ncclDevKernel_AllReduce", true, MS, Collective),
    ] {
        let mut program = Program::new();
        program.launch("first", MS, MODEL);
        if is_on_another_stream {
            let stream =
                NewTrack { process: Some(program.rank.process), ..NewTrack::queue("other", Some(0)) };
            program.rank.stream = program.builder.add_track(stream);
        }
        program.rank.gpu_ns += wait_ns;
        program.launch(kernel, MS, MODEL);
        assert_eq!(causes(&program.finish(), Scope::All), [((cause, Some(1)), wait_ns)].into());
    }
}

#[test]
fn without_a_launch_the_cause_is_unknown() {
    let mut program = Program::new();
    program.launch("first", 0, MODEL);
    program.work(9 * MS, LOADER);
    let times = Some((LAUNCH_NS + 9 * MS, 10 * MS));
    program.builder.add_erg(program.rank.stream, NewErg::new(ErgKind::Kernel, "second", times));
    assert_eq!(causes(&program.finish(), Scope::All), [((Unknown, None), 9 * MS)].into());
}

/// Does one of the things that a program can do, and returns the idle time before the erg that this launched.
fn act(program: &mut Program, action: u8, ns: u64) -> u64 {
    let busy_until_ns = program.rank.gpu_ns;
    match action {
        0 => program.synchronise("train.py:6:step"),
        1 => program.work(ns * 20, LOADER),
        2 => program.work(ns, MODEL),
        3 => program.call("cudaFree", program.rank.cpu_ns + ns, 0..0, MODEL),
        4 => program.copy("HtoD", "pageable", ns, "train.py:7:step"),
        5 => program.copy("DtoH", "pageable", ns, "train.py:8:step"),
        _ => program.launch("kernel", ns, MODEL),
    }
    if action < 4 || busy_until_ns == 0 { 0 } else { program.rank.gpu_ns - ns - busy_until_ns }
}

fn add_up(parts: impl Iterator<Item = Causes>) -> Causes {
    let mut sum = Causes::new();
    for (key, ns) in parts.flatten() {
        *sum.entry(key).or_default() += ns;
    }
    sum
}

proptest! {
    #![proptest_config(ergscope_harness::proptest_config(12))]

    /// The steps are long enough for a later one to be explained without a look at the first.
    #[test]
    fn causes_add_up_however_the_capture_is_divided(
        steps in prop::collection::vec(
            prop::collection::vec((0..2u32, 0..14u8, prop_oneof![1..10 * US, 1..300 * US]), 1..2500),
            1..6,
        ),
        cut in 0.01..0.99,
    ) {
        let mut program = Program::new();
        let mut idle_ns = [0; 2];
        for actions in &steps {
            for &(rank, action, ns) in actions {
                program.switch_to(rank);
                idle_ns[rank as usize] += act(&mut program, action, ns);
            }
            program.switch_to(0);
            program.end_step();
        }
        let capture = program.finish();

        let whole = causes(&capture, Scope::All);
        prop_assert_eq!(whole.values().sum::<u64>(), idle_ns.iter().sum::<u64>());
        for row in capture.processes(&Selection::default()).unwrap() {
            prop_assert_eq!(row.idle_ns, (row.ergs > 0).then_some(idle_ns[row.rank.unwrap() as usize]));
        }

        let frames = (0..steps.len() as u32).map(|frame| causes(&capture, Scope::frame(frame)));
        prop_assert_eq!(&add_up(frames), &whole);
        let end_ns = capture.overview().end_ns + 2;
        let cut_ns = 1 + (end_ns as f64 * cut) as u64;
        let halves = [0..cut_ns, cut_ns..end_ns + 1].map(|ns| causes(&capture, Scope::Time(ns)));
        prop_assert_eq!(&add_up(halves.into_iter()), &whole);

        let gaps = capture.gaps(&GraphQuery { from_ns: 0, to_ns: end_ns, buckets: 50 });
        for lane in gaps.lanes {
            prop_assert!(lane.boxes.len() <= 100);
            let drawn_ns: u64 = lane.boxes.iter().map(|gap| gap.idle_ns).sum();
            prop_assert_eq!(drawn_ns, idle_ns[lane.process.unwrap() as usize]);
        }
    }
}
