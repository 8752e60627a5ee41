//! The SQLite export of Nsight Systems.

use std::collections::HashMap;

use ergscope_api::Selection;
use ergscope_capture::schema;
use ergscope_model::ErgKind;
use proptest::prelude::*;

use crate::common::{Imported, Samples, import, import_all, refusal};
use crate::traces::{erg_stacks, frames};

const TABLES: &str = "
    CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value TEXT);
    INSERT INTO StringIds VALUES (1, 'add'), (2, 'add<float>()'), (3, 'add<half>()'), (4, 'cudaLaunchKernel_v7000');
    CREATE TABLE NVTX_EVENTS (start, end, eventType, text, textId, globalTid);
    CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (start, end, globalTid, correlationId, nameId DEFAULT 4);
    CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (start, end, globalPid, correlationId, demangledName DEFAULT 2,
        streamId DEFAULT 7, deviceId DEFAULT 0, shortName DEFAULT 1, registersPerThread DEFAULT 32);";
const KERNELS: &str = "INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL (start, end, globalPid, correlationId) VALUES";
const CALLS: &str = "INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME (start, end, globalTid, correlationId) VALUES";
/// The main threads of two processes.
const A: i64 = (10 << 24) | 10;
const B: i64 = (20 << 24) | 20;

fn database(sql: &str) -> Vec<u8> {
    let file = tempfile::NamedTempFile::new().unwrap();
    let sql = format!("PRAGMA synchronous = OFF; BEGIN; {sql}; COMMIT");
    rusqlite::Connection::open(file.path()).unwrap().execute_batch(&sql).unwrap();
    std::fs::read(file.path()).unwrap()
}

fn export(sql: &str) -> Vec<u8> {
    database(&format!("{TABLES} {sql}"))
}

fn ergs(imported: &Imported) -> Vec<String> {
    let mut ergs = imported.ergs();
    ergs.sort_by_key(|erg| erg.start_ns);
    ergs.iter()
        .map(|erg| format!("{} {} {:?} {:?}", erg.name, erg.duration_ns.unwrap(), erg.frame, erg.pass))
        .collect()
}

#[test]
fn kernels_copies_memsets_and_graphs_are_ergs() {
    let imported = import(export(&format!(
        "INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL (start, end, globalPid, demangledName)
            VALUES (100, 130, {A}, 2), (200, 210, {A}, 3), (300, 290, {A}, 2);
        CREATE TABLE CUPTI_ACTIVITY_KIND_MEMCPY AS SELECT 300 start, 305 end, 2 copyKind, 64 bytes, {A} globalPid;
        CREATE TABLE CUPTI_ACTIVITY_KIND_MEMSET AS SELECT 400 start, 402 end, {A} globalPid;
        CREATE TABLE CUPTI_ACTIVITY_KIND_GRAPH_TRACE AS SELECT 500 start, 550 end, 3 graphId, {A} globalPid;
        CREATE TABLE TARGET_INFO_CUDA_DEVICE AS SELECT 10 pid, 0 cudaId, 2 gpuId;
        CREATE TABLE TARGET_INFO_GPU AS SELECT 0 id, 'Idle' name UNION SELECT 2, 'Busy';
        CREATE TABLE OSRT_API AS SELECT 1 start UNION SELECT 2"
    )));
    let names = ["add 30", "add 10", "Memcpy DtoH 5", "Memset 2", "Graph 3 50"];
    assert_eq!(ergs(&imported), names.map(|name| format!("{name} None None")));
    let rows = imported.ergs();
    assert_eq!([0, 1].map(|at| rows[at].program.as_deref()), [Some("add<float>()"), Some("add<half>()")]);
    assert_eq!((rows[0].queue.as_str(), imported.summary().shaders), ("GPU 2, stream 7", 1));
    assert_eq!(rows[2].args, Some(serde_json::json!({ "bytes": 64 })));
    assert_eq!(imported.summary().about.devices[0].name, "Busy");
    assert_eq!(
        ["before they start", "OSRT_API", "CUDA graph"].map(|part| imported.notice(part)),
        [1, 2, 1].map(Some)
    );
}

