//! Runs that prove nothing, which must never pass for good ones.

use ergscope_model::Timing;

use super::generated::*;
use ergscope_harness::*;

#[test]
fn nothing_to_compare_exits_with_2() {
    let sandbox = Sandbox::new();
    Game::default().write(&sandbox, "base.ergs", |_| usual_frame());
    Game::default().write(&sandbox, "empty.ergs", |_| Vec::new());
    Game { is_timed: false, ..Game::default() }.write(&sandbox, "untimed.ergs", |_| usual_frame());
    Game { timing: Timing::Pass, ..Game::default() }.write(&sandbox, "pass.ergs", |_| usual_with_post(0.2));
    for args in
        ["base.ergs empty.ergs", "empty.ergs empty.ergs", "base.ergs untimed.ergs", "untimed.ergs base.ergs"]
    {
        sandbox.assert_gate_refuses(args, "no timed GPU work");
    }
    Game::default().write(
        &sandbox,
        "stops.ergs",
        |frame| if frame < 50 { usual_frame() } else { Vec::new() },
    );
    sandbox.assert_gate_refuses("base.ergs stops.ergs", "next to no work");
    sandbox.assert_gate_refuses("base.ergs pass.ergs", "timing modes differ");
}

#[test]
fn a_different_program_is_no_improvement() {
    let sandbox = Sandbox::new();
    let cube = |_| vec![unnamed("cube", 1, 0.1)];
    Game::default().write(&sandbox, "base.ergs", |_| usual_frame());
    Game { program: "cube", ..Game::default() }.write(&sandbox, "other.ergs", cube);
    // Scripts all have their interpreter's name.
    Game::default().write(&sandbox, "namesake.ergs", cube);
    for other in ["other.ergs", "namesake.ergs"] {
        sandbox.assert_gate_refuses(&format!("base.ergs {other}"), "different programs");
    }

    Game { program: "game-new", ..Game::default() }.write(&sandbox, "renamed.ergs", |_| usual_with_post(0.2));
    Game::default().write(&sandbox, "recompiled.ergs", |_| vec![unnamed("cube, recompiled", 1, 0.05)]);
    for args in ["base.ergs renamed.ergs", "namesake.ergs recompiled.ergs"] {
        assert_eq!(sandbox.gate(args).comparison["verdict"], "improvement", "{args}");
    }
}

#[test]
fn real_files_of_different_programs_are_not_compared() {
    let samples = need!(samples());
    let sandbox = Sandbox::new();
    let models =
        ["gpt2-stacks", "resnet18"].map(|model| format!("chrome-trace/kineto-2026-h200-{model}.json.gz"));
    let logs = ["presentmon/presentmon-2019-farcry.csv", "mangohud/mangohud-run1.csv"].map(str::to_owned);
    for pair in [models, logs] {
        for (file, copy) in pair.iter().zip(["base", "new"]) {
            sandbox.write(copy, std::fs::read(samples.join(file)).unwrap());
        }
        sandbox.assert_gate_refuses("base new", "different programs");
    }
}

#[test]
fn an_opengl_baseline_that_may_hold_cpu_time_is_refused() {
    let sandbox = super::with_h200_runs();
    let old = std::fs::read_to_string(fixture("h200/gate-base-0.1.json")).unwrap();
    sandbox.write("old.json", old.replace("\"api\":\"Vulkan", "\"api\":\"OpenGL"));
    sandbox.assert_gate_refuses("old.json rerun.ergs", "Record it again");
}
