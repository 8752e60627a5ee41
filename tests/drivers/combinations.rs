//! `--frame-end`, triggers, `--live`, `--experiment`, `--snapshots` and `--crash-report`, used together.

use std::collections::BTreeSet;

use ergscope_capture::{Capture, schema};
use ergscope_harness::*;
use serde_json::{Value, json};

use crate::live::session::LiveSession;

/// The workload `unmarked` does not present, and the last of the three submits of its frame has this pass.
const FRAME_END: &str = "--frame-end Last";
/// A frame of the workload `fault` has nine draws, so this one lies in frame 20.
const LOSE_DEVICE: &str = "TEST_LAYER_LOSE_AT=184";

fn program_frames(sandbox: &Sandbox) -> Vec<u64> {
    sandbox.rows("frames").iter().map(|frame| number(&frame["program_frame"])).collect()
}

fn losing_device() -> Result<Sandbox, String> {
    Sandbox::lavapipe()?.with_test_layer(LOSE_DEVICE)
}

fn assert_names_the_lost_draw(crash: &Value) {
    assert!(string(&crash["conclusion"]).contains("vkCmdDraw in Later pass, was running"), "{crash}");
}

#[test]
fn a_trigger_counts_the_frames_that_frame_end_ends() {
    let sandbox = need!(Sandbox::validating());
    sandbox.record_validated(FRAME_END, "case unmarked --frames 8");
    let ergs_in_whole_run = column(&sandbox.rows("frames --frames 3..6"), "ergs");

    sandbox.record_validated(&format!("{FRAME_END} --frames 3..6 --strict"), "case unmarked --frames 8");
    assert_eq!(program_frames(&sandbox), [3, 4, 5]);
    assert_eq!(column(&sandbox.rows("frames"), "ergs"), ergs_in_whole_run);
    assert_eq!(sandbox.summary()["frames_from"], "named_work");

    let output =
        sandbox.record_command("--frame-end Nothing --frames 3..6", "case unmarked").output().unwrap();
    assert!(text(&output.stderr).contains("so no frame ended") && output.status.code() == Some(2));
}

#[test]
fn snapshots_cover_all_submits_of_a_frame_that_frame_end_ends() {
    let sandbox = need!(Sandbox::validating());
    sandbox.record_validated(&format!("{FRAME_END} --snapshots --frames 3..6"), "case unmarked --frames 8");
    let frames = sandbox.rows("frames");
    assert_eq!((number(&frames[0]["program_frame"]), &frames[0]["disturbed"]), (3, &json!(true)));
    let target = &sandbox.rows("targets")[0];
    assert_eq!((number(&target["first_erg"]), &target["ergs"]), (0, &frames[0]["ergs"]), "{target}");
}

#[test]
fn an_experiment_changes_all_submits_of_a_frame_that_frame_end_ends() {
    let sandbox = need!(Sandbox::validating());
    sandbox.record_validated(FRAME_END, "case unmarked --frames 3");
    let draws = number(&sandbox.rows("frames")[1]["ergs"]) as u32;

    sandbox
        .record_validated(&format!("{FRAME_END} --experiment skip --then-stop"), "case unmarked --frames 0");
    assert_eq!(sandbox.summary()["frames_from"], "named_work");
    let trials = Capture::open(&sandbox.path(CAPTURE)).unwrap().read_all::<schema::Trial>().unwrap();
    let skipping = trials.iter().filter(|trial| trial.change.is_some());
    let counts: BTreeSet<_> = skipping.map(|trial| (trial.changed_ergs, trial.missed_ergs)).collect();
    assert_eq!(counts, [(draws, 0)].into());
}

#[test]
fn a_live_capture_has_the_frames_that_frame_end_ends() {
    let sandbox = need!(Sandbox::validating());
    let session = LiveSession::start(
        &sandbox,
        &format!("{FRAME_END} -- ergscope-workloads case unmarked --frames 0 --image image"),
    );
    session.request(json!({ "capture": { "frames": 3 } }));
    assert_eq!(sandbox.summary()["frames_from"], "named_work");
    assert_eq!(program_frames(&sandbox).len(), 3);
    session.end();
}

#[test]
fn a_trigger_writes_its_frames_beside_those_of_the_viewer() {
    let sandbox = need!(Sandbox::validating());
    let session = LiveSession::start(
        &sandbox,
        "--frames 2..5 -- ergscope-workloads case hitch --frames 0 --image image",
    );
    let answer = session.request(json!({ "capture": { "frames": 8 } }));
    assert_eq!(answer["saved"]["file"], "capture-2.ergs", "{answer}");
    session.end();
    let ergs = sandbox.rows("ergs");
    let draws = ergs.iter().filter(|erg| erg["kind"] == "draw");
    let drawn: Vec<_> = draws.map(|erg| number(&erg["args"]["first_instance"])).collect();
    assert_eq!(program_frames(&sandbox), [2, 3, 4]);
    assert_eq!(drawn, [2, 3, 4]);
}

#[test]
fn an_experiment_runs_while_the_viewer_watches() {
    let sandbox = need!(Sandbox::validating());
    let session = LiveSession::start(
        &sandbox,
        "--experiment skip -- ergscope-workloads case hitch --frames 0 --image image",
    );
    wait_until("the experiment has ended", || session.status()["saved"][0]["file"] == CAPTURE);
    assert!(sandbox.summary()["experiment"].is_object());
    assert!(session.request(json!({ "capture": { "frames": 2 } }))["saved"].is_object());
    session.end();
}

#[test]
fn a_crash_is_kept_beside_the_frames_of_a_trigger() {
    let sandbox = need!(losing_device());
    sandbox.record_command("--crash-report --frames 2..5", "case fault --frames 30").output().unwrap();
    assert_eq!(program_frames(&sandbox), [2, 3, 4, 20]);
    assert_names_the_lost_draw(&sandbox.summary()["crash"]);
}

#[test]
fn a_crash_is_kept_in_a_live_session_and_beside_snapshots() {
    for flags in ["--live --port 0 --no-open", "--snapshots"] {
        let sandbox = need!(losing_device());
        sandbox
            .record_command(&format!("--crash-report {flags}"), "case fault --frames 30")
            .output()
            .unwrap();
        assert!(sandbox.summary()["crash"]["conclusion"].is_string(), "{flags}");
    }
}

#[test]
fn what_makes_no_sense_is_refused_with_a_reason() {
    let sandbox = Sandbox::new();
    for (flags, reason) in [
        ("--experiment all --frames 1..2", "chooses its own frames"),
        ("--experiment all --crash-report", "a capture of its own"),
        ("--experiment all --snapshots", "no times to compare"),
        ("--experiment all --api cuda", "for Vulkan and OpenGL"),
        ("--snapshots --on-hitch 1s", "only afterwards"),
        ("--on-crash --delay 1s", "Use --crash-report"),
        ("--live --structures", "without the builds"),
        ("--live --strict", "no capture to check"),
    ] {
        let output = sandbox.ergscope(&format!("record {flags} -- touch ran"));
        assert!(text(&output.stderr).contains(reason), "{flags}: {}", text(&output.stderr));
        assert!(output.status.code() == Some(2) && !sandbox.path("ran").exists(), "{flags}");
    }
}