#[test]
fn ranges_hold_what_their_thread_launched_and_steps_are_frames() {
    let autograd = A + 1;
    let other = A + 2;
    let imported = import(export(&format!(
        "INSERT INTO StringIds VALUES (5, 'pt_autograd_0'), (6, 'registered');
        CREATE TABLE ThreadNames AS SELECT {autograd} globalTid, 5 nameId;
        INSERT INTO NVTX_EVENTS VALUES (100, 200, 59, 'step 1', NULL, {A}), (250, 400, 59, 'step 2', NULL, {A}),
            (105, 115, 59, 'aten::add, seq = 1, op_id = 7', NULL, {A}), (100, 150, 59, NULL, 6, {B}),
            (500, NULL, 59, 'open', NULL, {A}), (120, NULL, 34, 'mark', NULL, {A}), (0, NULL, 75, 'domain', NULL, {A});
        {CALLS} (50, 51, {A}, 1), (110, 111, {A}, 2), (120, 121, {B}, 2), (130, 131, {other}, 3),
            (140, 141, {autograd}, 4), (260, 261, {A}, 5);
        {KERNELS} (1000, 1001, {A}, 1), (1010, 1012, {A}, 2), (1020, 1023, {B}, 2), (1030, 1034, {A}, 3),
            (1040, 1045, {A}, 4), (1050, 1056, {A}, 5)"
    )));
    assert_eq!(
        ergs(&imported),
        [
            "add 1 None None",
            r#"add 2 Some(0) Some("step/aten::add")"#,
            r#"add 3 Some(0) Some("registered")"#,
            "add 4 Some(0) None",
            r#"add 5 Some(0) Some("step")"#,
            r#"add 6 Some(1) Some("step")"#,
        ]
    );
    let frames = imported.analysis.frames(&Selection::default()).unwrap();
    assert_eq!(frames.iter().map(|frame| frame.duration_ns).collect::<Vec<_>>(), [100, 200]);
    let spans = imported.analysis.capture().read_all::<schema::Span>().unwrap();
    assert_eq!(
        spans.iter().filter(|span| span.name == "cudaLaunchKernel" && span.erg_count == Some(1)).count(),
        6
    );
    let processes = imported.analysis.capture().read_all::<schema::Process>().unwrap();
    assert_eq!(Vec::from_iter(processes.iter().map(|process| process.pid)), [Some(10), Some(20)]);
    assert_eq!((spans.len(), imported.notice("lack a start or an end")), (11, Some(1)));
}

#[test]
fn the_ranges_of_emit_nvtx_are_operators() {
    let autograd = A + 1;
    let backward = "autograd::engine::evaluate_function: MmBackward0";
    let imported = import(export(&format!(
        "INSERT INTO NVTX_EVENTS VALUES (0, 50, 59, 'head, op_id = 1', NULL, {A}),
            (10, 20, 59, 'aten::mm, seq = 4, op_id = 2, sizes = [[2, 3]]', NULL, {A}),
            (60, 90, 59, '{backward}, seq = 4, op_id = 3', NULL, {autograd}),
            (61, 89, 59, 'MmBackward0, seq = 4, op_id = 4', NULL, {autograd});
        {CALLS} (11, 12, {A}, 1), (70, 71, {autograd}, 2); {KERNELS} (100, 101, {A}, 1), (110, 111, {A}, 2)"
    )));
    let stacks = ["add: head > aten::mm".into(), format!("add: head > aten::mm > {backward} > MmBackward0")];
    assert_eq!(erg_stacks(&imported), stacks);
    let callers = imported.analysis.capture().read_all::<schema::Caller>().unwrap();
    let kinds = Vec::from_iter(callers.iter().map(|level| level.kind.word()));
    assert_eq!(kinds, ["range", "operator", "operator", "operator"]);
}

