//! The callers, passes and memory of PyTorch's traces.

use std::collections::HashMap;

use ergscope_capture::schema;
use ergscope_model::callers::{Allocator, CallerKind};
use serde_json::{Value, json};

use crate::common::{Imported, Samples, import};
use crate::export::round_trip;
use crate::traces::{AUTOGRAD, MAIN, Trace, duration_sum_ns, erg_stacks, path, stack, table};

const ENGINE: &str = "autograd::engine::evaluate_function:";

fn memory(trace: &mut Trace, ts: u64, device_type: u32, address: u64, bytes: i64, total: u64) {
    let args = json!({
        "Device Type": device_type, "Device Id": 0, "Addr": address, "Bytes": bytes, "Total Allocated": total
    });
    trace
        .events
        .push(json!({ "ph": "i", "name": "[memory]", "pid": MAIN, "tid": MAIN, "ts": ts, "args": args }));
}

/// One step with a forward and a backward pass.
fn training() -> Trace {
    let mut trace = Trace::default();
    trace.python("/home/ada/train.py(1): main", (0, 200));
    trace.range("ProfilerStep#4", (1, 199));
    trace.python("torch/autograd/profiler.py(5): __enter__", (2, 6));
    trace.range("forward", (4, 50));
    trace.python("nn.Module: Linear_0", (10, 40));
    trace.python("<built-in method mm of type object at 0x7f00>", (11, 39));
    trace.operator("aten::view", MAIN, (12, 13), 7, 0);
    let inputs = json!({
        "Sequence number": 7,
        "Input type": ["c10::BFloat16", "Scalar", "long int", "TensorList", ""],
        "Input Dims": [[8, 3], [], [], [[1], [2]], []],
    });
    trace.slice("cpu_op", "aten::mm", MAIN, (14, 38), inputs);
    trace.slice("cpu_op", "aten::fill_", MAIN, (15, 20), json!({}));
    trace.launch("fill", MAIN, 16, (300, 301));
    trace.launch("gemm", MAIN, 30, (301, 303));
    trace.range("backward", (60, 150));
    trace.python("torch/_tensor.py(9): backward", (61, 149));
    trace.operator(&format!("{ENGINE} MmBackward0"), AUTOGRAD, (70, 90), 7, 1);
    trace.operator("MmBackward0", AUTOGRAD, (71, 89), 7, 1);
    trace.launch("wgrad", AUTOGRAD, 75, (303, 307));
    trace.slice("cpu_op", &format!("{ENGINE} AccumulateGrad"), AUTOGRAD, (100, 110), json!({}));
    trace.launch("add", AUTOGRAD, 105, (307, 315));
    trace.launch("hook", AUTOGRAD, 120, (315, 331));
    trace
}

#[test]
fn a_kernel_has_the_stack_of_its_launch_and_a_backward_one_that_of_its_forward_operator() {
    let imported = import(training().json());
    let forward = "main > forward > Linear_0 > <built-in method mm of type> > aten::mm";
    assert_eq!(
        erg_stacks(&imported),
        [
            format!("fill: {forward} > aten::fill_"),
            format!("gemm: {forward} > bfloat16[8, 3], int64[]"),
            format!("wgrad: {forward} > {ENGINE} MmBackward0 > MmBackward0"),
            format!("add: main > backward > backward > {ENGINE} AccumulateGrad"),
            "hook: main > backward > backward".into(),
        ]
    );
    let callers = table::<schema::Caller>(&imported);
    let levels = stack(&callers, table::<schema::Erg>(&imported)[1].caller);
    let kinds = Vec::from_iter(levels.iter().map(|level| level.kind.word()));
    assert_eq!(kinds, ["python", "range", "module", "python", "operator", "shapes"]);
    assert_eq!(
        (levels[0].file.as_deref(), levels[0].line, levels[0].is_library),
        (Some("train.py"), Some(1), false)
    );
    assert!(levels[3].is_library && !format!("{callers:?}").contains("ada"));
    assert_eq!(imported.passes(), ["forward 2 3000", "backward 3 28000"]);
}

#[test]
fn spans_have_their_own_nodes() {
    let imported = import(training().json());
    let callers = table(&imported);
    let spans = table::<schema::Span>(&imported);
    let path_at =
        |us: u64| path(&callers, spans.iter().find(|span| span.start_ns == us * 1000).unwrap().caller);
    assert_eq!(
        [0, 1, 2, 4, 10].map(path_at),
        ["main", "main", "main > __enter__", "main > forward", "main > forward > Linear_0"]
    );
    assert!(path_at(14).ends_with("aten::mm") && path_at(30).ends_with("int64[]"));
}

