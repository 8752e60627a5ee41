//! Builds that the gate must stop.

use serde_json::Value;

use super::generated::*;
use super::{output_of, pass, with_h200_runs};
use ergscope_harness::*;

fn percent(value: &Value) -> f64 {
    value["percent"].as_f64().unwrap()
}

#[test]
fn each_kind_of_slowdown_on_a_real_gpu_fails_and_is_blamed() {
    let sandbox = with_h200_runs();
    succeeded(sandbox.ergscope("baseline base.ergs -o base.json"));
    let Gate { code, comparison } = sandbox.gate("base.json rerun.ergs");
    assert_eq!((code, &comparison["verdict"]), (0, &"unchanged".into()), "{comparison:#}");
    for (run, blamed) in [
        ("new-pass", "Fog/Render pass 1"),
        ("rare-pass", "Fog/Render pass 1"),
        ("bursts", "Lighting/SSAO/Render pass 1"),
        ("more-often", "Probe/Render pass 1"),
    ] {
        let Gate { code, comparison } = sandbox.gate(&format!("base.json {run}.ergs"));
        assert_eq!((code, &comparison["blamed_pass"]), (1, &blamed.into()), "{run}");
        assert_eq!(
            sandbox.gate(&format!("{run}.ergs base.json")).comparison["verdict"],
            "improvement",
            "{run}"
        );
    }
}

#[test]
fn a_new_pass_in_every_third_frame_is_a_regression() {
    let sandbox =
        base_and_new(|_| usual_frame(), |frame| usual_with(labelled("Fog", 1, 60.0), frame % 3 == 0));
    let Gate { code, comparison } = sandbox.gate("base.ergs new.ergs");
    assert_eq!((code, &comparison["blamed_pass"]), (1, &"Fog".into()));
    // It runs in 27 of the 80 frames after the warm-up.
    assert_eq!(pass(&comparison, "Fog")["mean"]["new_ns"], 60_000_000 * 27 / 80);
    let gpu_time = &comparison["gpu_time"];
    assert_eq!((percent(gpu_time), percent(&gpu_time["slow_frames"])), (0.0, 600.0));
    assert!((percent(&gpu_time["mean"]) - 202.5).abs() < 1e-6);
    let table = output_of(&sandbox, "diff base.ergs new.ergs");
    assert!(table.contains("Regression: Fog is new, and adds 20.25 ms to the mean frame."), "{table}");
}

#[test]
fn a_pass_that_is_slower_in_some_frames_is_a_regression() {
    let in_turns: fn(u32) -> bool = |frame| frame % 5 < 2;
    let in_one_stretch: fn(u32) -> bool = |frame| (40..72).contains(&frame);
    for is_slow in [in_turns, in_one_stretch] {
        let sandbox =
            base_and_new(|_| usual_frame(), |frame| usual_with_post(if is_slow(frame) { 6.0 } else { 1.0 }));
        let Gate { code, comparison } = sandbox.gate("base.ergs new.ergs");
        assert_eq!((code, &comparison["blamed_pass"]), (1, &"Post".into()));
        assert_eq!(percent(&pass(&comparison, "Post")["mean"]), 200.0);
    }
}

#[test]
fn a_pass_that_runs_more_often_is_a_regression() {
    let every =
        |period: u32| move |frame: u32| usual_with(labelled("Probe", 6, 0.4), frame.is_multiple_of(period));
    let Gate { code, comparison } = base_and_new(every(4), every(2)).gate("base.ergs new.ergs");
    assert_eq!((code, &comparison["blamed_pass"]), (1, &"Probe".into()));
    assert_eq!(percent(&pass(&comparison, "Probe")["mean"]), 100.0);
}

#[test]
fn hitches_that_barely_move_the_mean_are_a_regression() {
    let sandbox = Sandbox::new();
    let game = Game { frames: 1000, ..Game::default() };
    game.write(&sandbox, "base.ergs", |_| usual_frame());
    game.write(&sandbox, "new.ergs", |frame| usual_with(labelled("Stream", 1, 12.0), frame % 40 == 0));
    let Gate { code, comparison } = sandbox.gate("base.ergs new.ergs");
    assert_eq!((code, &comparison["gpu_time"]["decided_by"]), (1, &"slow_frames".into()));
    assert_eq!(comparison["blamed_pass"], "Stream");
}

