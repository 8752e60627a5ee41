//! Runs that prove nothing, which must never pass for good ones.

use ergscope_model::Timing;

use crate::common::{Bench, CAPTURE, ERGSCOPE, repository, succeeded, text};
use crate::generated::*;
use crate::{gate, need};

fn assert_refused(bench: &Bench, args: &str, words: &str) {
    let (code, comparison) = gate(bench, &format!("{args} --allow-inconclusive"));
    assert_eq!((code, &comparison["verdict"]), (2, &"inconclusive".into()), "{args}");
    assert!(comparison["obstacle"].as_str().unwrap().contains(words), "{args}: {}", comparison["obstacle"]);
}

#[test]
fn nothing_to_compare_exits_with_2() {
    let bench = Bench::new();
    Game::default().write(&bench, "base.ergs", |_| usual_frame());
    Game::default().write(&bench, "empty.ergs", |_| Vec::new());
    Game { is_timed: false, ..Game::default() }.write(&bench, "untimed.ergs", |_| usual_frame());
    Game { timing: Timing::Pass, ..Game::default() }.write(&bench, "pass.ergs", |_| usual_with_post(0.2));
    for args in
        ["base.ergs empty.ergs", "empty.ergs empty.ergs", "base.ergs untimed.ergs", "untimed.ergs base.ergs"]
    {
        assert_refused(&bench, args, "no timed GPU work");
    }
    Game::default().write(&bench, "stops.ergs", |frame| if frame < 50 { usual_frame() } else { Vec::new() });
    assert_refused(&bench, "base.ergs stops.ergs", "next to no work");
    assert_refused(&bench, "base.ergs pass.ergs", "timing modes differ");
}

#[test]
fn a_different_program_is_no_improvement() {
    let bench = Bench::new();
    let cube = |_| vec![unnamed("cube", 1, 0.1)];
    Game::default().write(&bench, "base.ergs", |_| usual_frame());
    Game { program: "cube", ..Game::default() }.write(&bench, "other.ergs", cube);
    // Scripts all have their interpreter's name.
    Game::default().write(&bench, "namesake.ergs", cube);
    for other in ["other.ergs", "namesake.ergs"] {
        assert_refused(&bench, &format!("base.ergs {other}"), "different programs");
    }

    Game { program: "game-new", ..Game::default() }.write(&bench, "renamed.ergs", |_| usual_with_post(0.2));
    Game::default().write(&bench, "recompiled.ergs", |_| vec![unnamed("cube, recompiled", 1, 0.05)]);
    for args in ["base.ergs renamed.ergs", "namesake.ergs recompiled.ergs"] {
        assert_eq!(gate(&bench, args).1["verdict"], "improvement", "{args}");
    }
}

#[test]
fn a_run_that_crashed_or_failed_passes_no_gate() {
    let bench = need!(Bench::lavapipe());
    let record = |ending: &str| {
        let script = format!("ergscope-workloads case msaa --frames 20 {ending}");
        bench.run(ERGSCOPE, &["record", "-o", CAPTURE, "--timing", "pass", "--", "sh", "-c", &script]);
    };
    record("");
    succeeded(bench.run(ERGSCOPE, &["baseline", CAPTURE, "-o", "base.json"]));
    for ending in ["--die-at 15 --die-with segv", "; exit 1"] {
        record(ending);
        assert_refused(&bench, "base.json capture.ergs", "The program failed");
        let budget = bench.run(ERGSCOPE, &["diff", "base.json", CAPTURE, "--budget", "(in no pass)=1s"]);
        assert!(budget.status.code() == Some(2) && text(&budget.stderr).contains("The program failed"));
    }
    // That is how `timeout` and Ctrl-C end a program that is fine.
    for ending in ["; exit 124", "; exit 130"] {
        record(ending);
        assert!(gate(&bench, "base.json capture.ergs").1["obstacle"].is_null(), "{ending}");
    }
}

#[test]
fn strict_fails_when_the_program_ends_before_the_frames_that_were_asked_for() {
    let bench = need!(Bench::lavapipe());
    for (flags, code) in
        [("--frames 5..10", 0), ("--frames 5..", 0), ("--frames 5..11", 2), ("--duration 1h", 2)]
    {
        let output = bench.recorder(&format!("--strict {flags}"), "case hitch --frames 10").output().unwrap();
        let errors = text(&output.stderr);
        assert!(
            output.status.code() == Some(code) && errors.contains("ended too soon") == (code == 2),
            "{flags}: {errors}"
        );
    }
}

#[test]
fn real_files_of_different_programs_are_not_compared() {
    let samples = need!(std::env::var("ERGSCOPE_SAMPLES").map_err(|_| "ERGSCOPE_SAMPLES"));
    let bench = Bench::new();
    let models =
        ["gpt2-stacks", "resnet18"].map(|model| format!("chrome-trace/kineto-2026-h200-{model}.json.gz"));
    let logs = ["presentmon/presentmon-2019-farcry.csv", "mangohud/mangohud-run1.csv"].map(str::to_owned);
    for pair in [models, logs] {
        for (file, copy) in pair.iter().zip(["base", "new"]) {
            std::fs::write(bench.path(copy), std::fs::read(repository(&samples).join(file)).unwrap())
                .unwrap();
        }
        assert_refused(&bench, "base new", "different programs");
    }
}

#[test]
fn an_opengl_baseline_that_may_hold_cpu_time_is_refused() {
    let bench = crate::with_h200_runs();
    let old = std::fs::read_to_string(repository("tests/fixtures/h200/gate-base-0.1.json")).unwrap();
    std::fs::write(bench.path("old.json"), old.replace("\"api\":\"Vulkan", "\"api\":\"OpenGL")).unwrap();
    assert_refused(&bench, "old.json rerun.ergs", "Record it again");
}