#[test]
fn launches_that_repeat_are_steps() {
    let imported = import(export(&format!(
        "{CALLS} (0, 1, {A}, 1), (1000, 1001, {A}, 2), (2000, 2001, {A}, 3);
        {KERNELS} (1000, 5000, {A}, 1), (5000, 9000, {A}, 2), (9000, 13000, {A}, 3)"
    )));
    assert_eq!(frames(&imported), ["0..5 1", "5..9 1", "9..13 1"]);
}

#[test]
fn workloads_nest_and_presents_end_frames() {
    let imported = import(export(&format!(
        "INSERT INTO StringIds VALUES (5, 'vkQueueSubmit'), (6, 'vkQueuePresentKHR'), (7, 'Shadows');
        CREATE TABLE VULKAN_API (start, end, globalTid, correlationId, nameId);
        INSERT INTO VULKAN_API VALUES (0, 10, {A}, 1, 6), (20, 30, {A}, 2, 5), (90, 110, {A}, 3, 6);
        CREATE TABLE VULKAN_WORKLOAD (start, end, globalTid, correlationId, nameId, textId, contextId);
        INSERT INTO VULKAN_WORKLOAD VALUES (40, 80, {A}, 2, 5, NULL, 1), (50, 60, {A}, NULL, 5, 7, 1)"
    )));
    assert_eq!(ergs(&imported), [r#"Shadows 10 Some(0) Some("vkQueueSubmit")"#]);
    assert_eq!((imported.summary().frames, imported.passes()), (1, vec!["vkQueueSubmit 1 40".to_owned()]));
}

#[test]
fn metrics_are_counters_of_the_gpu_that_worked() {
    let imported = import(export(
        "INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL (start, end, deviceId) VALUES (0, 400, 1);
        CREATE TABLE TARGET_INFO_GPU_METRICS (typeId, metricId, metricName);
        INSERT INTO TARGET_INFO_GPU_METRICS VALUES (256, 1, 'GR Active [Throughput %]'),
            (257, 1, 'GR Active [Throughput %]'), (257, 2, 'GPC Clock Frequency [MHz]'),
            (257, 3, 'SMs Active [Throughput %]');
        CREATE TABLE GPU_METRICS (timestamp, typeId, metricId, value);
        INSERT INTO GPU_METRICS VALUES (0, 256, 1, 5), (0, 257, 1, 0), (100, 257, 1, 20), (400, 257, 1, 60),
            (0, 257, 2, 0), (200, 257, 2, 1500000000), (400, 257, 2, -1794967296), (0, 257, 3, 0), (400, 257, 3, 7)",
    ));
    assert_eq!(
        ["gpu_busy", "sm_clock", "SMs Active"].map(|name| imported.counter(name)),
        [50.0, 2000.0, 7.0].map(Some)
    );
    assert_eq!(imported.notice("other GPUs than GPU 1"), Some(1));
}

#[test]
fn the_environment_and_other_processes_stay_out() {
    let imported = import(export(&format!(
        "{KERNELS} (0, 10, {A}, 1); {CALLS} (0, 1, {A}, 1); INSERT INTO StringIds VALUES (9, 'SECRET');
        CREATE TABLE PROCESSES AS SELECT {A} globalPid, 'SECRET' name;
        CREATE TABLE TARGET_INFO_SYSTEM_ENV AS SELECT 'Hostname' name, 'SECRET' value;
        CREATE TABLE META_DATA_CAPTURE AS SELECT 'PROCESS_0:COMMAND' name, 'SECRET' value;
        CREATE TABLE ThreadNames AS SELECT {B} globalTid, 9 nameId"
    )));
    assert!(!format!("{:?}", imported.summary()).contains("SECRET"));
    assert!(!crate::perfetto::names(&imported).contains("SECRET"));
}

#[test]
fn other_databases_views_and_reports_are_refused() {
    assert!(refusal(database("CREATE TABLE other (a)")).contains("no table StringIds"));
    assert!(refusal("NVIDIA Tegra Profiler Report 2024").contains("nsys export --type sqlite"));
    assert!(refusal("SQLite format 3\0").contains("cut off or damaged"));
    let endless = "CREATE VIEW CUPTI_ACTIVITY_KIND_MEMSET AS
        WITH RECURSIVE n(start) AS (SELECT 1 UNION ALL SELECT start FROM n) SELECT start, 2 end FROM n";
    assert!(refusal(export(endless)).contains("holds no frames, events or counters"));
}

#[test]
fn a_cut_off_database_gives_only_true_rows() {
    let whole = export(
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 2000)
        INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL (start, end) SELECT i * 1000, i * 1000 + 7 FROM n",
    );
    for lost in [1, 4096, 10_000] {
        let imported = import(&whole[..whole.len() - lost]);
        assert!((1000..2000).contains(&imported.ergs().len()) && imported.notice("cut_off").is_some());
        assert!(imported.ergs().iter().all(|erg| erg.duration_ns == Some(7) && erg.name == "add"));
    }
    for at in (16..whole.len()).step_by(2503) {
        let mut damaged = whole.clone();
        damaged[at] ^= 0xff;
        let _ = import_all(&[&damaged], &Default::default());
    }
}

proptest! {
    #![proptest_config(ergscope_harness::proptest_config(24))]

    #[test]
    fn each_erg_lies_in_the_ranges_around_its_launch(
        ranges in prop::collection::vec((0..20i64, 1..20i64), 0..6),
        streams in prop::collection::vec(0..3, 1..20),
    ) {
        let mut ranges: Vec<_> = ranges.iter().map(|(start, length)| (*start, start + length)).collect();
        ranges.sort_by_key(|(start, end)| (*start, -end));
        let mut sql = String::new();
        for (start, end) in &ranges {
            sql += &format!("INSERT INTO NVTX_EVENTS VALUES ({start}, {end}, 60, 'r{start}-{end}', NULL, {A});");
        }
        for (at, stream) in streams.iter().enumerate() {
            sql += &format!(
                "{CALLS} ({at}, {at}, {A}, {at} + 1);
                INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL (start, end, globalPid, correlationId, streamId)
                VALUES (100 + {at} * 10, 110 + {at} * 10, {A}, {at} + 1, {stream});"
            );
        }
        let mut ergs = import(export(&sql)).ergs();
        ergs.sort_by_key(|erg| erg.start_ns);
        prop_assert_eq!(ergs.len(), streams.len());
        for (at, erg) in (0..).zip(ergs) {
            let around = ranges.iter().filter(|(start, end)| (*start..*end).contains(&at));
            let path: Vec<_> = around.map(|(start, end)| format!("r{start}-{end}")).collect();
            prop_assert_eq!(erg.pass.unwrap_or_default(), path.join("/"));
        }
    }
}

#[test]
fn samples_match() {
    let samples = ergscope_harness::need!(Samples::find());
    for name in ["nsight-systems/h100_2gpu_1s.sqlite", "nsight-systems/mfu_2gpu_before.sqlite"] {
        let imported = samples.import(&[name]);
        let expected = |key: &str| samples.expected(name, key).clone();
        let ergs = imported.ergs();
        for (kind, key) in
            [(ErgKind::Kernel, "gpu_work"), (ErgKind::Copy, "memcpy"), (ErgKind::Clear, "memset")]
        {
            let durations = ergs.iter().filter(|erg| erg.kind == kind).map(|erg| erg.duration_ns.unwrap());
            assert_eq!(expected(&format!("{key}_items")), durations.clone().count());
            assert_eq!(expected(&format!("{key}_ns")), durations.sum::<u64>());
        }
        let mut sums = HashMap::<&str, u64>::new();
        for erg in ergs.iter().filter(|erg| erg.kind == ErgKind::Kernel) {
            *sums.entry(&erg.name).or_default() += erg.duration_ns.unwrap();
        }
        let (top_name, top_ns) = sums.into_iter().max_by_key(|(_, ns)| *ns).unwrap();
        assert_eq!((expected("top_name"), expected("top_ns")), (top_name.into(), top_ns.into()));
        let spans = imported.analysis.capture().read_all::<schema::Span>().unwrap();
        assert_eq!(expected("nvtx_rows"), spans.iter().filter(|span| !span.name.starts_with("cu")).count());
    }
}
