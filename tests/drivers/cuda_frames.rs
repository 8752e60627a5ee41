//! Triggers and live mode for CUDA, on the stand-in driver, whose kernels are generated and take 10 ns each.
//! `tests/gpu/cuda_frames.py` checks the same on a GPU.

use std::io::{BufRead, BufReader, Read};
use std::ops::Range;
use std::process::Stdio;

use ergscope_harness::*;
use serde_json::json;

use crate::cuda::stand_in;
use crate::live::session::LiveSession;

const KERNEL_NS: u64 = 10;
/// The stand-in has room for this many steps, which take over half a minute. Tests end the program sooner.
const MANY_STEPS: u64 = 2000;

fn record(sandbox: &Sandbox, flags: &str, args: &str) {
    succeeded(sandbox.ergscope(&format!("record --strict -o {CAPTURE} {flags} -- ./steps {args}")));
}

/// Returns the steps that the capture holds, after checking that each has exactly its own kernels.
fn kept_steps(sandbox: &Sandbox) -> Vec<u64> {
    let steps: Vec<_> = sandbox.rows("frames").iter().map(|frame| number(&frame["program_frame"])).collect();
    let mut expected = Vec::new();
    for (frame, step) in steps.iter().enumerate() {
        expected.extend((0..1 + step % 3).map(|_| json!([frame, format!("step/work {step}"), KERNEL_NS])));
    }
    let ergs = sandbox.rows("ergs");
    assert_eq!(
        Vec::from_iter(ergs.iter().map(|erg| json!([erg["frame"], erg["pass"], erg["duration_ns"]]))),
        expected
    );
    assert_eq!(sandbox.notices(), []);
    steps
}

fn assert_kept(sandbox: &Sandbox, steps: Range<u64>) {
    assert_eq!(kept_steps(sandbox), Vec::from_iter(steps));
}

/// Returns the steps that the capture holds, after checking that they follow each other.
fn kept_run(sandbox: &Sandbox) -> Range<u64> {
    let steps = kept_steps(sandbox);
    let run = steps[0]..steps[0] + steps.len() as u64;
    assert_eq!(steps, Vec::from_iter(run.clone()));
    run
}

#[test]
fn exactly_the_steps_that_were_asked_for() {
    let sandbox = need!(stand_in());
    for steps in [0..3, 10..20, 21..22] {
        record(&sandbox, &format!("--frames {steps:?}"), "22");
        assert_kept(&sandbox, steps);
        assert_eq!(sandbox.rows("frames")[0]["start_ns"], 0);
    }
    let output = sandbox.ergscope("record --frames 50..60 -- ./steps 5");
    assert!(text(&output.stderr).contains("No frame met the trigger"), "{}", text(&output.stderr));
}

#[test]
fn then_stop_ends_the_program_once_the_steps_are_whole() {
    let sandbox = need!(stand_in());
    let script = format!("./steps {MANY_STEPS} && touch finished");
    let args =
        ["record", "--strict", "-o", CAPTURE, "--frames", "10..20", "--then-stop", "--", "sh", "-c", &script];
    succeeded(sandbox.run(ERGSCOPE, &args));
    assert_kept(&sandbox, 10..20);
    assert!(!sandbox.path("finished").exists());
}

#[test]
fn a_signal_records_the_next_steps() {
    let sandbox = need!(stand_in());
    let line =
        format!("record --strict -o {CAPTURE} --on-key --frames 0..7 --then-stop -- ./steps {MANY_STEPS}");
    let mut recorder = sandbox.ergscope_command(&line).stderr(Stdio::piped()).spawn().unwrap();
    let mut stderr = BufReader::new(recorder.stderr.take().unwrap());
    // The first line says that the signal is being listened for.
    let mut said = String::new();
    stderr.read_line(&mut said).unwrap();
    signal("USR1", recorder.id());
    stderr.read_to_string(&mut said).unwrap();
    assert!(recorder.wait().unwrap().success(), "{said}");
    assert_eq!(kept_run(&sandbox).count(), 7);
}

#[test]
fn live_graphs_and_captures_follow_the_steps() {
    let sandbox = need!(stand_in());
    let session = LiveSession::start(&sandbox, &format!("-- ./steps {MANY_STEPS}"));
    let answer = session.request(json!({ "capture": { "frames": 9 } }));
    assert_eq!(answer["saved"]["file"], CAPTURE, "{answer}");
    assert_eq!(kept_run(&sandbox).count(), 9);

    for point in session.status()["points"].as_array().unwrap() {
        assert!((KERNEL_NS..=3 * KERNEL_NS).contains(&number(&point["gpu_time_ns"])), "{point}");
        assert_eq!(point["passes"][0], json!(["step", point["gpu_time_ns"]]));
    }
    let refusal =
        session.request(json!({ "experiment": { "changes": ["skip"], "target": "frame", "rounds": 10 } }));
    assert!(refusal.to_string().contains("these frames are CUDA's"), "{refusal}");
    session.end();
}

mod wall_clock {
    use super::*;

    #[test]
    fn a_delay_and_a_duration() {
        let sandbox = need!(stand_in());
        record(&sandbox, "--delay 1s --duration 300ms --then-stop", &MANY_STEPS.to_string());
        assert!(kept_run(&sandbox).start > 0);
        let last = sandbox.rows("frames").pop().unwrap();
        let start_ns = number(&last["start_ns"]);
        assert!(start_ns < 300_000_000 && start_ns + number(&last["duration_ns"]) >= 300_000_000);
    }

    #[test]
    fn work_without_frames_is_kept_by_time() {
        let sandbox = need!(stand_in());
        record(&sandbox, "--delay 1s --duration 500ms --then-stop", &format!("{MANY_STEPS} no-ranges"));
        let ergs = sandbox.rows("ergs");
        let steps: Vec<u64> =
            ergs.iter().map(|erg| string(&erg["pass"])["work ".len()..].parse().unwrap()).collect();
        assert!(steps[0] > 0 && steps.windows(2).all(|pair| pair[1] - pair[0] <= 1), "{steps:?}");
        let last_start_ns = number(&ergs[ergs.len() - 1]["start_ns"]);
        assert!((400_000_000..700_000_000).contains(&last_start_ns), "{last_start_ns}");
        assert_eq!(sandbox.notices(), [("unframed".to_owned(), ergs.len() as u64)]);
    }

    #[test]
    fn the_steps_around_a_hitch() {
        let sandbox = need!(stand_in());
        record(&sandbox, "--on-hitch 1500ms", "30 12");
        assert_kept(&sandbox, 7..18);
    }
}
