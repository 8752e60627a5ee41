//! How `record` starts, ends and fails.

#![cfg(test)]

mod common;

use std::process::{Child, Stdio};
use std::time::Duration;

use common::*;

fn signal(name: &str, process: u32) {
    succeeded(
        std::process::Command::new("sh").args(["-c", &format!("kill -{name} {process}")]).output().unwrap(),
    );
}

/// Starts an endless recording, and returns once some ergs are on disk. Also returns the program's own id.
fn endless(bench: &Bench) -> (Child, u32) {
    let script = "echo $$ >pid; exec ergscope-workloads case msaa --frames 100000000";
    let args = ["record", "-o", CAPTURE, "--", "sh", "-c", script];
    let mut recorder =
        bench.command(ERGSCOPE, &args).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let manifest = bench.path("capture.ergs.partial/manifest.json");
    while !std::fs::read_to_string(&manifest).is_ok_and(|json| json.contains("ergs/part")) {
        assert!(recorder.try_wait().unwrap().is_none(), "the recorder ended early");
        std::thread::sleep(Duration::from_millis(50));
    }
    (recorder, std::fs::read_to_string(bench.path("pid")).unwrap().trim().parse().unwrap())
}

#[test]
fn the_exit_code_is_the_programs_own_and_no_work_is_explained() {
    let bench = Bench::new();
    let output = bench.run(ERGSCOPE, &["record", "--", "sh", "-c", "echo hello; exit 7"]);
    assert_eq!((output.status.code(), text(&output.stdout).as_str()), (Some(7), "hello\n"));
    assert!(text(&output.stderr).contains("never created a Vulkan instance"));
    assert!(!bench.path("sh.ergs").exists() && !bench.path("sh.ergs.partial").exists());
}

#[test]
fn a_device_without_work_is_explained() {
    let bench = need!(Bench::lavapipe());
    assert!(text(&bench.workload("auto", "case no-work").stderr).contains("submitted no command buffers"));
}

#[test]
fn what_cannot_start_is_an_error_before_anything_runs() {
    let bench = Bench::new();
    for (args, cause) in [
        ("record -- ./missing", "cannot start ./missing"),
        ("record -o nowhere/a.ergs -- touch ran", "nowhere/a.ergs"),
        ("record --timing fast -- touch ran", "not a timing mode"),
        ("record --tag x -- touch ran", "KEY=VALUE"),
    ] {
        let output = bench.run(ERGSCOPE, &args.split(' ').collect::<Vec<_>>());
        assert_eq!(output.status.code(), Some(2), "{args}");
        assert!(text(&output.stderr).contains(cause), "{args}: {}", text(&output.stderr));
        assert!(!bench.path("ran").exists() && !bench.path("missing.ergs.partial").exists());
    }
}

#[test]
fn a_second_recording_takes_a_new_name_and_keeps_no_environment() {
    let mut bench = need!(Bench::lavapipe());
    bench.env.push(("SECRET", "hunter2".into()));
    let args = ["record", "--tag", "level=harbour", "--", "ergscope-workloads", "case", "msaa"];
    succeeded(bench.run(ERGSCOPE, &args));
    let said = text(&succeeded(bench.run(ERGSCOPE, &args)).stderr);
    assert!(said.ends_with("ergscope view ergscope-workloads-2.ergs\n"), "{said}");
    let file = text(&std::fs::read(bench.path("ergscope-workloads.ergs")).unwrap());
    assert!(file.contains(r#""level": "harbour""#) && !file.contains("hunter2"));
}

#[test]
fn a_killed_program_keeps_the_frames_that_were_read() {
    let bench = need!(Bench::lavapipe());
    let (recorder, program) = endless(&bench);
    signal("KILL", program);
    assert_eq!(recorder.wait_with_output().unwrap().status.code(), Some(128 + 9));
    assert!(number(&bench.summary()["frames"]) > 0);
    assert!(bench.notices().contains(&("cut_short".to_owned(), 1)));
}

#[test]
fn a_signal_to_the_recorder_ends_the_program_and_keeps_the_capture() {
    let bench = need!(Bench::lavapipe());
    let (recorder, _) = endless(&bench);
    signal("INT", recorder.id());
    assert_eq!(recorder.wait_with_output().unwrap().status.code(), Some(128 + 2));
    assert!(number(&bench.summary()["frames"]) > 0);
}

#[test]
fn a_killed_recorder_leaves_the_program_running_and_the_capture_recoverable() {
    let bench = need!(Bench::lavapipe());
    let (mut recorder, program) = endless(&bench);
    recorder.kill().unwrap();
    recorder.wait().unwrap();
    std::thread::sleep(Duration::from_millis(500));
    let state = std::fs::read_to_string(format!("/proc/{program}/status")).unwrap();
    signal("KILL", program);
    assert!(!state.contains("zombie"));

    succeeded(bench.run(ERGSCOPE, &["recover", "capture.ergs.partial/"]));
    let summary = bench.summary();
    assert_eq!(number(&summary["ergs"]), 9 * number(&summary["frames"]));
    assert!(bench.notices().contains(&("recovered".to_owned(), 1)));
}
