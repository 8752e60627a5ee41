//! Counters, stalls and findings, from samples that real hardware gave.

use ergscope_capture::{Writer, schema};
use ergscope_harness::*;
use ergscope_model::{About, ErgKind, ProgramId, Stage, TrackKind};
use ergscope_sampler::metrics::{Row, for_chip};
use serde_json::Value;

/// Writes ergs, each with a shader of its own, and all of GH100's counters that `readings` give.
fn generated_capture(ergs: &[(&str, u64, u64)], readings: &[String], rows: &[Row]) -> Sandbox {
    let sandbox = Sandbox::new();
    let mut writer = Writer::create(&sandbox.path(CAPTURE), About::default()).unwrap();
    writer.append(&[schema::Track::new(0, TrackKind::Queue, "Queue".into(), Some(0))]).unwrap();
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
            caller: None,
        };
        writer.append(&[shader]).and_then(|()| writer.append(&[erg])).unwrap();
        writer.append(&[schema::Program { id, name: None }]).unwrap();
        writer.append(&[schema::ProgramShader::new(program, id)]).unwrap();
    }
    let without_suffix = |name: &String| {
        name[..name.find("__").unwrap() + name[name.find("__").unwrap()..].find('.').unwrap()].to_owned()
    };
    let base_names: Vec<_> = readings.iter().map(without_suffix).collect();
    let formulas = for_chip("GH100")
        .1
        .into_iter()
        .filter_map(|formula| formula.on_chip(&base_names, Some("TriageCompute")));
    for (counter, (formula, samples)) in
        (0..).zip(formulas.filter_map(|formula| Some((formula.clone(), formula.samples(readings, rows)?))))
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
                process: None,
            }])
            .unwrap();
        let samples = samples.iter().map(|sample| schema::CounterSample {
            counter,
            start_ns: sample.start_ns,
            duration_ns: sample.end_ns - sample.start_ns,
            value: sample.value,
            weight: sample.weight,
            exact_value: None,
        });
        writer.append(&samples.collect::<Vec<_>>()).unwrap();
    }
    writer.finish().unwrap();
    sandbox
}

/// A sandbox with a capture that was recorded on an H200.
fn from_h200(name: &str) -> Sandbox {
    Sandbox::with_capture(&format!("h200/{name}.ergs"))
}

fn counter(sandbox: &Sandbox, filter: &str, name: &str) -> Value {
    sandbox.rows(&format!("counters {filter}")).into_iter().find(|row| row["name"] == name).unwrap()
}

fn counter_value(sandbox: &Sandbox, filter: &str, name: &str) -> f64 {
    counter(sandbox, filter, name)["value"].as_f64().unwrap()
}

fn stall_percent(sandbox: &Sandbox, shader: &str, reason: &str) -> Option<f64> {
    sandbox.rows(&format!("stalls --shader {shader}")).iter().find(|row| row["reason"] == reason)?["percent"]
        .as_f64()
}

/// The kind and the shader of each finding, as in `arithmetic CS:1`.
fn findings(sandbox: &Sandbox, filter: &str) -> Vec<String> {
    let word =
        |row: &Value| format!("{} {}", row["kind"].as_str().unwrap(), row["shader"].as_str().unwrap_or("-"));
    sandbox.rows(&format!("findings {filter}")).iter().map(word).collect()
}

