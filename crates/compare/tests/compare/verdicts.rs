//! Verdicts, blame and matching.

use ergscope_api::Term;
use ergscope_api::compare::{Comparison, Presence, Profile, Verdict};
use ergscope_compare::compare;
use ergscope_model::{PathId, Timing};

use crate::generated::{Frame, NoiseSource, WATER, shader};

fn pair(base: Profile, new: Profile) -> Comparison {
    compare(&[base], &[new], &[], 5.0)
}

fn against_usual(new: Frame) -> Comparison {
    pair(Frame::new().profile(), new.profile())
}

#[test]
fn one_pass_decides_the_verdict_and_the_innermost_is_blamed() {
    let cases = [
        (WATER, 1.0, Verdict::Unchanged, None),
        (WATER, 1.04, Verdict::Unchanged, None),
        (WATER, 1.1, Verdict::Regression, Some(WATER)),
        (WATER, 3.0, Verdict::Regression, Some(WATER)),
        (WATER, 0.8, Verdict::Improvement, None),
        ("Scene", 1.2, Verdict::Regression, Some("Scene")),
    ];
    for (pass, factor, verdict, blamed) in cases {
        let comparison = against_usual(Frame::new().with(pass, factor));
        assert_eq!(
            (comparison.verdict, comparison.blamed_pass.as_deref()),
            (verdict, blamed),
            "{pass} × {factor}"
        );
    }
    let comparison = against_usual(Frame::new().with(WATER, 1.1));
    assert_eq!(comparison.gpu_time.verdict, Verdict::Unchanged);
    assert!((comparison.passes[3].percent.unwrap() - 10.0).abs() < 1e-9);
}

#[test]
fn no_pass_is_blamed_when_all_slow_alike() {
    let comparison = against_usual(Frame::new().scaled(|_| 1.3));
    assert_eq!((comparison.verdict, comparison.blamed_pass), (Verdict::Regression, None));
}

#[test]
fn a_new_pass_is_blamed_for_the_time_it_adds() {
    let mut frame = Frame::new();
    frame.0.insert(0, ("Fog".into(), 2000.0));
    frame.0.pop();
    let comparison = against_usual(frame);
    assert_eq!(comparison.blamed_pass.as_deref(), Some("Fog"));
    let one_sided = comparison.passes.iter().filter(|pass| pass.presence != Presence::Same);
    let one_sided: Vec<_> = one_sided.map(|pass| (pass.name.as_str(), pass.presence, pass.percent)).collect();
    assert_eq!(one_sided, [("Post 9", Presence::Removed, None), ("Fog", Presence::Added, None)]);
    let terms = [&comparison.passes[0].base_term, &comparison.passes[0].new_term];
    assert_eq!(terms, [&Some(Term::Pass(PathId(1))), &Some(Term::Pass(PathId(2)))]);
}

#[test]
fn tiny_noisy_passes_raise_no_alarm_and_hide_no_regression() {
    let mut frame = Frame::new();
    frame.0.extend((0..60).map(|index| (format!("Tiny {index}"), 5.0)));
    let mut noise_source = NoiseSource(1);
    let mut run = |water: f64| {
        let noise = |path: &str| noise_source.factor(if path.starts_with("Tiny") { 0.2 } else { 0.005 });
        frame.clone().with(WATER, water).scaled(noise).profile()
    };
    for _ in 0..100 {
        assert_eq!(pair(run(1.0), run(1.0)).verdict, Verdict::Unchanged);
        assert_eq!(pair(run(1.0), run(1.1)).blamed_pass.as_deref(), Some(WATER));
    }
}

#[test]
fn noisy_runs_or_a_noisy_history_make_it_inconclusive() {
    let mut noise_source = NoiseSource(2);
    let usual = Frame::new();
    let slower = Frame::new().with(WATER, 1.1);
    let by_runs =
        compare(&noise_source.runs(&usual, 3, 0.15), &noise_source.runs(&slower, 3, 0.15), &[], 5.0);
    let by_history =
        compare(&[usual.profile()], &[slower.profile()], &noise_source.runs(&usual, 20, 0.15), 5.0);
    for comparison in [by_runs, by_history] {
        assert_eq!((comparison.verdict, comparison.blamed_pass), (Verdict::Inconclusive, None));
        assert!(comparison.warnings[0].contains("too wide for a threshold of 5%"));
    }
}

