//! Generated activities, in the orders in which CUPTI may deliver them.

use ergscope_protocol::cuda::{Kernel, Stream, WorkKind};

use super::*;

const SECOND: u64 = 1_000_000_000;

fn launch(correlation: u32, thread: u32, at_ns: u64, streams: &[u32]) -> Vec<Activity> {
    let call =
        Call { correlation, thread, name: "cudaLaunchKernel".into(), start_ns: at_ns, end_ns: at_ns + 1 };
    let work = (1..).zip(streams).map(|(place, &id)| {
        let kernel = Kernel { symbol: 0, registers: 16, static_shared_bytes: 0, local_bytes: 0 };
        let kind =
            WorkKind::Kernel { kernel, grid: [1; 3], block: [1; 3], dynamic_shared_bytes: 0, graph: None };
        let start_end_ns = Some((at_ns + place * 3, at_ns + place * 3 + 2));
        Activity::Work(Work { correlation, stream: Stream { device: 0, context: 1, id }, start_end_ns, kind })
    });
    work.chain([Activity::Call(call)]).collect()
}

fn range(id: u32, name: &str, start_ns: u64, end_ns: u64) -> Vec<Activity> {
    vec![
        Activity::RangeBegin { id, thread: 1, domain: None, name: name.into(), at_ns: start_ns },
        Activity::RangeEnd { id, at_ns: end_ns },
    ]
}

/// Each batch is followed by a checkpoint.
fn assemble(frame_range: Option<&str>, batches: Vec<Vec<Activity>>) -> Tables {
    let mut cuda = Cuda::new(frame_range.map(str::to_owned));
    let mut tables = Tables::new(0);
    let names = vec![
        Activity::Symbol("_ZN8features7reverseIfEEvPT_".into()),
        Activity::Thread { id: 1, name: "python".into(), is_main: true },
        Activity::Thread { id: 2, name: "pt_autograd_0".into(), is_main: false },
        Activity::Thread { id: 3, name: "loader".into(), is_main: false },
    ];
    for batch in [names].into_iter().chain(batches) {
        batch.into_iter().for_each(|activity| cuda.take(&mut tables, Process(0), activity));
        cuda.release_settled(&mut tables);
    }
    cuda.finish(&mut tables, || None);
    tables
}

fn paths(tables: &Tables) -> Vec<String> {
    let pass = |id: u32| &tables.rows.passes[id as usize];
    let path = |innermost: Option<u32>| {
        let names =
            std::iter::successors(innermost.map(pass), |it| it.parent.map(pass)).map(|it| it.name.as_str());
        names.collect::<Vec<_>>().into_iter().rev().collect::<Vec<_>>().join("/")
    };
    tables.rows.ergs.iter().map(|erg| path(erg.pass)).collect()
}

fn notices(tables: &Tables, wanted: NoticeKind) -> u64 {
    tables.notices.iter().filter(|((kind, _), _)| *kind == wanted).map(|(_, count)| count).sum()
}

#[test]
fn ergs_follow_their_launches_whatever_the_order_of_arrival() {
    let mut batches = vec![
        range(1, "step 0", 10, 100),
        range(2, "forward", 15, 40),
        launch(1, 1, 20, &[7]),
        launch(2, 1, 30, &[7]),
        range(3, "backward", 45, 90),
        launch(3, 2, 50, &[7]),
        launch(4, 3, 60, &[8]),
        range(4, "step 1", 110, 200),
        launch(5, 1, 120, &[7, 8]),
    ];
    batches.reverse();
    let tables = assemble(None, batches);
    assert_eq!(paths(&tables), ["step/forward", "step/forward", "step/backward", "", "step", "step"]);
    assert_eq!(tables.frames.count, 2);
    assert_eq!(tables.rows.ergs[0].name, "void features::reverse<float>(float*)");
    let forward = &tables.rows.passes[1];
    assert_eq!((forward.start_ns, forward.duration_ns, forward.erg_count), (Some(23), Some(12), 2));
    let links: Vec<_> = tables.spans.iter().filter_map(|span| span.first_erg.zip(span.erg_count)).collect();
    assert_eq!(links, [(0, 1), (1, 1), (2, 1), (3, 1), (4, 2)]);
}

#[test]
fn frames_come_from_the_named_range_or_their_lack_is_explained() {
    let batches = || {
        vec![
            range(1, "batch_7", 10, 100),
            range(2, "step", 20, 30),
            range(3, "step", 40, 50),
            launch(1, 1, 60, &[7]),
        ]
    };
    assert_eq!(assemble(None, batches()).frames.count, 2);
    assert_eq!(assemble(Some("batch"), batches()).frames.count, 1);
    assert_eq!(notices(&assemble(Some("epoch"), batches()), NoticeKind::Unframed), 1);
}

#[test]
fn work_that_comes_after_its_time_is_kept_and_counted() {
    let tables = assemble(
        None,
        vec![launch(2, 1, 2 * SECOND, &[7]), launch(3, 1, 9 * SECOND, &[7]), launch(1, 1, SECOND, &[8])],
    );
    assert_eq!((tables.rows.ergs.len(), notices(&tables, NoticeKind::Late)), (3, 1));
}

#[test]
fn stalls_name_an_erg_only_where_the_launch_leaves_no_doubt() {
    let stall = |correlation| {
        let samples = vec![("barrier".into(), 5)];
        vec![Activity::Stall(Stall { correlation, symbol: 0, binary: 9, offset: 16, samples })]
    };
    let tables =
        assemble(None, vec![stall(1), stall(2), stall(3), launch(1, 1, 10, &[7]), launch(2, 1, 20, &[7, 7])]);
    assert_eq!(tables.stalls.iter().map(|row| row.erg).collect::<Vec<_>>(), [Some(0), None]);
    assert_eq!(notices(&tables, NoticeKind::LostSamples), 5);
}