#[test]
fn raw_samples_go_to_the_right_dispatch_once_the_clocks_are_aligned() {
    let folder = need!(samples()).join("counters");
    let run: Value =
        serde_json::from_slice(&std::fs::read(folder.join("h200-vulkan-ergs.json")).unwrap()).unwrap();
    let mut file = csv::Reader::from_path(folder.join("h200-vulkan-samples.csv")).unwrap();
    let readings: Vec<_> = file.headers().unwrap().iter().skip(2).map(str::to_owned).collect();
    let origin_ns = number(&run["ergs"][0]["gpu_start_ns"]) - 1_000_000_000;
    let row = |record: csv::StringRecord| {
        let start_ns = record[0].parse::<u64>().unwrap() - origin_ns;
        let end_ns = record[1].parse::<u64>().unwrap() - origin_ns;
        Row { start_ns, end_ns, values: record.iter().skip(2).map(|cell| cell.parse().unwrap()).collect() }
    };
    let rows: Vec<_> = file.records().map(|record| row(record.unwrap())).collect();
    let shifted = |by_ns: i64| {
        let ergs = run["ergs"].as_array().unwrap().iter().map(|erg| {
            let time_ns = |field| (number(&erg[field]) - origin_ns).checked_add_signed(by_ns).unwrap();
            (erg["name"].as_str().unwrap(), time_ns("gpu_start_ns"), time_ns("gpu_end_ns"))
        });
        generated_capture(&ergs.collect::<Vec<_>>(), &readings, &rows)
    };

    let aligned = shifted(run["realtime_minus_gpu_ns"].as_i64().unwrap());
    let fma = stall_percent(&aligned, "CS:0", "long_scoreboard").unwrap();
    let chase = stall_percent(&aligned, "CS:1", "long_scoreboard").unwrap();
    assert_eq!([fma.round(), chase.round()], [0.0, 99.0]);
    assert!(
        counter_value(&aligned, "--ergs 0", "sm_throughput") > 95.0
            && counter_value(&aligned, "--ergs 1", "sm_throughput") < 3.0
    );
    assert_eq!(findings(&aligned, "--ergs 0,1"), ["memory_latency CS:1", "arithmetic CS:0"]);
    assert!(stall_percent(&shifted(0), "CS:0", "long_scoreboard").unwrap() > 2.0);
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
    let sandbox = generated_capture(
        &[("work", 1000, 3000)],
        &readings,
        &[row(1000, 800.0, 200.0), row(2000, 2200.0, 800.0)],
    );
    assert_eq!(
        (counter_value(&sandbox, "", "shader_busy"), counter_value(&sandbox, "", "gpu_busy")),
        (75.0, 50.0)
    );
    assert_eq!(counter(&sandbox, "", "shader_busy")["basis"]["value"], "sampled");
}

#[test]
fn each_vulkan_dispatch_gets_its_limit() {
    let sandbox = from_h200("vulkan-counters");
    let expected = [
        "under_launched CS:5",
        "divergence CS:4",
        "memory_latency CS:2",
        "arithmetic CS:1",
        "dram_bandwidth CS:3",
        "arithmetic PS:7",
    ];
    assert_eq!(findings(&sandbox, ""), expected);
    assert!(stall_percent(&sandbox, "CS:2", "long_scoreboard") > Some(95.0));
    assert_eq!(
        stall_percent(&sandbox, "CS:2", "long_scoreboard"),
        Some(counter_value(&sandbox, "--shader CS:2", "stall_long_scoreboard"))
    );
    assert_eq!(stall_percent(&sandbox, "CS:2", "barrier"), None);
    assert_eq!(counter(&sandbox, "--shader CS:2", "l2_hit_rate")["out_of_range"], true);
    assert!(counter_value(&sandbox, "--ergs 1", "sm_clock") > 1000.0);

    let stderr = |table| {
        text(&sandbox.run(ERGSCOPE, &["report", CAPTURE, "--table", table, "--frames", "17..20"]).stderr)
    };
    assert!(
        stderr("findings").contains("Not judged, for lack of samples: 6 shaders, with 100.0% of the time")
    );
    assert!(stderr("counters").contains("The first set of counters has no sample here"));
    assert_eq!(sandbox.rows("ergs --frames 18")[0]["counters"], "not_sampled");
    assert_eq!(sandbox.rows("ergs --ergs 0")[0]["counters"], "too_short");
    assert!(counter(&sandbox, "--ergs 0", "sm_throughput")["value"].is_null());
    let stderr = text(&sandbox.ergscope(&format!("report {CAPTURE} --table counters --ergs 0")).stderr);
    assert!(stderr.contains("Too short to hold a whole sample of 400.0 µs: 1 erg"), "{stderr}");
}