#[test]
fn a_calm_history_sharpens_the_verdict_even_with_a_step_in_it() {
    let mut noise_source = NoiseSource(3);
    let history = [
        noise_source.runs(&Frame::new().with(WATER, 2.0), 10, 0.002),
        noise_source.runs(&Frame::new(), 10, 0.002),
    ]
    .concat();
    let base = [Frame::new().profile()];
    let new = [Frame::new().with(WATER, 1.03).profile()];
    assert_eq!(compare(&base, &new, &[], 2.0).verdict, Verdict::Inconclusive);
    assert_eq!(compare(&base, &new, &history, 2.0).blamed_pass.as_deref(), Some(WATER));
}

#[test]
fn in_software_a_slower_run_may_be_the_machine() {
    let verdict = |frame: Frame| pair(Frame::new().in_software(), frame.in_software()).verdict;
    assert_eq!(verdict(Frame::new().scaled(|_| 3.5)), Verdict::Inconclusive);
    assert_eq!(verdict(Frame::new().with(WATER, 3.5)), Verdict::Regression);
    assert_eq!(verdict(Frame::new().scaled(|_| 20.0)), Verdict::Regression);
}

#[test]
fn in_software_restless_frames_explain_a_jump_in_a_short_pass() {
    let mut new = Frame::new().with("Post 3", 10.0).in_software();
    assert_eq!(pair(Frame::new().in_software(), new.clone()).verdict, Verdict::Regression);
    new.gpu_time.as_mut().unwrap().high_ns += 10_000_000;
    assert_eq!(pair(Frame::new().in_software(), new).verdict, Verdict::Inconclusive);
}

#[test]
fn too_few_frames_or_no_times_are_inconclusive() {
    let short = |frame: Frame| Profile { frames: 2, ..frame.profile() };
    let comparison = pair(short(Frame::new()), short(Frame::new().scaled(|_| 2.0)));
    assert_eq!(comparison.verdict, Verdict::Inconclusive);
    assert_eq!((comparison.gpu_time.percent, comparison.gpu_time.low_percent), (Some(100.0), None));
    let comparison = compare(&[], &[Frame::new().profile()], &[], 5.0);
    assert_eq!((comparison.verdict, comparison.gpu_time.percent), (Verdict::Inconclusive, None));
}

#[test]
fn shaders_match_by_hash_and_then_by_name() {
    let mut base = Frame::new().profile();
    let mut new = Frame::new().with(WATER, 2.0).profile();
    base.shaders = vec![
        shader(0, "mesh.vert", "a", 900.0, 4),
        shader(1, "water.frag", "b", 900.0, 4),
        shader(2, "old name", "c", 50.0, 1),
        shader(3, "main", "d", 50.0, 1),
        shader(4, "main", "e", 50.0, 1),
    ];
    new.shaders = vec![
        shader(0, "new name", "c", 50.0, 1),
        shader(1, "water.frag", "B", 1800.0, 4),
        shader(2, "mesh.vert", "a", 1800.0, 4),
        shader(3, "main", "f", 50.0, 1),
    ];
    let comparison = pair(base, new);
    let presences: Vec<_> = comparison.shaders.iter().map(|shader| shader.presence.word()).collect();
    assert_eq!(presences, ["same", "changed", "same", "removed", "removed", "added"]);
    assert_eq!(comparison.blamed_shader.as_deref(), Some("water.frag"));
    assert_eq!(comparison.shaders[1].passes, [WATER]);
}

#[test]
fn a_replacement_matches_the_shader_that_it_replaced() {
    let mut base = Frame::new().profile();
    let mut new = Frame::new().profile();
    base.shaders = vec![shader(0, "shader 7c35", "7c353dfa", 50.0, 1)];
    new.shaders = vec![shader(0, "mine.frag", "0badcafe", 25.0, 1)];
    assert_eq!(pair(base.clone(), new.clone()).shaders.len(), 2);
    new.about.options.replaced_shaders.push("7c35".into());
    let rows = pair(base, new).shaders;
    assert_eq!((rows.len(), rows[0].presence, rows[0].percent), (1, Presence::Changed, Some(-50.0)));
}

#[test]
fn another_setup_is_warned_of() {
    let mut new = Frame::new().profile();
    let device = &mut new.about.devices[0];
    device.name = "Other".into();
    device.driver = "2.0".into();
    device.timing = Timing::Pass;
    let expected = [
        "The devices differ. Base: Generated. New: Other.",
        "The drivers differ. Base: 1.0. New: 2.0.",
        "The timing modes differ. Base: erg. New: pass. The profiler's own cost would pass for the program's.",
    ];
    assert_eq!(pair(Frame::new().profile(), new).warnings, expected);
}

#[test]
fn erg_timing_in_software_is_warned_of() {
    let mut profile = Frame::new().profile();
    profile.about.devices[0].software = true;
    assert!(pair(profile.clone(), profile).warnings[0].contains("erg timing on a software renderer"));
}