#[test]
fn sequence_numbers_of_another_thread_are_not_mistaken() {
    let mut trace = Trace::default();
    trace.operator("aten::relu", MAIN, (0, 5), 5, 0);
    trace.operator("aten::sum", MAIN, (6, 9), 6, 0);
    trace.operator("SumBackward0", AUTOGRAD, (10, 30), 6, 1);
    // A checkpoint runs its forward pass again on autograd's thread, which counts for itself.
    trace.operator("aten::exp", AUTOGRAD, (11, 14), 4, 0);
    trace.operator("aten::tanh", AUTOGRAD, (15, 19), 5, 0);
    trace.operator("TanhBackward0", AUTOGRAD, (20, 29), 5, 2);
    trace.launch("a", AUTOGRAD, 21, (100, 101));
    trace.operator("ReluBackward0", AUTOGRAD, (40, 50), 5, 1);
    trace.launch("b", AUTOGRAD, 41, (101, 102));
    trace.operator("EarlierBackward0", AUTOGRAD, (60, 70), 4, 1);
    trace.launch("c", AUTOGRAD, 61, (102, 103));
    assert_eq!(
        erg_stacks(&import(trace.json())),
        [
            "a: aten::sum > SumBackward0 > aten::tanh > TanhBackward0",
            "b: aten::relu > ReluBackward0",
            "c: EarlierBackward0"
        ]
    );
}

#[test]
fn two_runs_of_a_range_are_two_passes_and_replace_the_files_own() {
    let mut trace = Trace::default();
    for at in [0, 10] {
        trace.range("layer", (at, at + 10));
        trace.launch("k", MAIN, at + 1, (100 + at, 105 + at));
    }
    let annotation = json!({
        "ph": "X", "cat": "gpu_user_annotation", "name": "layer", "pid": 0, "tid": 7, "ts": 100, "dur": 15
    });
    trace.events.push(annotation);
    let passes = table::<schema::Pass>(&import(trace.json()));
    let passes = Vec::from_iter(passes.iter().map(|pass| (pass.parent, pass.erg_count, pass.duration_ns)));
    assert_eq!(passes, [(None, 1, Some(5000)); 2]);
}

#[test]
fn the_peak_of_memory_has_its_owners_and_survives_an_export() {
    let mut trace = training();
    memory(&mut trace, 3, 0, 1, 9000, 9000);
    memory(&mut trace, 17, 1, 2, 100, 1100);
    memory(&mut trace, 31, 1, 3, 20, 1120);
    memory(&mut trace, 55, 1, 2, -100, 1020);
    memory(&mut trace, 56, 1, 4, 50, 1070);
    let imported = import(trace.json());
    let pool = schema::MemoryPool {
        id: 0,
        process: Some(0),
        device: Some(0),
        allocator: Allocator::PyTorch,
        counter: 0,
        peak_bytes: 1120,
        peak_ns: 31_000,
        unlisted_bytes: 1000,
    };
    assert_eq!(table::<schema::MemoryPool>(&imported), [pool]);
    let callers = table::<schema::Caller>(&imported);
    let owner =
        |row: schema::Resource| (row.bytes, row.freed_ns, &*callers[row.caller.unwrap() as usize].name);
    assert_eq!(
        Vec::from_iter(table(&imported).into_iter().map(owner)),
        [(100, Some(55_000), "aten::fill_"), (20, None, "bfloat16[8, 3], int64[]")]
    );
    round_trip(&imported.analysis);
}

/// The name of each erg's innermost operator.
fn operators(imported: &Imported) -> Vec<Option<String>> {
    let callers = table(imported);
    let innermost = |erg: schema::Erg| {
        let operator =
            stack(&callers, erg.caller).into_iter().rfind(|level| level.kind == CallerKind::Operator);
        operator.map(|level| level.name.clone())
    };
    table(imported).into_iter().map(innermost).collect()
}

