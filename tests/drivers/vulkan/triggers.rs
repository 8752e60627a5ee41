//! Which frames a trigger keeps. In `case hitch`, each draw carries the number of its frame.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Stdio};

use ergscope_harness::*;

/// The program's numbers of the frames that were kept. It checks that each holds the draw with that number.
fn kept_frames(sandbox: &Sandbox) -> Vec<u64> {
    let numbers: Vec<_> =
        sandbox.rows("frames").iter().map(|frame| number(&frame["program_frame"])).collect();
    let drawn: Vec<_> =
        sandbox.rows("ergs").iter().map(|erg| number(&erg["args"]["first_instance"])).collect();
    assert_eq!(numbers, drawn);
    assert!(sandbox.summary()["untimed_ergs"] == 0 && sandbox.notice("before_trigger").is_none());
    numbers
}

fn is_a_run_of(frames: &[u64], length: usize) -> bool {
    frames.len() == length && frames.windows(2).all(|pair| pair[1] == pair[0] + 1)
}

#[test]
fn exactly_the_frames_that_were_asked_for() {
    for sandbox in need!(Sandbox::on_both_lavapipes()) {
        for (frames, args) in [(0..3, ""), (30..35, ""), (30..35, "--ahead 3"), (59..60, "")] {
            sandbox.record_validated(
                &format!("--strict --frames {frames:?}"),
                &format!("case hitch --frames 60 {args}"),
            );
            assert_eq!(kept_frames(&sandbox), frames.collect::<Vec<_>>());
            assert_eq!(sandbox.rows("frames")[0]["start_ns"], 0);
        }
    }
}

#[test]
fn buffers_from_before_the_trigger_are_timed_if_reusable_and_else_counted() {
    let sandbox = need!(Sandbox::validating());
    sandbox.record_validated("--strict --frames 30..35", "case hitch --frames 40 --prerecorded");
    assert!(sandbox.summary()["ergs"] == 5 && sandbox.summary()["untimed_ergs"] == 0);
    sandbox.record_validated("--frames 30..35", "case hitch --frames 40 --ahead 10");
    assert!(sandbox.summary()["ergs"] == 3 && sandbox.notice("before_trigger").unwrap()["count"] == 2);
}

#[test]
fn frames_of_a_window_count_presents() {
    let sandbox = need!(Sandbox::validating());
    let xvfb = need!(program("xvfb-run"));
    let vkcube = need!(program("vkcube"));
    let args = [
        "record",
        "-o",
        CAPTURE,
        "--frames",
        "20..25",
        "--then-stop",
        "--strict",
        "--",
        &xvfb,
        "-a",
        &vkcube,
    ];
    succeeded(sandbox.run(ERGSCOPE, &args));
    let frames: Vec<_> = sandbox
        .rows("frames")
        .iter()
        .map(|frame| (number(&frame["program_frame"]), number(&frame["ergs"])))
        .collect();
    assert_eq!(frames, [(20, 1), (21, 1), (22, 1), (23, 1), (24, 1)]);
    assert!(sandbox.summary()["frames_from"] == "presents" && sandbox.notice("cut_short").is_none());
}

#[test]
fn a_trigger_that_never_comes_is_explained() {
    let sandbox = need!(Sandbox::lavapipe());
    assert!(
        text(&sandbox.record_validated("--frames 50..60", "case hitch").stderr)
            .contains("No frame met the trigger")
    );
    assert!(!sandbox.path(CAPTURE).exists());
    assert_eq!(
        sandbox.record_command("--frames 50..60 --strict", "case hitch").output().unwrap().status.code(),
        Some(2)
    );
}

/// Presses a key until the recording has ended, because a press before the program listens is lost.
fn press_until_done(mut recorder: Child, mut press: impl FnMut(&mut Child)) {
    wait_until("the recorder ends", || {
        std::thread::sleep(std::time::Duration::from_millis(300));
        let has_ended = recorder.try_wait().unwrap().is_some();
        if !has_ended {
            press(&mut recorder);
        }
        has_ended
    });
    assert!(recorder.wait().unwrap().success());
}

