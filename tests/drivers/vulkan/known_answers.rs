//! Real programs on lavapipe, whose counts and costs are known without the profiler.

use ergscope_harness::*;
use serde_json::{Value, json};

#[test]
fn vkcube_has_sixty_frames_of_one_draw() {
    let sandbox = need!(Sandbox::lavapipe());
    let xvfb = need!(program("xvfb-run"));
    let vkcube = need!(program("vkcube"));
    sandbox.record("auto", &[&xvfb, "-a", &vkcube, "--c", "60"]);
    assert_eq!(sandbox.summary()["frames_from"], "presents");
    let frames = sandbox.rows("frames");
    let ergs = sandbox.rows("ergs");
    assert_eq!(column(&frames, "ergs"), [1; 60]);
    assert_eq!(column(&ergs, "frame"), (0..60).collect::<Vec<_>>());
    for (erg, frame) in ergs.iter().zip(&frames) {
        assert_eq!((&erg["kind"], &erg["args"]["vertex_count"]), (&json!("draw"), &json!(36)));
        assert!(number(&erg["gpu_time_ns"]) > 0);
        assert!(number(&erg["start_ns"]) > number(&frame["start_ns"]), "the GPU and the CPU share a clock");
    }
    let mut starts = column(&ergs, "start_ns");
    starts.dedup();
    assert_eq!(starts.len(), 60, "each run of a reused command buffer has its own time");
}

