//! Counters, stalls and findings, from samples that real hardware gave.

#![cfg(test)]

mod common;

use common::*;
use ergscope_capture::{Writer, schema};
use ergscope_model::{About, ErgKind, ProgramId, Stage, TrackKind};
use ergscope_sampler::metrics::{Row, for_chip};
use serde_json::Value;

/// Writes ergs, each with a shader of its own, and all of GH100's counters that `readings` give.
fn capture(ergs: &[(&str, u64, u64)], readings: &[String], rows: &[Row]) -> Bench {
    let bench = Bench::new();
    let mut writer = Writer::create(&bench.path(CAPTURE), About::default()).unwrap();
    writer
        .append(&[schema::Track { id: 0, kind: TrackKind::Queue, name: "Queue".into(), device: Some(0) }])
        .unwrap();
    for (id, &(name, start_ns, end_ns)) in (0..).zip(ergs) {
        let name = name.to_owned();
        let ns = Some(end_ns - start_ns);
        let program = ProgramId(id);
        let shader = schema::Shader {
            id,
            stage: Stage::Compute,
            name: name.clone(),
            entry_point: "main".into(),
            hash: None,
            code: None,
            resources: Default::default(),
        };
        let erg = schema::Erg {
            id,
            track: 0,
            kind: ErgKind::Dispatch,
            name,
            pass: None,
            program: Some(program),
            start_ns: Some(start_ns),
            duration_ns: ns,
            gpu_time_ns: ns,
            args: None,
            statistics: Default::default(),
        };
        writer.append(&[shader]).and_then(|()| writer.append(&[erg])).unwrap();
        writer.append(&[schema::Program { id, name: None }]).unwrap();
        writer.append(&[schema::ProgramShader::new(program, id)]).unwrap();
    }
    let without_suffix = |name: &String| {
        name[..name.find("__").unwrap() + name[name.find("__").unwrap()..].find('.').unwrap()].to_owned()
    };
    let base_names: Vec<_> = readings.iter().map(without_suffix).collect();
    let formulas =
        for_chip("GH100").1.into_iter().filter_map(|it| it.on_chip(&base_names, Some("TriageCompute")));
    for (counter, (formula, samples)) in
        (0..).zip(formulas.filter_map(|it| Some((it.clone(), it.samples(readings, rows)?))))
    {
        let source = formula.source();
        let name = formula.name;
        writer
            .append(&[schema::Counter {
                kind: None,
                id: counter,
                name,
                unit: "%".into(),
                source,
                device: Some(0),
            }])
            .unwrap();
        let samples = samples.iter().map(|it| schema::CounterSample {
            counter,
            start_ns: it.start_ns,
            duration_ns: it.end_ns - it.start_ns,
            value: it.value,
            weight: it.weight,
            exact_value: None,
        });
        writer.append(&samples.collect::<Vec<_>>()).unwrap();
    }
    writer.finish().unwrap();
    bench
}

fn recorded(name: &str) -> Bench {
    let bench = Bench::new();
    std::fs::copy(repository(&format!("tests/fixtures/h200/{name}.ergs")), bench.path(CAPTURE)).unwrap();
    bench
}

fn counter(bench: &Bench, filter: &str, name: &str) -> Value {
    bench.rows(&format!("counters {filter}")).into_iter().find(|row| row["name"] == name).unwrap()
}

fn value(bench: &Bench, filter: &str, name: &str) -> f64 {
    counter(bench, filter, name)["value"].as_f64().unwrap()
}

fn stall(bench: &Bench, shader: &str, reason: &str) -> Option<f64> {
    bench.rows(&format!("stalls --shader {shader}")).iter().find(|row| row["reason"] == reason)?["percent"]
        .as_f64()
}

fn findings(bench: &Bench, filter: &str) -> Vec<String> {
    let word =
        |row: &Value| format!("{} {}", row["kind"].as_str().unwrap(), row["shader"].as_str().unwrap_or("-"));
    bench.rows(&format!("findings {filter}")).iter().map(word).collect()
}

