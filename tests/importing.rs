//! Other tools' files through every command. The formats themselves are tested in `collector/import`.

#![cfg(test)]

mod common;

use std::io::Write;
use std::process::Stdio;

use common::*;
use serde_json::{Value, json};

/// Twenty steps with one launch each, as PyTorch writes them.
fn trace(kernel_us: u64) -> String {
    let step = |n: u64| {
        let (ts, args) = (1000 * n, json!({"correlation": n + 1, "device": 0, "stream": 7}));
        [
            json!({"ph": "X", "cat": "user_annotation", "name": format!("ProfilerStep#{n}"), "pid": 9, "tid": 9, "ts": ts, "dur": 1000}),
            json!({"ph": "X", "cat": "cuda_runtime", "name": "cudaLaunchKernel", "pid": 9, "tid": 9, "ts": ts + 10, "dur": 5, "args": args}),
            json!({"ph": "X", "cat": "kernel", "name": "gemm", "pid": 0, "tid": 7, "ts": ts + 20, "dur": kernel_us, "args": args}),
        ]
    };
    json!({"schemaVersion": 1, "traceEvents": (0..20).flat_map(step).collect::<Vec<_>>()}).to_string()
}

fn ergscope(bench: &Bench, args: &str) -> std::process::Output {
    bench.run(ERGSCOPE, &args.split(' ').collect::<Vec<_>>())
}

fn json_of(bench: &Bench, args: &str) -> Value {
    serde_json::from_slice(&succeeded(ergscope(bench, &format!("{args} --format json"))).stdout).unwrap()
}

#[test]
fn report_takes_a_file_or_standard_input_and_sees_a_change() {
    let bench = Bench::new();
    for kernel_us in [100, 250] {
        std::fs::write(bench.path("trace.json"), trace(kernel_us)).unwrap();
        let summary = json_of(&bench, "report trace.json");
        assert!(summary["frames"] == 20 && summary["gpu_time_ns"] == 20_000 * kernel_us, "{summary}");
    }
    let mut command = bench.command(ERGSCOPE, &["report", "-", "--format", "json"]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(trace(250).as_bytes()).unwrap();
    let piped: Value = serde_json::from_slice(&succeeded(child.wait_with_output().unwrap()).stdout).unwrap();
    assert_eq!(piped, json_of(&bench, "report trace.json"));
    let beside: Vec<_> = bench.folder.path().read_dir().unwrap().map(|it| it.unwrap().file_name()).collect();
    assert!(beside.iter().all(|name| name == "trace.json" || name == "cache"), "{beside:?}");
}

#[test]
fn the_cache_keeps_what_fits_its_limit_and_always_the_newest() {
    let bench = Bench::new();
    for (kernel_us, mebibytes, kept) in [(100, "9", 1), (200, "9", 2), (300, "0", 1)] {
        let name = format!("{kernel_us}.json");
        std::fs::write(bench.path(&name), trace(kernel_us)).unwrap();
        succeeded(
            bench
                .command(ERGSCOPE, &["report", &name])
                .env("ERGSCOPE_CACHE_SIZE", mebibytes)
                .output()
                .unwrap(),
        );
        let imports: Vec<_> = bench.path("cache/ergscope/imports").read_dir().unwrap().flatten().collect();
        assert!(
            imports.len() == kept && imports.iter().any(|it| it.path().join(&name).exists()),
            "{imports:?}"
        );
    }
}

#[test]
fn diff_finds_the_slower_kernel_in_two_traces() {
    let bench = Bench::new();
    std::fs::write(bench.path("old.json"), trace(100)).unwrap();
    std::fs::write(bench.path("new.json"), trace(200)).unwrap();
    let output = ergscope(&bench, "diff old.json new.json --fail-over 5%");
    assert!(
        output.status.code() == Some(1) && text(&output.stdout).contains("gemm"),
        "{}",
        text(&output.stdout)
    );
}

#[test]
fn export_then_import_gives_the_same_ergs_and_totals() {
    let bench = Bench::new();
    std::fs::copy(repository("tests/fixtures/format-1.ergs"), bench.path("first.ergs")).unwrap();
    succeeded(ergscope(&bench, "export first.ergs --to chrome -o trace.json"));
    succeeded(ergscope(&bench, "import trace.json -o second.ergs"));
    for table in ["ergs", "passes"] {
        let [first, second] =
            ["first", "second"].map(|name| json_of(&bench, &format!("report {name}.ergs --table {table}")));
        assert_eq!(first, second, "{table}");
    }
    succeeded(ergscope(&bench, "export trace.json --to parquet -o tables"));
    assert!(
        bench.path("tables/manifest.json").is_file()
            && bench.path("tables/ergs").read_dir().unwrap().count() > 0
    );
}

#[test]
fn a_refusal_names_its_cause_and_spares_the_files() {
    let bench = Bench::new();
    std::fs::write(bench.path("trace.json"), trace(1)).unwrap();
    std::fs::write(bench.path("notes.txt"), "hello").unwrap();
    std::fs::write(bench.path("old.ergs"), "older").unwrap();
    for (args, cause) in [
        ("import notes.txt -o old.ergs", "notes.txt: this is not an Ergscope capture, and none of these"),
        ("import missing.csv -o old.ergs", "missing.csv: No such file"),
        ("import trace.json -o trace.json", "would replace the file"),
        ("export trace.json --to chrome -o trace.json", "would replace the file"),
        ("report trace.json --gpu-tracks nothing", "nothing"),
    ] {
        let output = ergscope(&bench, args);
        assert!(
            output.status.code() == Some(2) && text(&output.stderr).contains(cause),
            "{args}: {}",
            text(&output.stderr)
        );
    }
    assert!(
        std::fs::read(bench.path("old.ergs")).unwrap() == b"older"
            && !bench.path("old.ergs.partial").exists()
    );
    assert_eq!(text(&std::fs::read(bench.path("trace.json")).unwrap()), trace(1));
}

#[test]
fn diff_takes_a_trace_without_frames_as_one_frame() {
    let bench = Bench::new();
    for (name, kernel_us) in [("old.json", 100), ("new.json", 200)] {
        std::fs::write(bench.path(name), trace(kernel_us).replace("ProfilerStep", "Step")).unwrap();
    }
    let diff = json_of(&bench, "diff old.json new.json");
    for change in [&diff["gpu_time"], &diff["shaders"][0]] {
        assert!(change["base"]["median_ns"] == 2_000_000 && change["percent"] == 100.0, "{change}");
    }
    assert!(
        diff["verdict"] == "inconclusive" && diff["warnings"].to_string().contains("no frames"),
        "{diff}"
    );
}
