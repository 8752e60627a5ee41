//! Crash reports, on a device that the test layer loses at a chosen draw.

use serde_json::{Value, json};

use ergscope_harness::*;

/// The draw at which the device is lost. A frame has nine, three to a pass, so this is the middle one in the second
/// pass of frame 20.
const LOST_DRAW: u32 = 184;

fn record_crash(sandbox: &mut Sandbox, flags: &str) -> Value {
    sandbox.set_env("TEST_LAYER_LOSE_AT", LOST_DRAW);
    let output = sandbox.record_command(flags, "case fault --frames 30").output().unwrap();
    let crash = sandbox.summary()["crash"].clone();
    assert!(text(&output.stderr).contains(crash["conclusion"].as_str().unwrap()), "{}", text(&output.stderr));
    crash
}

fn ergs_with_progress(crash: &Value, progress: &str) -> Vec<u64> {
    let all = crash["ergs"].as_array().unwrap().iter();
    all.filter(|erg| erg["progress"] == progress).map(|erg| number(&erg["erg"])).collect()
}

#[test]
fn the_report_names_the_erg_its_pass_and_what_lay_at_the_address() {
    for (setting, object, name, is_freed) in [
        ("TEST_LAYER_FAULT_IN=0", json!("image"), json!("Output"), false),
        ("TEST_LAYER_FAULT_IN=1", json!("buffer"), json!("Particles"), false),
        ("TEST_LAYER_FAULT_IN=2", json!("buffer"), json!("Old particles"), true),
        ("TEST_LAYER_FAULT_IN=99", Value::Null, Value::Null, false),
    ] {
        let mut sandbox = need!(Sandbox::lavapipe().and_then(|sandbox| sandbox.with_test_layer(setting)));
        let crash = record_crash(&mut sandbox, "--crash-report");
        assert_eq!(
            crash["conclusion"],
            "The device was lost while erg 184, vkCmdDraw in Later pass, was running."
        );
        assert_eq!(
            [ergs_with_progress(&crash, "finished"), ergs_with_progress(&crash, "waiting")],
            [vec![183], vec![185, 186, 187, 188]]
        );
        assert_eq!(crash["ergs"][1]["shader_names"], json!(["quad.vert", "cheap.frag"]));
        let fault = &crash["faults"][0];
        assert_eq!(
            (&fault["object"], &fault["name"], fault["freed_ns"].is_u64()),
            (&object, &name, is_freed),
            "{crash}"
        );
        assert!(
            fault["access"] == "read_invalid" && (object.is_null() || fault["offset_bytes"] == 100),
            "{crash}"
        );
        assert_eq!(json!(sandbox.rows("crash")), crash["ergs"]);
    }
}

#[test]
fn within_a_render_pass_only_markers_tell_ergs_apart() {
    for (setting, timing, session) in [
        ("TEST_LAYER_MARKERS=1", "erg", vec![184]),
        ("TEST_LAYER_MARKERS=1", "pass", vec![183, 184, 185]),
        ("TEST_LAYER_MARKERS=0", "erg", vec![183, 184, 185]),
    ] {
        let mut sandbox = need!(Sandbox::lavapipe().and_then(|sandbox| sandbox.with_test_layer(setting)));
        let crash = record_crash(&mut sandbox, &format!("--crash-report --timing {timing}"));
        assert!(
            ergs_with_progress(&crash, "running") == session && crash["description"].is_null(),
            "{setting} {timing}: {crash}"
        );
    }
}

#[test]
fn breadcrumbs_are_valid_and_raise_no_false_alarm() {
    let sandbox = need!(Sandbox::validating_newer());
    let cases = "fault msaa subpasses secondaries multiview suspended reused transfers simultaneous threads wait-before-signal";
    for (case, timing) in cases.split(' ').flat_map(|case| ["isolated", "erg"].map(|timing| (case, timing))) {
        sandbox.record_validated(
            &format!("--crash-report --timing {timing}"),
            &format!("case {case} --size 32"),
        );
        assert!(
            sandbox.summary()["crash"].is_null() && sandbox.notice("no_breadcrumbs").is_none(),
            "{case} {timing}"
        );
    }
    let output = succeeded(sandbox.record_command("--on-crash --strict", "case fault").output().unwrap());
    assert!(text(&output.stderr).contains("No Vulkan device was lost or hung"));
}

#[test]
fn the_erg_is_named_in_secondaries_on_several_queues_and_with_a_swapchain() {
    let xvfb = need!(program("xvfb-run"));
    let vkcube = need!(program("vkcube"));
    for (settings, command) in [
        (
            "TEST_LAYER_LOSE_AT=13 TEST_LAYER_MARKERS=1",
            "ergscope-workloads case secondaries --frames 9".to_owned(),
        ),
        (
            "TEST_LAYER_LOSE_AT=13 TEST_LAYER_MARKERS=1 TEST_LAYER_QUEUES=1",
            "ergscope-workloads case queues --frames 9".to_owned(),
        ),
        ("TEST_LAYER_LOSE_AT=0 TEST_LAYER_MARKERS=1", format!("{xvfb} -a {vkcube} --c 9")),
    ] {
        let sandbox = need!(Sandbox::lavapipe().and_then(|sandbox| sandbox.with_test_layer(settings)));
        sandbox.ergscope(&format!("record -o {CAPTURE} --crash-report --timing erg -- {command}"));
        let draws: Vec<_> = sandbox.rows("ergs").into_iter().filter(|erg| erg["kind"] == "draw").collect();
        let crash = sandbox.summary()["crash"].clone();
        let lost = if command.contains("vkcube") { 0 } else { 13 };
        assert_eq!(ergs_with_progress(&crash, "running"), [number(&draws[lost]["id"])], "{command}: {crash}");
    }
}

mod wall_clock {
    use super::*;

    #[test]
    fn a_hang_is_reported_while_the_program_still_waits() {
        let mut sandbox = need!(
            Sandbox::lavapipe().and_then(|sandbox| sandbox.with_test_layer("TEST_LAYER_HANG_MS=30000"))
        );
        let crash = record_crash(&mut sandbox, "--on-crash --hang-after 2s --then-stop");
        // Five whole frames come before it.
        assert_eq!(crash["conclusion"], "The GPU hung while erg 49, vkCmdDraw in Later pass, was running.");
        assert_eq!(sandbox.rows("frames")[0]["program_frame"], 15);
    }
}