#[test]
fn raw_samples_go_to_the_right_dispatch_once_the_clocks_are_aligned() {
    let folder = std::env::var("ERGSCOPE_SAMPLES").map(|samples| repository(&samples).join("counters"));
    let folder = need!(folder.map_err(|_| "ERGSCOPE_SAMPLES"));
    let run: Value =
        serde_json::from_slice(&std::fs::read(folder.join("h200-vulkan-ergs.json")).unwrap()).unwrap();
    let mut file = csv::Reader::from_path(folder.join("h200-vulkan-samples.csv")).unwrap();
    let readings: Vec<_> = file.headers().unwrap().iter().skip(2).map(str::to_owned).collect();
    let origin_ns = number(&run["ergs"][0]["gpu_start_ns"]) - 1_000_000_000;
    let row = |record: csv::StringRecord| {
        let [start_ns, end_ns] = [0, 1].map(|column| record[column].parse::<u64>().unwrap() - origin_ns);
        Row { start_ns, end_ns, values: record.iter().skip(2).map(|cell| cell.parse().unwrap()).collect() }
    };
    let rows: Vec<_> = file.records().map(|record| row(record.unwrap())).collect();
    let shifted = |by_ns: i64| {
        let ergs = run["ergs"].as_array().unwrap().iter().map(|erg| {
            let [start_ns, end_ns] = ["gpu_start_ns", "gpu_end_ns"]
                .map(|key| (number(&erg[key]) - origin_ns).checked_add_signed(by_ns).unwrap());
            (erg["name"].as_str().unwrap(), start_ns, end_ns)
        });
        capture(&ergs.collect::<Vec<_>>(), &readings, &rows)
    };

    let aligned = shifted(run["realtime_minus_gpu_ns"].as_i64().unwrap());
    let [fma, chase] = ["CS:0", "CS:1"].map(|shader| stall(&aligned, shader, "long_scoreboard").unwrap());
    assert_eq!([fma.round(), chase.round()], [0.0, 99.0]);
    assert!(
        value(&aligned, "--ergs 0", "sm_throughput") > 95.0
            && value(&aligned, "--ergs 1", "sm_throughput") < 3.0
    );
    assert_eq!(findings(&aligned, "--ergs 0,1"), ["memory_latency CS:1", "arithmetic CS:0"]);
    assert!(stall(&shifted(0), "CS:0", "long_scoreboard").unwrap() > 2.0);
}

#[test]
fn shader_busy_divides_by_the_busy_cycles_of_the_whole_range() {
    // Generated: four units with 3,000 active cycles in all, over 1,000 busy cycles of 2,000. The two samples'
    // own ratios are 100% and 68.75%, whose mean would be wrong.
    let readings = ["sm__cycles_active", "gr__cycles_active"]
        .map(|name| format!("{name}.avg.pct_of_peak_sustained_elapsed"));
    let row = |start_ns, active: f64, busy: f64| Row {
        start_ns,
        end_ns: start_ns + 1000,
        values: vec![active / 4.0 / 10.0, busy / 10.0],
    };
    let bench =
        capture(&[("work", 1000, 3000)], &readings, &[row(1000, 800.0, 200.0), row(2000, 2200.0, 800.0)]);
    assert_eq!((value(&bench, "", "shader_busy"), value(&bench, "", "gpu_busy")), (75.0, 50.0));
    assert_eq!(counter(&bench, "", "shader_busy")["basis"]["value"], "sampled");
}

#[test]
fn each_vulkan_dispatch_gets_its_limit() {
    let bench = recorded("vulkan-counters");
    let expected = [
        "memory_latency CS:2",
        "divergence CS:4",
        "arithmetic CS:1",
        "under_launched CS:5",
        "dram_bandwidth CS:3",
        "arithmetic PS:7",
    ];
    assert_eq!(findings(&bench, ""), expected);
    assert!(stall(&bench, "CS:2", "long_scoreboard") > Some(95.0));
    assert_eq!(
        stall(&bench, "CS:2", "long_scoreboard"),
        Some(value(&bench, "--shader CS:2", "stall_long_scoreboard"))
    );
    assert_eq!(stall(&bench, "CS:2", "barrier"), None);
    assert_eq!(counter(&bench, "--shader CS:2", "l2_hit_rate")["out_of_range"], true);
    assert!(value(&bench, "--ergs 1", "sm_clock") > 1000.0);

    let said = |table| {
        text(&bench.run(ERGSCOPE, &["report", CAPTURE, "--table", table, "--frames", "17..20"]).stderr)
    };
    assert!(said("findings").contains("Not judged, for lack of samples: 6 shaders, with 100.0% of the time"));
    assert!(said("counters").contains("The first set of counters has no sample here"));
    assert_eq!(bench.rows("ergs --frames 18")[0]["counters"], "not_sampled");
    assert_eq!(bench.rows("ergs --ergs 0")[0]["counters"], "too_short");
    assert!(counter(&bench, "--ergs 0", "sm_throughput")["value"].is_null());
    let said = text(&bench.run(ERGSCOPE, &["report", CAPTURE, "--table", "counters", "--ergs", "0"]).stderr);
    assert!(said.contains("Too short to hold a whole sample of 400.0 µs: 1 erg"), "{said}");
}