#[test]
fn an_unnamed_pass_that_renumbers_the_others_takes_the_blame() {
    let with_fog = |has_fog: bool| {
        let fog = has_fog.then(|| unnamed("fog", 1, 30.0));
        fog.into_iter().chain([unnamed("scene", 20, 7.0), unnamed("post", 2, 3.0)]).collect()
    };
    let sandbox = base_and_new(|_| with_fog(false), |frame| with_fog(frame % 3 == 0));
    let Gate { code, comparison } = sandbox.gate("base.ergs new.ergs");
    assert_eq!((code, &comparison["blamed_pass"]), (1, &"Render pass 1 (2)".into()));
    for unchanged in ["Render pass 1", "Render pass 2"] {
        assert_eq!(percent(&pass(&comparison, unchanged)["mean"]), 0.0);
    }
}

#[test]
fn slower_within_the_noise_exits_with_3_unless_that_is_allowed() {
    let sandbox = Sandbox::new();
    let game = Game { software: true, ..Game::default() };
    let scaled = |factor: f64| {
        move |_| usual_frame().into_iter().map(|pass| Pass { ms: pass.ms * factor, ..pass }).collect()
    };
    for (name, factor) in [("base.ergs", 1.0), ("slower.ergs", 1.44), ("same.ergs", 1.03)] {
        game.write(&sandbox, name, scaled(factor));
    }
    let Gate { code, comparison } = sandbox.gate("base.ergs slower.ergs");
    assert_eq!(
        (code, &comparison["verdict"], percent(&comparison["gpu_time"]).round()),
        (3, &"inconclusive".into(), 44.0)
    );
    assert_eq!(sandbox.gate("base.ergs slower.ergs --allow-inconclusive").code, 0);
    assert_eq!(sandbox.gate("base.ergs same.ergs").code, 0);
    assert_eq!(sandbox.gate("slower.ergs base.ergs").code, 0);
}

#[test]
fn a_baseline_of_medians_alone_lets_no_uneven_slowdown_pass() {
    let sandbox = with_h200_runs();
    sandbox.copy_fixture("h200/gate-base-0.1.json", "old.json");
    for (run, code) in [("rerun", 0), ("new-pass", 1), ("rare-pass", 1), ("bursts", 3)] {
        assert_eq!(sandbox.gate(&format!("old.json {run}.ergs")).code, code, "{run}");
    }
}

#[test]
fn chosen_frames_are_compared_whole_and_a_baseline_remembers_them() {
    let sandbox =
        base_and_new(|_| usual_frame(), |frame| usual_with_post(if frame < 10 { 3.0 } else { 1.0 }));
    assert_eq!(sandbox.gate("base.ergs new.ergs").code, 0);
    let Gate { code, comparison } = sandbox.gate("base.ergs new.ergs --frames 0..10");
    assert_eq!((code, percent(pass(&comparison, "Post"))), (1, 200.0));
    succeeded(sandbox.ergscope("baseline base.ergs --frames 0..10 -o base.json"));
    assert_eq!(sandbox.gate("base.json new.ergs").comparison, comparison);
    for (args, words) in [
        ("base.json new.ergs --frames 5..", "other frames"),
        ("base.ergs new.ergs --frames 200..", "no frame 200"),
    ] {
        let Gate { code, comparison: message } = sandbox.gate(args);
        assert!(code == 2 && message.as_str().unwrap().contains(words), "{message}");
    }
}

#[test]
fn rare_freezes_in_a_long_run_do_not_pass() {
    let sandbox = Sandbox::new();
    let game = Game { frames: 3000, ..Game::default() };
    let frame = |ms: f64| vec![labelled("Scene", 1, ms)];
    game.write(&sandbox, "base.ergs", |_| frame(10.0));
    game.write(&sandbox, "new.ergs", |number| frame(if number % 250 == 0 { 2000.0 } else { 10.0 }));
    let Gate { code, comparison } = sandbox.gate("base.ergs new.ergs");
    // Ten of the 2,700 frames after the warm-up freeze.
    assert_eq!((code, percent(&comparison["gpu_time"]["mean"]).round()), (1, 74.0));
}

#[test]
fn a_new_label_hides_no_slowdown() {
    let renamed = |_| {
        let mut frame = usual_with_post(1.3);
        frame[2].label = Some("Final");
        frame
    };
    let Gate { code, comparison } = base_and_new(|_| usual_frame(), renamed).gate("base.ergs new.ergs");
    assert_eq!((code, &pass(&comparison, "Final")["base_name"]), (1, &"Post".into()));
}