#[test]
fn cuda_kernels_get_their_reasons_and_pytorch_its_passes() {
    let sandbox = from_h200("cuda-stalls");
    assert_eq!(findings(&sandbox, "--frames 1.."), ["memory_latency K:1", "barriers K:3", "arithmetic K:2"]);
    let rows = sandbox.rows("stalls --shader K:3");
    assert!((rows.iter().map(|row| row["percent"].as_f64().unwrap()).sum::<f64>() - 100.0).abs() < 1e-9);
    assert!(
        number(&sandbox.rows("stalls --shader K:3 --frames 2")[0]["samples"]) * 4
            < number(&rows[0]["samples"])
    );

    let sandbox = from_h200("pytorch-step");
    let passes = sandbox.rows("passes --frames 7");
    assert_eq!(
        passes.iter().map(|pass| pass["path"].as_str().unwrap()).collect::<Vec<_>>(),
        ["step", "step/Forward", "step/Backward", "step/Optimizer"]
    );
    assert_eq!(passes[0]["gpu_time_ns"], sandbox.rows("frames --frames 7")[0]["erg_time_ns"]);
    assert_eq!(findings(&sandbox, "--frames 5..")[0], "waits_for_cpu -");
    assert!(sandbox.rows("shaders").iter().all(|shader| number(&shader["registers"]) > 0));
}

#[test]
fn a_comparison_has_the_change_of_each_counter() {
    let readings = ["sm__throughput.avg.pct_of_peak_sustained_elapsed".to_owned()];
    // The two captures are generated, and differ only in this counter.
    let [base, new] = [40.0, 65.0].map(|percent| {
        let rows = (1..9).map(|at| Row { start_ns: at * 100, end_ns: at * 100 + 100, values: vec![percent] });
        generated_capture(&[("work", 100, 900)], &readings, &rows.collect::<Vec<_>>())
    });
    let new = new.path(CAPTURE).display().to_string();
    let diff = |format| text(&base.run(ERGSCOPE, &["diff", CAPTURE, &new, "--format", format]).stdout);
    let changes = serde_json::from_str::<Value>(&diff("json")).unwrap()["counters"].take();
    let expected = |shader| serde_json::json!({ "shader": shader, "name": "sm_throughput", "unit": "%", "base": 40.0, "new": 65.0, "delta": 25.0 });
    assert_eq!(changes, Value::from(vec![expected(None), expected(Some("work"))]));
    assert!(diff("table").contains("+25.0 points") && diff("markdown").contains("| +25.0 points |"));
}

#[test]
fn where_draws_overlap_counters_stand_in_only_for_an_unreliable_estimate() {
    let sandbox = Sandbox::new();
    sandbox.copy_fixture("h100/stages.ergs", CAPTURE);
    let has_samples = |frame: &u32| {
        let counters = sandbox.rows(&format!("counters --frames {frame}"));
        counters.iter().any(|counter| {
            counter["name"] == "pixel_warp_share" && counter["covered_percent"].as_f64() > Some(90.0)
        })
    };
    let rows = sandbox.rows(&format!("shaders --frames {}", (150..230).find(has_samples).unwrap()));
    for (name, is_unreliable) in [
        ("vertex_heavy.vert", false),
        ("pixel_heavy.frag", false),
        ("vertex_loop.vert", true),
        ("pixel_loop.frag", true),
    ] {
        let row = named(&rows, name);
        assert!(10 * number(&row["gpu_time_ns"]) > 9 * number(&row["erg_time_ns"]), "{row}");
        assert_eq!(row["gpu_time_unreliable"], is_unreliable, "{name}");
    }
}