#[test]
fn cuda_kernels_get_their_reasons_and_pytorch_its_passes() {
    let bench = recorded("cuda-stalls");
    assert_eq!(findings(&bench, "--frames 1.."), ["memory_latency K:1", "barriers K:3", "arithmetic K:2"]);
    let rows = bench.rows("stalls --shader K:3");
    assert!((rows.iter().map(|row| row["percent"].as_f64().unwrap()).sum::<f64>() - 100.0).abs() < 1e-9);
    assert!(
        number(&bench.rows("stalls --shader K:3 --frames 2")[0]["samples"]) * 4 < number(&rows[0]["samples"])
    );

    let bench = recorded("pytorch-step");
    let passes = bench.rows("passes --frames 7");
    assert_eq!(
        passes.iter().map(|pass| pass["path"].as_str().unwrap()).collect::<Vec<_>>(),
        ["step", "step/Forward", "step/Backward", "step/Optimizer"]
    );
    assert_eq!(passes[0]["gpu_time_ns"], bench.rows("frames --frames 7")[0]["erg_time_ns"]);
    assert_eq!(findings(&bench, "--frames 5..")[0], "waits_for_cpu -");
    assert!(bench.rows("shaders").iter().all(|shader| number(&shader["registers"]) > 0));
}

#[test]
fn a_comparison_has_the_change_of_each_counter() {
    let readings = ["sm__throughput.avg.pct_of_peak_sustained_elapsed".to_owned()];
    // Generated.
    let [base, new] = [40.0, 65.0].map(|percent| {
        let rows = (1..9).map(|at| Row { start_ns: at * 100, end_ns: at * 100 + 100, values: vec![percent] });
        capture(&[("work", 100, 900)], &readings, &rows.collect::<Vec<_>>())
    });
    let new = new.path(CAPTURE).display().to_string();
    let diff = |format| text(&base.run(ERGSCOPE, &["diff", CAPTURE, &new, "--format", format]).stdout);
    let changes = serde_json::from_str::<Value>(&diff("json")).unwrap()["counters"].take();
    let expected = |shader| serde_json::json!({ "shader": shader, "name": "sm_throughput", "unit": "%", "base": 40.0, "new": 65.0, "delta": 25.0 });
    assert_eq!(changes, Value::from(vec![expected(None), expected(Some("work"))]));
    assert!(diff("table").contains("+25.0 points") && diff("markdown").contains("| +25.0 points |"));
}

#[test]
fn a_compile_inside_a_frame_is_found_but_those_at_the_start_are_not() {
    let bench = need!(Bench::lavapipe());
    bench.workload("pass", "demo --frames 24 --size 32");
    let rows = bench.rows("findings");
    let compiles: Vec<_> = rows.iter().filter(|row| row["kind"] == "compile_in_frame").collect();
    assert_eq!(compiles.iter().map(|row| &row["selection"]["scope"]).collect::<Vec<_>>(), ["f20"]);
}

#[test]
fn without_the_hardware_record_still_times_and_says_what_is_missing() {
    let mut bench = need!(Bench::lavapipe());
    bench.env.push(("ERGSCOPE_CUPTI", "/no/such/libcupti.so".into()));
    let args = ["record", "-o", CAPTURE, "--stalls", "--", "ergscope-workloads", "limits", "--frames=2"];
    assert!(text(&succeeded(bench.run(ERGSCOPE, &args)).stderr).contains("Hardware counters are missing: "));
    assert!(bench.rows("ergs").iter().all(|erg| erg["gpu_time_ns"].is_u64() && erg["counters"].is_null()));
    let stalls =
        succeeded(bench.run(ERGSCOPE, &["report", CAPTURE, "--table", "stalls", "--format", "json"]));
    assert!(
        text(&stalls.stderr).contains("Hardware counters are missing")
            && text(&stalls.stdout).trim() == "[\n]"
    );

    // As the CUDA driver would.
    let script = "import ctypes, os; ctypes.CDLL(os.environ['CUDA_INJECTION64_PATH']).InitializeInjection()";
    let said =
        text(&succeeded(bench.run(ERGSCOPE, &["record", "--", &need!(python()), "-c", script])).stderr);
    assert!(
        said.contains("The program used CUDA, which was not recorded") && said.contains("pip install"),
        "{said}"
    );
}

#[test]
fn doctor_finds_cupti_in_a_python_environment() {
    let said = text(&succeeded(Bench::new().run(ERGSCOPE, &["doctor", &need!(python())])).stdout);
    let found = |topic: &str, part: &str| {
        said.lines().any(|line| line.starts_with("ok") && line.contains(topic) && line.contains(part))
    };
    assert!(found("CUPTI     13.0", "target/venv/lib") && found("nvdisasm", "/bin/nvdisasm"), "{said}");
}
