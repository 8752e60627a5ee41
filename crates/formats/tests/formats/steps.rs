//! The steps of traces: marked or found by their repetition, for one process or for several ranks.

use ergscope_capture::schema;
use ergscope_formats::{Options, belong_together};
use ergscope_model::{FrameSource, SpanKind};
use serde_json::json;

use crate::common::{Imported, Samples, import, import_all};
use crate::export::round_trip;
use crate::traces::{MAIN, Trace, duration_sum_ns, frames, table};

/// Lists `rank start..end` for each span of a step, in microseconds.
fn own_steps(imported: &Imported) -> Vec<String> {
    let tracks = table::<schema::Track>(imported);
    let processes = table::<schema::Process>(imported);
    let line = |span: schema::Span| {
        let track = &tracks[span.track as usize];
        assert_eq!(track.source.as_deref(), Some("steps"));
        let rank = processes[track.process.unwrap() as usize].rank.unwrap();
        format!("{rank} {}..{}", span.start_ns / 1000, (span.start_ns + span.duration_ns) / 1000)
    };
    table::<schema::Span>(imported)
        .into_iter()
        .filter(|span| span.kind == Some(SpanKind::Step))
        .map(line)
        .collect()
}

#[test]
fn a_gpu_that_lags_sets_the_pace_and_earlier_work_is_in_no_step() {
    let mut trace = Trace::default();
    trace.kernel("k", (5, 1205));
    trace.kernel("k", (1205, 2405));
    for step in 0..3 {
        trace.range(&format!("ProfilerStep#{step}"), (step * 1000, step * 1000 + 990));
        trace.launch("k", MAIN, step * 1000 + 10, (2405 + step * 1200, 3605 + step * 1200));
    }
    let imported = import(trace.json());
    assert_eq!(frames(&imported), ["2405..3605 1", "3605..4805 1", "4805..6005 1"]);
    assert_eq!(imported.notice("before profiling"), Some(2));
}

#[test]
fn a_kernel_that_lost_its_launch_does_not_take_later_ones_into_the_next_step() {
    let mut trace = Trace::default();
    trace.range("ProfilerStep#1", (0, 100));
    trace.range("ProfilerStep#2", (100, 200));
    trace.launch("a", MAIN, 10, (20, 110));
    trace.kernel("b", (110, 120));
    trace.launch("c", MAIN, 30, (120, 130));
    trace.launch("d", MAIN, 110, (130, 140));
    assert_eq!(frames(&import(trace.json())), ["0..130 3", "130..200 1"]);
}

/// Steps of 100 µs, each with three kernels and a wait that ends at 90 µs.
fn unmarked(steps: u64) -> Trace {
    let mut trace = Trace::default();
    for start in (0..steps).map(|step| step * 100) {
        for (at, name) in [(start, "a"), (start + 20, "b"), (start + 40, "c")] {
            trace.launch(name, MAIN, at, (at + 5, at + 20));
        }
        trace.slice("cuda_runtime", "cudaStreamSynchronize", MAIN, (start + 50, start + 90), json!({}));
    }
    trace
}

#[test]
fn steps_without_marks_are_the_repetition() {
    let imported = import(unmarked(4).json());
    assert_eq!(frames(&imported), ["0..90 3", "90..190 3", "190..290 3", "290..390 3"]);
    assert_eq!(imported.summary().about.frames_from, FrameSource::Pattern);
    round_trip(&imported.analysis);

    let imported = import(unmarked(2).json());
    assert_eq!((imported.summary().frames, imported.summary().about.frames_from), (0, FrameSource::File));
}

#[test]
fn the_layers_of_a_graph_are_no_steps_but_its_launches_are() {
    let with_launches = |count: u64| {
        let mut trace = Trace::default();
        for start in (0..count).map(|launch| launch * 100) {
            trace.launch("embed", MAIN, start, (start + 1, start + 2));
            for at in start + 2..start + 42 {
                trace.graph_node(["norm", "gemm"][at as usize % 2], (at, at + 1));
            }
        }
        frames(&import(trace.json()))
    };
    assert_eq!(with_launches(1), [""; 0]);
    assert_eq!(with_launches(3), ["0..42 41", "42..142 41", "142..242 41"]);
}

#[test]
fn frames_are_the_lowest_ranks_steps_and_hold_the_same_steps_of_the_others() {
    let rank = |rank: u32, delay: u64| {
        let mut trace = Trace::default();
        for start in [delay, delay + 100] {
            trace.range("ProfilerStep#1", (start, start + 100));
            trace.launch("k", MAIN, start + 90, (start + 92, start + 95));
        }
        trace.json_of_rank(rank)
    };
    let files = [rank(1, 30), rank(0, 0)];
    let imported = import_all(&files.each_ref().map(|file| file.as_bytes()), &Options::default()).unwrap();
    assert_eq!(frames(&imported), ["0..100 2", "100..200 2"]);
    assert_eq!(own_steps(&imported), ["1 30..130", "1 130..230", "0 0..100", "0 100..200"]);
    assert!(table::<schema::Frame>(&imported).iter().all(|frame| frame.process == Some(1)));
    round_trip(&imported.analysis);
}

