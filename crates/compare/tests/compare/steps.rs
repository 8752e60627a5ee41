//! Steps in a series.

use ergscope_api::compare::{Bounded, Distribution, Measure, Profile};
use ergscope_compare::steps;

use crate::generated::{Frame, NoiseSource, WATER, shader};

/// Stretches of so many captures, with the water so many times as costly.
fn series(stretches: &[(usize, f64)], deviation: f64) -> Vec<(String, Profile)> {
    let mut noise_source = NoiseSource(4);
    let runs = stretches
        .iter()
        .flat_map(|&(count, cost)| noise_source.runs(&Frame::new().with(WATER, cost), count, deviation));
    runs.map(|profile| (String::new(), profile)).collect()
}

fn positions(history: &[(String, Profile)]) -> Vec<usize> {
    steps(history, 5.0).iter().map(|step| step.at).collect()
}

#[test]
fn steps_name_their_place_their_size_and_the_pass() {
    let found = steps(&series(&[(6, 1.0), (5, 1.1), (5, 3.0), (4, 1.0)], 0.0), 5.0);
    assert!(found.iter().all(|step| step.blamed_pass.as_deref() == Some(WATER)));
    let found: Vec<_> =
        found.iter().map(|step| (step.at, step.metric.as_str(), step.before_ns, step.after_ns)).collect();
    let expected = [
        (6, WATER, 900_000, 990_000),
        (11, "GPU time", 10_090_000, 11_800_000),
        (16, "GPU time", 11_800_000, 10_000_000),
    ];
    assert_eq!(found, expected);
}

#[test]
fn noise_and_lone_outliers_are_no_steps() {
    let cases: [&[_]; 5] =
        [&[], &[(100, 1.0)], &[(1, 3.0), (8, 1.0)], &[(6, 1.0), (1, 3.0), (6, 1.0)], &[(8, 1.0), (1, 3.0)]];
    for stretches in cases {
        for deviation in [0.0, 0.01, 0.04] {
            assert_eq!(positions(&series(stretches, deviation)), [0; 0], "{stretches:?} at {deviation}");
        }
    }
}

#[test]
fn later_captures_move_no_step() {
    let history = series(&[(12, 1.0), (9, 1.3), (1, 4.0), (9, 1.3), (10, 0.9)], 0.02);
    let all = positions(&history);
    assert_eq!(all, [12, 31]);
    for count in 0..history.len() {
        assert!(all.starts_with(&positions(&history[..count])), "after {count} captures");
    }
}

#[test]
fn a_stray_run_does_not_blame_the_commit_before() {
    let mut history = series(&[(8, 1.0), (7, 2.0)], 0.01);
    for (position, (commit, _)) in history.iter_mut().enumerate() {
        *commit = format!("commit {}", position / 3);
    }
    assert_eq!(positions(&history), [9]);
}

#[test]
fn frame_time_steps_without_a_pass() {
    let mut history = series(&[(10, 1.0)], 0.0);
    for (_, profile) in &mut history[6..] {
        profile.frame_time = Frame::new().scaled(|_| 3.0).profile().gpu_time;
    }
    let found: Vec<_> =
        steps(&history, 5.0).into_iter().map(|step| (step.at, step.metric, step.blamed_pass)).collect();
    assert_eq!(found, [(6, "Frame time".to_owned(), None)]);
}

#[test]
fn a_slowdown_in_some_frames_is_a_step_of_the_mean() {
    let mut history = series(&[(10, 1.0)], 0.0);
    for (position, (_, profile)) in history.iter_mut().enumerate() {
        let ns = if position < 6 { 10_000_000 } else { 30_000_000 };
        let mean = Bounded { ns, low_ns: ns / 100 * 98, high_ns: ns / 100 * 102 };
        profile.gpu_time_distribution = Some(Distribution { mean, slow_frames: None });
    }
    let found: Vec<_> =
        steps(&history, 5.0).into_iter().map(|step| (step.at, step.measure, step.percent)).collect();
    assert_eq!(found, [(6, Measure::Mean, 200.0)]);
}

#[test]
fn an_edited_shader_stands_out_on_a_busy_machine() {
    let mut noise_source = NoiseSource(5);
    let loads = [1.0, 2.1, 1.2, 2.4, 2.2, 1.0, 1.1, 2.3, 1.0, 1.6];
    let run = |(position, load): (usize, f64)| {
        let (cost, hash) = if position < 6 { (1.0, "a") } else { (3.0, "b") };
        let mut profile =
            Frame::new().with(WATER, cost).scaled(|_| load * noise_source.factor(0.1)).in_software();
        profile.shaders = vec![shader(0, "water.frag", hash, 900.0 * cost * load, 4)];
        (position.to_string(), profile)
    };
    let history: Vec<_> = loads.into_iter().enumerate().map(run).collect();
    let found: Vec<_> = steps(&history, 5.0).into_iter().map(|step| (step.at, step.blamed_pass)).collect();
    assert_eq!(found, [(6, Some(WATER.to_owned()))]);
}