#[test]
fn a_python_wgpu_program_records() {
    let sandbox = need!(Sandbox::lavapipe());
    let python = need!(python());
    let output = sandbox
        .record("auto", &[&python, repository("tests/python/wgpu_program.py").to_str().unwrap(), "--debug"]);
    assert_eq!(text(&output.stdout).trim(), "35");
    let ergs = sandbox.rows("ergs");
    let count =
        |kind: &str| ergs.iter().filter(|erg| erg["kind"] == kind && erg["gpu_time_ns"].is_u64()).count();
    assert_eq!((count("dispatch"), count("draw")), (5, 10));
    let mut shaders: Vec<_> = sandbox
        .rows("shaders --frames 0..")
        .iter()
        .map(|shader| format!("{} {}", shader["stage"], shader["ergs"]))
        .collect();
    shaders.sort();
    assert_eq!(shaders, [r#""CS" 5"#, r#""PS" 10"#, r#""VS" 10"#]);
    assert_eq!(sandbox.summary()["frames_from"], "submits");
    let paths: Vec<_> = sandbox.rows("passes").iter().map(|pass| pass["path"].clone()).collect();
    assert_eq!(paths, ["Counting", "Painting", "Painting/Render pass 1"]);
}

#[test]
fn times_add_up_and_other_tools_get_the_same_totals() {
    let sandbox = need!(Sandbox::lavapipe());
    let python = need!(python());
    sandbox.record_workload("auto", "demo --frames 4 --size 128");
    let summary = sandbox.summary();
    let ergs = sandbox.rows("ergs");
    let passes = sandbox.rows("passes");
    let frames = sandbox.rows("frames");
    let sum = |pick: &dyn Fn(&Value) -> bool| {
        ergs.iter().filter(|erg| pick(erg)).map(|erg| number(&erg["gpu_time_ns"])).sum::<u64>()
    };
    for pass in &passes {
        let prefix = format!("{}/", pass["path"].as_str().unwrap());
        let in_ergs =
            sum(&|erg| erg["pass"].as_str().is_some_and(|path| format!("{path}/").starts_with(&prefix)));
        assert_eq!(number(&pass["gpu_time_ns"]), in_ergs + number(&pass["unattributed_ns"]), "{prefix}");
    }
    for frame in &frames {
        let in_ergs = sum(&|erg| erg["frame"] == frame["frame"]);
        assert_eq!(number(&frame["gpu_time_ns"]), in_ergs + number(&frame["unattributed_ns"]));
    }
    assert!(column(&passes, "path").contains(&json!("Post-processing/Bloom/Threshold")));

    // The script takes each pass's and frame's time from its own stamps, and not from its ergs.
    let script = repository("tests/python/totals.py");
    let theirs =
        printed_json(&succeeded(sandbox.run(&python, &[script.to_str().unwrap(), CAPTURE, "tables"])));
    for field in ["ergs", "gpu_time_ns", "duration_sum_ns"] {
        assert_eq!(theirs[field], summary[field], "{field}");
    }
    let keyed = |rows: &[Value], key: &str, time: &str| -> Value {
        rows.iter()
            .map(|row| (row[key].as_str().unwrap().to_owned(), json!([row["ergs"], row[time]])))
            .collect()
    };
    assert_eq!(theirs["shaders"], keyed(&sandbox.rows("shaders"), "id", "erg_time_ns"));
    assert_eq!(theirs["passes"], keyed(&passes, "path", "gpu_time_ns"));
    assert_eq!(theirs["frames"], json!(column(&frames, "gpu_time_ns")));
}

#[test]
fn pass_timing_leaves_ergs_unknown_and_not_zero() {
    let sandbox = need!(Sandbox::lavapipe());
    sandbox.record_workload("pass", "heavy-and-cheap --frames 2 --iterations 50");
    assert!(sandbox.rows("ergs").iter().all(|erg| erg["gpu_time_ns"].is_null() && erg["start_ns"].is_null()));
    assert!(sandbox.rows("shaders").iter().all(|shader| shader["erg_time_ns"].is_null()));
    assert!(sandbox.summary()["gpu_time_ns"].is_null());
    assert!(number(&sandbox.rows("passes")[0]["gpu_time_ns"]) > 0);
    assert_eq!(sandbox.notices(), [("pass_timing".to_owned(), 102)]);
}

#[test]
fn a_render_pass_that_cannot_be_split_is_timed_whole_with_a_notice() {
    let sandbox = need!(Sandbox::lavapipe());
    for (case, untimed) in
        [("subpasses", 10), ("secondaries", 9), ("multiview", 9), ("suspended", 9), ("occlusion", 3)]
    {
        sandbox.record_workload("isolated", &format!("case {case} --frames 1"));
        assert!(
            sandbox.notices().contains(&("timed_whole".to_owned(), untimed)),
            "{case}: {:?}",
            sandbox.notices()
        );
        assert_eq!(sandbox.summary()["untimed_ergs"], untimed, "{case}");
        let passes = sandbox.rows("passes");
        let whole = passes.iter().find(|pass| pass["untimed_ergs"] == untimed).unwrap();
        assert!(number(&whole["gpu_time_ns"]) > 0, "{case}");
    }
}

#[test]
fn labels_nest_and_stay_text() {
    let sandbox = need!(Sandbox::lavapipe());
    sandbox.record_workload("auto", "case labels --frames 1");
    let expected = [
        "First pass",
        "First pass/<img src=x onerror=alert(1)>",
        "First pass/=1+1",
        "First pass/\"quoted\", ünï\u{1b}[31m",
        "First pass/Straddles",
        "Across buffers/Middle pass",
        "Across buffers/Middle pass",
        "Last pass",
    ];
    assert_eq!(column(&sandbox.rows("ergs"), "pass"), expected.map(|path| format!("Queue label/{path}")));

    let csv = sandbox.report("--table passes --format csv") + &sandbox.report("--table ergs --format csv");
    let mut reader = csv::ReaderBuilder::new().flexible(true).from_reader(csv.as_bytes());
    let cells: Vec<String> =
        reader.records().flat_map(|row| row.unwrap().iter().map(str::to_owned).collect::<Vec<_>>()).collect();
    assert!(!cells.iter().any(|cell| cell.starts_with(['=', '+', '-', '@'])));
    for kept in ["'=1+1", "'@SUM(1,2)", "\"quoted\", ünï\u{1b}[31m"] {
        assert!(cells.iter().any(|cell| cell == kept), "{kept}");
    }
    let table = sandbox.report("--table passes");
    assert!(table.contains(r"ünï\u{1b}[31m") && !table.contains('\u{1b}'));
}

#[test]
fn transfers_keep_their_arguments_and_the_names_of_their_objects() {
    let sandbox = need!(Sandbox::lavapipe());
    sandbox.record_workload("auto", "case transfers --frames 1");
    let ergs = sandbox.rows("ergs");
    let copy = &ergs.iter().find(|erg| erg["name"] == "vkCmdCopyBuffer").unwrap();
    assert!(number(&copy["args"]["bytes"]) > 0);
    assert!(!copy["args"]["dst"].as_str().unwrap().starts_with("0x"), "{copy}");
    assert_eq!(copy["shaders"], json!([]), "a copy does not run the bound pipeline");
}

mod wall_clock {
    use super::*;

    #[test]
    fn one_heavy_draw_among_fifty_cheap_ones_is_found_and_timed() {
        let sandbox = need!(Sandbox::lavapipe());
        for flags in ["", " --dynamic"] {
            // Both times come from the same frames, so a busy machine slows them alike.
            let program = printed_json(
                &sandbox
                    .record_workload("auto", &format!("heavy-and-cheap --iterations 2400 --frames 8{flags}")),
            );
            let shaders = sandbox.rows("shaders --frames 1..");
            assert_eq!(column(&shaders, "name"), ["heavy.frag", "cheap.frag", "quad.vert"]);
            assert_eq!(column(&shaders, "ergs"), [7, 350, 357]);

            let heavy =
                sandbox.rows(&format!("ergs --frames 1.. --shader {}", shaders[0]["id"].as_str().unwrap()));
            assert!(heavy.iter().all(|erg| number(&erg["id"]) % 51 == 25));
            let measured = median(heavy.iter().map(|erg| number(&erg["gpu_time_ns"])));
            let wall = median(program["frame_wall_ns"].as_array().unwrap()[1..].iter().map(number));
            assert!((measured / wall - 1.0).abs() < 0.2, "{measured} ns against {wall} ns by the wall clock");
            assert_eq!(sandbox.rows("passes").len(), 1, "the pieces of a split render pass are one pass");
        }
    }
}
