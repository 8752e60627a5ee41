//! The gate and the headline numbers, on runs that are recorded here. `tests/quick/gate` has the stored runs.

use ergscope_harness::*;
use serde_json::json;

#[test]
fn the_slow_water_is_the_same_shader_with_other_code() {
    let sandbox = need!(Sandbox::lavapipe());
    sandbox.record_workload("isolated", "demo --frames 2 --size 64 --image base.ppm");
    succeeded(sandbox.ergscope(&format!("baseline {CAPTURE} -o base.json")));
    sandbox.record_workload("isolated", "demo --frames 2 --size 64 --image slow.ppm --slow-water 3");
    let Gate { comparison, .. } = sandbox.gate("base.json capture.ergs");
    let edited =
        comparison["shaders"].as_array().unwrap().iter().filter(|shader| shader["presence"] != "same");
    let edited: Vec<_> =
        edited.map(|shader| json!([shader["name"], shader["presence"], shader["passes"]])).collect();
    assert_eq!(edited, [json!(["water.frag", "changed", ["Transparent/Render pass 1/Water"]])]);
    assert!(sandbox.read("base.ppm") == sandbox.read("slow.ppm"));
}

#[test]
fn a_run_that_crashed_or_failed_passes_no_gate() {
    let sandbox = need!(Sandbox::lavapipe());
    let record = |ending: &str| {
        let script = format!("ergscope-workloads case msaa --frames 20 {ending}");
        sandbox.run(ERGSCOPE, &["record", "-o", CAPTURE, "--timing", "pass", "--", "sh", "-c", &script]);
    };
    record("");
    succeeded(sandbox.ergscope(&format!("baseline {CAPTURE} -o base.json")));
    for ending in ["--die-at 15 --die-with segv", "; exit 1"] {
        record(ending);
        sandbox.assert_gate_refuses("base.json capture.ergs", "The program failed");
        let budget = sandbox.run(ERGSCOPE, &["diff", "base.json", CAPTURE, "--budget", "(in no pass)=1s"]);
        assert!(budget.status.code() == Some(2) && text(&budget.stderr).contains("The program failed"));
    }
    // That is how `timeout` and Ctrl-C end a program that is fine.
    for ending in ["; exit 124", "; exit 130"] {
        record(ending);
        assert!(sandbox.gate("base.json capture.ergs").comparison["obstacle"].is_null(), "{ending}");
    }
}

#[test]
fn strict_fails_when_the_program_ends_before_the_frames_that_were_asked_for() {
    let sandbox = need!(Sandbox::lavapipe());
    for (flags, code) in
        [("--frames 5..10", 0), ("--frames 5..", 0), ("--frames 5..11", 2), ("--duration 1h", 2)]
    {
        let output =
            sandbox.record_command(&format!("--strict {flags}"), "case hitch --frames 10").output().unwrap();
        let errors = text(&output.stderr);
        assert!(
            output.status.code() == Some(code) && errors.contains("ended too soon") == (code == 2),
            "{flags}: {errors}"
        );
    }
}

#[test]
fn where_little_time_can_be_split_the_costliest_shader_is_named_by_its_ergs() {
    let sandbox = need!(Sandbox::lavapipe());
    let output = sandbox.record_workload(
        "isolated --no-statistics",
        "heavy-and-cheap --frames 3 --iterations 2000 --size 256",
    );
    let summary = text(&output.stderr);
    assert!(
        summary.contains("heavy.frag, ") && summary.contains("with the other shaders of its ergs"),
        "{summary}"
    );
}

mod wall_clock {
    use super::*;

    #[test]
    fn idle_time_is_that_of_the_frames_after_the_warm_up() {
        let sandbox = need!(Sandbox::lavapipe());
        let output = sandbox.record_workload(
            "pass",
            "case hitch --frames 30 --frame-ms 20 --slow-frames 2,3,20 --slow-ms 700",
        );
        assert!(text(&output.stderr).contains("After 6 frames of warm-up"), "{}", text(&output.stderr));
        let findings = sandbox.rows("findings");
        let idle = findings.iter().find(|finding| finding["kind"] == "waits_for_cpu").unwrap();
        // The long sleeps are in the warm-up and in an outlier. The other waits lie within the other frames.
        let frames = sandbox.rows("frames --frames 5..");
        let others = frames.iter().filter(|frame| frame["frame"] != 20);
        let others_ns: u64 = others.map(|frame| frame["duration_ns"].as_u64().unwrap()).sum();
        assert!((400_000_000..others_ns).contains(&idle["time_ns"].as_u64().unwrap()), "{idle}");
    }
}