const ON_KEY: &str = "--on-key --frames 0..7 --then-stop";

#[test]
fn a_signal() {
    let sandbox = need!(Sandbox::lavapipe());
    let mut recorder =
        sandbox.record_command(ON_KEY, "case hitch --frames 0").stderr(Stdio::piped()).spawn().unwrap();
    let mut stderr = BufReader::new(recorder.stderr.take().unwrap());
    let mut advice = String::new();
    stderr.read_line(&mut advice).unwrap();
    assert!(advice.ends_with(&format!("kill -USR1 {}\n", recorder.id())), "{advice}");
    signal("USR1", recorder.id());
    stderr.read_to_string(&mut advice).unwrap();
    assert!(recorder.wait().unwrap().success(), "{advice}");
    assert!(is_a_run_of(&kept_frames(&sandbox), 7));
}

#[test]
fn enter_in_a_terminal() {
    let sandbox = need!(Sandbox::lavapipe());
    let script = need!(program("script"));
    let line =
        format!("'{ERGSCOPE}' record -o {CAPTURE} {ON_KEY} -- ergscope-workloads case hitch --frames 0");
    let mut command = sandbox.command(&script, &["-qec", &line, "/dev/null"]);
    let recorder = command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    press_until_done(recorder, |terminal| drop(terminal.stdin.as_ref().unwrap().write_all(b"\n")));
    assert!(is_a_run_of(&kept_frames(&sandbox), 7));
}

#[test]
fn f11_in_a_window_and_no_other_key() {
    let sandbox = need!(Sandbox::lavapipe());
    let xvfb = need!(program("xvfb-run"));
    need!(program("vkcube").and(program("xdotool")));
    for (key, is_recorded) in [("F10", false), ("F11", true)] {
        let script =
            format!("vkcube --c 3000 & while kill -0 $! && xdotool key {key}; do sleep 0.1; done; wait");
        let flags: Vec<_> = ON_KEY.split(' ').collect();
        succeeded(sandbox.run(
            ERGSCOPE,
            &[&["record", "-o", CAPTURE], &flags[..], &["--", &xvfb, "-a", "sh", "-c", &script]].concat(),
        ));
        assert_eq!(sandbox.path(CAPTURE).exists(), is_recorded, "{key}");
    }
    assert!(number(&sandbox.summary()["frames"]) >= 7);
}

mod wall_clock {
    use super::*;

    #[test]
    fn a_delay_and_a_duration() {
        let sandbox = need!(Sandbox::validating());
        sandbox
            .record_validated("--delay 3s --duration 300ms --then-stop", "case hitch --frames 0 --ahead 2");
        let kept = kept_frames(&sandbox);
        assert!(kept[0] > 0 && is_a_run_of(&kept, kept.len()));
        let last = sandbox.rows("frames").pop().unwrap();
        let start_ns = number(&last["start_ns"]);
        assert!(start_ns < 300_000_000 && start_ns + number(&last["duration_ns"]) >= 300_000_000);
    }

    #[test]
    fn the_frames_around_each_hitch() {
        let sandbox = need!(Sandbox::lavapipe());
        sandbox.record_validated(
            "--on-hitch 1500ms",
            "case hitch --frames 80 --slow-frames 20,50,53 --slow-ms 1600",
        );
        assert_eq!(kept_frames(&sandbox), (15..26).chain(45..59).collect::<Vec<_>>());
        let slow =
            sandbox.rows("frames").into_iter().filter(|frame| number(&frame["duration_ns"]) > 1_500_000_000);
        assert_eq!(slow.map(|frame| number(&frame["program_frame"])).collect::<Vec<_>>(), [20, 50, 53]);
    }
}
