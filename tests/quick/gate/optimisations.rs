//! Builds that the gate must let through.

use super::generated::*;
use super::{output_of, pass, with_outside_runs};
use ergscope_harness::*;

fn assert_passes(sandbox: &Sandbox, verdict: &str) -> serde_json::Value {
    let Gate { code, comparison } = sandbox.gate("base.ergs new.ergs");
    assert_eq!(
        (code, &comparison["verdict"]),
        (0, &verdict.into()),
        "{}",
        output_of(sandbox, "diff base.ergs new.ergs")
    );
    comparison
}

#[test]
fn turning_shadows_off_in_a_real_page_removes_the_shadow_pass() {
    let sandbox = need!(with_outside_runs(&["webgl-shadows", "webgl-no-shadows"]));
    let Gate { code, comparison } = sandbox.gate("webgl-shadows.ergs webgl-no-shadows.ergs");
    let table = output_of(&sandbox, "diff webgl-shadows.ergs webgl-no-shadows.ergs");
    assert_eq!(code, 0, "{table}");
    assert_eq!(pass(&comparison, "Render pass 1")["base_name"], "Render pass 2", "{table}");
    assert_eq!(pass(&comparison, "Render pass 1 (old)")["presence"], "removed");
    assert!(!table.contains("100,000%") && !table.contains("-100.0%"), "{table}");
}

#[test]
fn a_real_loading_screen_does_not_veto_an_improvement() {
    let sandbox = need!(with_outside_runs(&["kart-anisotropy-4", "kart-anisotropy-0"]));
    let Gate { code, comparison } = sandbox.gate("kart-anisotropy-4.ergs kart-anisotropy-0.ergs");
    assert_eq!((code, &comparison["verdict"]), (0, &"improvement".into()));
    // The race begins in frame 25.
    assert!(comparison["base_frames"]["start"].as_u64() > Some(25));
    assert_eq!(sandbox.gate("kart-anisotropy-0.ergs kart-anisotropy-4.ergs").code, 1);
}

#[test]
fn unnamed_passes_pair_by_what_they_hold() {
    let base = |_| vec![unnamed("depth", 8, 1.0), unnamed("lit", 20, 8.0), unnamed("post", 1, 2.0)];
    let without_shadows = |_| vec![unnamed("lit, edited", 20, 7.9), unnamed("post", 1, 2.0)];
    let comparison = assert_passes(&base_and_new(base, without_shadows), "improvement");
    assert_eq!(pass(&comparison, "Render pass 2")["base_name"], "Render pass 3");

    let shadows_in_every_third = |frame: u32| base(frame).split_off(usize::from(!frame.is_multiple_of(3)));
    assert_passes(&base_and_new(base, shadows_in_every_third), "improvement");
    let reordered = |frame| base(frame).into_iter().rev().collect();
    assert_passes(&base_and_new(base, reordered), "unchanged");

    // The pairing hides no slowdown behind the pass that went.
    let slower = |_| vec![unnamed("lit", 20, 8.0), unnamed("post, edited", 1, 2.5)];
    let Gate { code, comparison } = base_and_new(base, slower).gate("base.ergs new.ergs");
    assert_eq!((code, &comparison["blamed_pass"]), (1, &"Render pass 2".into()));
}

#[test]
fn a_pass_that_is_cached_or_pays_for_itself_is_an_improvement() {
    let every_frame = |_| usual_with(labelled("Probe", 6, 3.0), true);
    assert_passes(
        &base_and_new(every_frame, |frame| usual_with(labelled("Probe", 6, 3.3), frame % 4 == 0)),
        "improvement",
    );

    let with_depth_first = |_| {
        vec![
            labelled("Shadows", 8, 2.0),
            labelled("Depth", 20, 1.5),
            labelled("Scene", 20, 3.0),
            labelled("Post", 1, 1.0),
        ]
    };
    assert_passes(&base_and_new(|_| usual_frame(), with_depth_first), "improvement");
}

#[test]
fn work_that_only_moves_is_no_regression() {
    let spread_out = |_| usual_with(labelled("Probe", 2, 2.0), true);
    let in_every_third = |frame: u32| usual_with(labelled("Probe", 6, 6.0), frame.is_multiple_of(3));
    assert_passes(&base_and_new(in_every_third, spread_out), "improvement");

    let merged = |_| {
        let mut frame = usual_frame();
        frame[2].label = Some("Scene");
        frame
    };
    let comparison = assert_passes(&base_and_new(|_| usual_frame(), merged), "unchanged");
    assert_eq!(pass(&comparison, "Scene")["took_over_work"], true);
}

#[test]
fn loading_and_one_outlier_decide_nothing() {
    let loading = |ms: f64| {
        move |frame: u32| {
            if frame < 60 { vec![labelled("Mipmaps", 1 + frame % 7, ms)] } else { usual_frame() }
        }
    };
    assert_passes(&base_and_new(loading(20.0), loading(60.0)), "unchanged");
    assert_passes(
        &base_and_new(|_| usual_frame(), |frame| usual_with_post(if frame == 50 { 9000.0 } else { 1.0 })),
        "unchanged",
    );
}

#[test]
fn an_earlier_scene_is_not_taken_for_loading() {
    let scenes =
        |ms: f64| move |frame: u32| if frame < 50 { vec![labelled("Fractal", 1, ms)] } else { usual_frame() };
    let Gate { code, comparison } = base_and_new(scenes(2.0), scenes(4.0)).gate("base.ergs new.ergs");
    assert_eq!((code, &comparison["blamed_pass"]), (1, &"Fractal".into()));
}

#[test]
fn a_faster_scene_of_a_timed_benchmark_has_more_frames_and_is_no_regression() {
    let benchmark = |shading_ms: f64, first_scene_frames: u32| {
        move |frame: u32| match frame < first_scene_frames {
            true => vec![labelled("Depth", 10, 4.0), labelled("Shading", 10, shading_ms)],
            false => usual_frame(),
        }
    };
    let sandbox = Sandbox::new();
    Game { frames: 200, ..Game::default() }.write(&sandbox, "base.ergs", benchmark(8.0, 100));
    Game { frames: 300, ..Game::default() }.write(&sandbox, "new.ergs", benchmark(2.0, 200));
    assert_passes(&sandbox, "improvement");
}