#[test]
fn each_rank_without_marks_has_its_own_repetition() {
    let files = [unmarked(3).json_of_rank(0), unmarked(4).json_of_rank(1)];
    let imported = import_all(&files.each_ref().map(|file| file.as_bytes()), &Options::default()).unwrap();
    assert_eq!(frames(&imported), ["0..90 6", "90..190 6", "190..290 6"]);
    assert_eq!(own_steps(&imported).len(), 7);
}

#[test]
fn the_sample_of_a_lagging_gpu_has_three_equal_steps() {
    let samples = ergscope_harness::need!(Samples::find());
    let imported = samples.import(&["chrome-trace/kineto-mi300-gpu-behind.json.gz"]);
    let ergs = table::<schema::Erg>(&imported);
    let total = |frame: schema::Frame| {
        (frame.erg_count, duration_sum_ns(&ergs[frame.first_erg as usize..][..frame.erg_count as usize]))
    };
    let totals = Vec::from_iter(table(&imported).into_iter().map(total));
    assert_eq!(totals, [(895, 22_949_370), (895, 22_935_406), (895, 22_510_891)]);
    assert_eq!((ergs.len(), imported.notice("before profiling")), (3 * 895 + 968, Some(968)));
}

#[test]
fn samples_have_the_same_steps_without_their_marks() {
    let samples = ergscope_harness::need!(Samples::find());
    for (name, ergs, sum_ns) in [("gpt2-stacks", 1353, 52_619_503), ("cuda-graphs", 378, 5_117_184)] {
        let path = samples.path(&format!("chrome-trace/kineto-2026-h200-{name}.json.gz"));
        let json = std::io::read_to_string(flate2::read::GzDecoder::new(std::fs::File::open(path).unwrap()));
        let imported = import(json.unwrap().replace("ProfilerStep#", "unknown "));
        let counts = Vec::from_iter(table::<schema::Frame>(&imported).iter().map(|frame| frame.erg_count));
        assert_eq!((counts, imported.summary().duration_sum_ns), (vec![ergs / 3; 3], Some(sum_ns)));
        assert_eq!(imported.summary().about.frames_from, FrameSource::Pattern);
    }
}

#[test]
fn samples_whose_work_does_not_come_three_times_have_no_steps() {
    let samples = ergscope_harness::need!(Samples::find());
    let summary = samples.import(&["chrome-trace/kineto-vllm-decode.json.gz"]).summary();
    assert_eq!((summary.ergs, summary.duration_sum_ns, summary.shaders), (434, Some(10_717_708), 24));
    assert_eq!(summary.frames, 0);
    for name in [
        "chrome-trace/kineto-2023-a100-alexnet.json.gz",
        "chrome-trace/rocprof-v1-kokkos.json",
        "nsight-systems/h100_2gpu_1s.sqlite",
        "nsight-systems/mfu_2gpu_before.sqlite",
    ] {
        assert_eq!(samples.import(&[name]).summary().frames, 0, "{name}");
    }
}

#[test]
fn the_sample_of_two_ranks_is_one_capture() {
    let samples = ergscope_harness::need!(Samples::find());
    let imported = samples.import(&["ranks"]);
    let processes = table::<schema::Process>(&imported);
    let facts = Vec::from_iter(processes.iter().map(|process| (process.rank, process.pid)));
    assert_eq!(facts, [(Some(0), Some(4037)), (Some(1), Some(4045))]);
    assert!(
        processes[0].origin_unix_ns.is_some() && processes[0].origin_unix_ns == processes[1].origin_unix_ns
    );

    let tracks = table::<schema::Track>(&imported);
    let ergs = table::<schema::Erg>(&imported);
    let count_on = |number: u32| {
        let owners =
            ergs.iter().map(|erg| &tracks[erg.track as usize]).map(|track| (track.process, track.device));
        owners.filter(|owner| *owner == (Some(number), Some(number))).count()
    };
    assert_eq!(([0, 1].map(count_on), ergs.len()), ([1204, 1154], 1204 + 1154));
    assert_eq!((imported.summary().frames, own_steps(&imported).len()), (2, 4));

    let [first, second] = ["ranks/rank-0.json.gz", "ranks/rank-1.json.gz"].map(|name| samples.path(name));
    assert!(belong_together(&[first.clone(), second]) && !belong_together(&[first.clone(), first]));
}