#[test]
fn the_sample_with_stacks_has_its_operators_lines_and_peak() {
    let samples = ergscope_harness::need!(Samples::find());
    let imported = samples.import(&["chrome-trace/kineto-2026-h200-gpt2-stacks.json.gz"]);
    let ergs = table::<schema::Erg>(&imported);
    assert_eq!((ergs.len(), duration_sum_ns(&ergs)), (1353, 52_619_503));
    let operators = operators(&imported);
    let total_of = |name: &str| {
        let ergs =
            Vec::from_iter(ergs.iter().filter(|erg| operators[erg.id as usize].as_deref() == Some(name)));
        (ergs.len(), duration_sum_ns(ergs))
    };
    assert_eq!(["aten::mm", "aten::copy_"].map(total_of), [(120, 25_933_951), (387, 6_369_566)]);

    let callers = table::<schema::Caller>(&imported);
    for erg in &ergs {
        let levels = stack(&callers, erg.caller);
        let own = levels.iter().filter(|level| level.kind == CallerKind::Python && !level.is_library);
        assert_eq!(
            Vec::from_iter(own.map(|level| (level.file.as_deref(), level.line))),
            [(Some("misc.py"), Some(67))]
        );
        // Each product of the backward pass leads to the product of the forward pass.
        let has = |name: &str| levels.iter().any(|level| level.name == name);
        assert!(!has("AddmmBackward0") || has("aten::addmm"), "{}", path(&callers, erg.caller));
        assert!(
            !has("MmBackward0") || (has("aten::linear") && has("Linear_0")),
            "{}",
            path(&callers, erg.caller)
        );
    }
    let copy_args =
        ergs.iter().filter(|erg| erg.name.starts_with("Memcpy")).map(|erg| erg.args.as_ref().unwrap());
    let kinds = copy_args.map(|args| serde_json::from_str::<Value>(args).unwrap()["host_memory"].clone());
    assert_eq!(Vec::from_iter(kinds), ["pageable", "pinned"].repeat(3));

    let pools = table::<schema::MemoryPool>(&imported);
    assert_eq!(Vec::from_iter(pools.iter().map(|pool| pool.peak_bytes)), [4_644_342_272]);
    round_trip(&imported.analysis);
}

/// The profiler gives a kernel the "External id" of the operator that it attributes the kernel to.
#[test]
fn operators_are_those_that_the_profiler_itself_attributes() {
    let samples = ergscope_harness::need!(Samples::find());
    for name in ["2026-h200-gpt2-stacks", "2026-h200-cuda-graphs", "rocm62-mi250", "vllm-decode"] {
        let name = format!("chrome-trace/kineto-{name}.json.gz");
        let file = flate2::read::GzDecoder::new(std::fs::File::open(samples.path(&name)).unwrap());
        let trace: Value = serde_json::from_str(&std::io::read_to_string(file).unwrap()).unwrap();
        let events = trace["traceEvents"].as_array().unwrap();
        let id = |event: &Value| event["args"]["External id"].as_u64();
        let operators_by_id: HashMap<_, _> = events
            .iter()
            .filter(|event| event["cat"] == "cpu_op")
            .map(|event| (id(event), &event["name"]))
            .collect();
        let is_erg =
            |event: &&Value| ["kernel", "gpu_memcpy", "gpu_memset"].iter().any(|cat| event["cat"] == *cat);
        let attributed = |event: &Value| {
            let operator = operators_by_id.get(&id(event)).and_then(|name| name.as_str()).map(str::to_owned);
            (operator, Some((event["dur"].as_f64().unwrap() * 1000.0).round() as u64))
        };
        let mut expected = Vec::from_iter(events.iter().filter(is_erg).map(attributed));

        let imported = samples.import(&[&name]);
        let durations = table::<schema::Erg>(&imported).into_iter().map(|erg| erg.duration_ns);
        let mut found = Vec::from_iter(operators(&imported).into_iter().zip(durations));
        expected.sort();
        found.sort();
        assert!(found == expected, "{name}");
    }
}

#[test]
fn a_range_holds_what_autograd_launched_meanwhile() {
    let samples = ergscope_harness::need!(Samples::find());
    let imported = samples.import(&["chrome-trace/kineto-2026-h200-resnet18.json.gz"]);
    let mut ergs = imported.ergs();
    ergs.retain(|erg| erg.frame == Some(2) && erg.pass.as_deref() == Some("backward"));
    let sum_ns: u64 = ergs.iter().map(|erg| erg.duration_ns.unwrap()).sum();
    assert_eq!((ergs.len(), (sum_ns + 500) / 1000), (240, 4865));
}
