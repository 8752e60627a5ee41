//! How `record` starts, ends and fails.

#![cfg(test)]

mod common;

use std::process::{Child, Stdio};
use std::time::Duration;

use common::*;

/// Starts an endless recording, and returns once some ergs are on disk. Also returns the program's own id.
fn endless(bench: &Bench) -> (Child, u32) {
    let script = "echo $$ >pid; exec ergscope-workloads case msaa --frames 0";
    let args = ["record", "-o", CAPTURE, "--timing", "pass", "--", "sh", "-c", script];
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
    assert!(text(&bench.workload("auto", "case no-work").stderr).contains("but gave it no work"));
}

#[test]
fn what_cannot_start_is_an_error_before_anything_runs() {
    let bench = Bench::new();
    for (args, cause) in [
        ("record -- ./missing", "cannot start ./missing"),
        ("record -o nowhere/a.ergs -- touch ran", "nowhere/a.ergs"),
        ("record --timing fast -- touch ran", "not a timing mode"),
        ("record --frames 5..5 -- touch ran", "A below B"),
        ("record --delay 5 -- touch ran", "33ms, 1.5s or 2min"),
        ("record --then-stop -- touch ran", "--frames"),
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
    wait_for_work(program, 50);
    signal("KILL", program);

    succeeded(bench.run(ERGSCOPE, &["recover", "capture.ergs.partial/"]));
    let summary = bench.summary();
    assert_eq!(number(&summary["ergs"]), 9 * number(&summary["frames"]));
    assert!(bench.notices().contains(&("recovered".to_owned(), 1)));
}

#[test]
fn a_crash_keeps_every_frame_before_it() {
    let bench = need!(Bench::lavapipe());
    for (death, signal) in [("kill", 9), ("segv", 11), ("abort", 6)] {
        let output = bench
            .recorder("", &format!("case msaa --frames 50 --die-at 20 --die-with {death}"))
            .output()
            .unwrap();
        assert_eq!(output.status.code(), Some(128 + signal));
        assert!(bench.summary()["frames"] == 21 && bench.summary()["ergs"] == 21 * 9, "{death}");
    }
}

fn cpu_ticks(program: u32) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{program}/stat")).unwrap();
    status.split(' ').skip(13).take(2).map(|ticks| ticks.parse::<u64>().unwrap()).sum()
}

fn wait_for_work(program: u32, ticks: u64) {
    let before = cpu_ticks(program);
    wait_until("the program has worked on", || cpu_ticks(program) > before + ticks);
}

#[test]
fn a_full_disk_leaves_the_program_running_and_the_capture_recoverable() {
    let mut bench = need!(Bench::lavapipe());
    let prlimit = need!(program("prlimit"));
    bench.wrapper = ["sh", "-c", "trap '' XFSZ; exec \"$@\"", "sh"].map(String::from).into();
    let (mut recorder, program) = endless(&bench);
    succeeded(bench.run(&prlimit, &["--fsize=0", "--pid", &recorder.id().to_string()]));
    let mut said =
        std::io::BufRead::lines(std::io::BufReader::new(recorder.stderr.take().unwrap())).map(Result::unwrap);
    assert!(said.next().unwrap().contains("File too large"));
    wait_for_work(program, 20);
    signal("KILL", program);
    assert!(said.any(|line| line.contains("ergscope recover")));
    assert_eq!(recorder.wait().unwrap().code(), Some(2));

    succeeded(bench.run(ERGSCOPE, &["recover", "capture.ergs.partial"]));
    let summary = bench.summary();
    assert!(summary["frames"] != 0 && summary["ergs"] == 9 * number(&summary["frames"]));
}

#[test]
fn a_panic_in_the_probe_stops_the_recording_and_nothing_else() {
    let mut bench = need!(Bench::validating());
    bench.env.push(("ERGSCOPE_TEST_PANIC", "5".into()));
    for workload in ["case msaa", "case reused"] {
        let args = format!("{workload} --frames 12 --image image.ppm");
        succeeded(bench.run("ergscope-workloads", &args.split(' ').collect::<Vec<_>>()));
        let image = std::fs::read(bench.path("image.ppm")).unwrap();
        assert!(!text(&bench.cleanly("", &args).stderr).contains("panicked"));
        assert!(std::fs::read(bench.path("image.ppm")).unwrap() == image);
        assert!(bench.summary()["frames"] == 5 && bench.notice("probe_fault").unwrap()["count"] == 1);
    }
}

#[test]
fn a_stuck_recorder_costs_records_and_does_not_block_the_program() {
    let bench = need!(Bench::lavapipe());
    // About a megabyte a frame, and so more than the probe holds back.
    let script =
        "kill -STOP $PPID; ergscope-workloads bench --draws 10000 --size 32 --frames 100 --image done.ppm";
    let args = ["record", "-o", CAPTURE, "--timing", "pass", "--", "sh", "-c", script];
    let recorder =
        bench.command(ERGSCOPE, &args).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    wait_until("the last frame is drawn", || bench.path("done.ppm").exists());
    signal("CONT", recorder.id());
    let said = text(&succeeded(recorder.wait_with_output().unwrap()).stderr);
    assert!(said.contains("the recorder could not keep up"), "{said}");
    let frames = number(&bench.summary()["frames"]);
    let dropped = number(&bench.notice("dropped").unwrap()["count"]);
    // A submit and its span are a record each.
    assert!(frames < 100 && dropped.abs_diff(2 * (100 - frames)) <= 1, "{frames} frames, {dropped} dropped");
}

#[test]
fn a_launcher_may_end_before_its_children_begin() {
    let bench = need!(Bench::lavapipe());
    let game = "ergscope-workloads case msaa --frames";
    bench.record("auto", &["sh", "-c", &format!("(sleep 1; exec {game} 3) >/dev/null 2>&1 &")]);
    assert_eq!(bench.summary()["frames"], 3);
    bench.record("auto", &["sh", "-c", &format!("{game} 3 & {game} 4; wait")]);
    assert_eq!(bench.summary()["ergs"], 7 * 9);
}
