//! The verdict on a whole comparison, from those of its rows.

use ergscope_api::compare::{Change, Comparison, Judgement, Measure, Presence, Verdict};
use ergscope_model::units::{change_percent, counted, time};

use crate::blame::moved_ns;
use crate::judge::measures::{is_doubtful, trim_intervals};
use crate::profile::MIN_FRAMES_FOR_NOISE;

/// A pass raises a doubt only if it moved the frame by this share of the threshold.
const SHARE_OF_THRESHOLD_THAT_MATTERS: f64 = 0.1;
/// Frame time is taken on a CPU that other processes share. Beside a GPU time, it raises a doubt only once it has
/// moved by this share of what chance can explain, which is about one standard deviation.
const SHARE_OF_MARGIN_FOR_FRAME_TIME: f64 = 0.3;
/// Against a baseline without means, a mean that lies this factor above its own median may hide a slowdown.
const MAX_MEAN_OVER_MEDIAN: f64 = 1.25;
const ADVICE: &str = "Record more frames, or several captures for each side.";

/// The change that speaks for the whole frame.
fn whole_frame(comparison: &Comparison) -> &Change {
    let Comparison { gpu_time, frame_time, .. } = comparison;
    if gpu_time.base.is_none() && gpu_time.new.is_none() { frame_time } else { gpu_time }
}

fn frame_ns(comparison: &Comparison) -> f64 {
    whole_frame(comparison).base.map_or(0.0, |time| time.median_ns as f64)
}

/// The largest change that is over the threshold, but may be chance.
fn most_doubtful(comparison: &Comparison) -> Option<&Change> {
    let threshold = comparison.threshold_percent;
    let whole = whole_frame(comparison);
    let raises_doubt =
        |change: &Change, share_of_margin| is_doubtful(&change.deciding(), threshold, share_of_margin);
    let min_ns = SHARE_OF_THRESHOLD_THAT_MATTERS * threshold / 100.0 * frame_ns(comparison);
    // Where the frame is surely faster, a pass that may be slower is no reason to stop.
    let passes = comparison.passes.iter().filter(|pass| {
        whole.verdict != Verdict::Improvement
            && !pass.took_over_work
            && raises_doubt(pass, 0.0)
            && moved_per_frame_ns(pass) > min_ns
    });
    let frame_time = &comparison.frame_time;
    Some(whole)
        .filter(|whole| raises_doubt(whole, 0.0))
        .or(Some(frame_time).filter(|frame_time| raises_doubt(frame_time, SHARE_OF_MARGIN_FOR_FRAME_TIME)))
        .or_else(|| passes.max_by(|a, b| moved_per_frame_ns(a).total_cmp(&moved_per_frame_ns(b))))
}

/// How much time a pass added to the mean frame. A pass that seldom runs counts for that much less.
fn moved_per_frame_ns(pass: &Change) -> f64 {
    let by_mean = pass.mean.and_then(|mean| Some(mean.new_ns? as f64 - mean.base_ns? as f64));
    by_mean.unwrap_or_else(|| moved_ns(pass, Verdict::Regression))
}

/// A baseline of release 0.1 holds only medians, so it cannot show that uneven frames were uneven before.
fn unevenness_without_a_base(comparison: &Comparison) -> Option<String> {
    let min_ns = comparison.threshold_percent / 100.0 * frame_ns(comparison);
    std::iter::once(whole_frame(comparison)).chain(&comparison.passes).find_map(|change| {
        let mean_ns = change.mean.filter(|mean| mean.base_ns.is_none())?.new_ns? as f64;
        let median_ns = change.base?.high_ns.max(change.new?.median_ns) as f64;
        (mean_ns > MAX_MEAN_OVER_MEDIAN * median_ns && mean_ns - median_ns > min_ns).then(|| {
            format!(
                "{} has a mean of {}, far above its median, and the base holds only medians. Make the baseline again.",
                change.name,
                time(mean_ns)
            )
        })
    })
}

fn why_unsure(change: &Change, threshold_percent: f64, has_enough_frames: bool) -> String {
    let name = change.title();
    let judgement: Judgement = change.deciding();
    match judgement.percent.map(change_percent) {
        None => format!("{name} is not known on both sides."),
        Some(percent) if !has_enough_frames && judgement.low_percent.is_none() => format!(
            "{name} changed by {percent}, but the noise is unknown: it takes {} after the warm-up. {ADVICE}",
            counted(MIN_FRAMES_FOR_NOISE as u64, "frame")
        ),
        Some(percent) => {
            let noise = judgement
                .interval()
                .map_or("is".to_owned(), |interval| format!("allows {interval}, which is"));
            format!(
                "{name} changed by {percent}, but the noise {noise} too wide for a threshold of {threshold_percent}%. {ADVICE}"
            )
        }
    }
}

fn changes(comparison: &mut Comparison) -> impl Iterator<Item = &mut Change> {
    let Comparison { gpu_time, frame_time, passes, shaders, operators, modules, .. } = comparison;
    [gpu_time, frame_time].into_iter().chain(passes).chain(shaders).chain(operators).chain(modules)
}

/// Withdraws every verdict, because the sides cannot be compared at all.
fn refuse(comparison: &mut Comparison, obstacle: String) {
    for change in changes(comparison) {
        change.verdict = Verdict::Inconclusive;
        for judgement in change.mean.iter_mut().chain(&mut change.slow_frames) {
            judgement.verdict = Verdict::Inconclusive;
        }
    }
    comparison.blamed_pass = None;
    comparison.blamed_shader = None;
    comparison.verdict = Verdict::Inconclusive;
    comparison.warnings.push(obstacle);
}

/// The rows that count for the verdict. Shaders do not count, because their time is in their passes already.
fn deciding_rows(comparison: &Comparison) -> impl Iterator<Item = &Change> {
    [whole_frame(comparison), &comparison.frame_time].into_iter().chain(&comparison.passes)
}

fn why_added_pass_is_unsure(comparison: &Comparison, name: &str) -> Option<String> {
    let pass =
        deciding_rows(comparison).find(|pass| pass.name == name && pass.presence == Presence::Added)?;
    let cost = time(pass.by(Measure::Mean)?.new_ns? as f64);
    Some(format!(
        "{name} is new, and takes {cost} a frame, but the total is too noisy to show that. {ADVICE}"
    ))
}

/// Sets the verdict, and adds a warning that says why if it is inconclusive.
///
/// `doubtful_addition` names a new pass that may be a regression.
pub fn conclude(comparison: &mut Comparison, doubtful_addition: Option<String>, has_enough_frames: bool) {
    // Doubt is judged by the whole intervals, so this comes before they are trimmed.
    let doubtful_name = most_doubtful(comparison).map(|change| change.name.clone());
    for change in changes(comparison) {
        trim_intervals(change);
    }
    if let Some(obstacle) = comparison.obstacle.clone() {
        return refuse(comparison, obstacle);
    }

    let explain = |change: &Change| why_unsure(change, comparison.threshold_percent, has_enough_frames);
    let why_may_be_slower = deciding_rows(comparison)
        .find(|change| Some(&change.name) == doubtful_name.as_ref())
        .map(explain)
        .or_else(|| why_added_pass_is_unsure(comparison, &doubtful_addition?))
        .or_else(|| unevenness_without_a_base(comparison));
    let whole = whole_frame(comparison);
    let why_inconclusive = (whole.verdict == Verdict::Inconclusive).then(|| explain(whole));
    let has_regression = deciding_rows(comparison).any(|change| change.verdict == Verdict::Regression);
    let has_improvement = deciding_rows(comparison).any(|change| change.verdict == Verdict::Improvement);

    comparison.may_be_slower = why_may_be_slower.is_some() && !has_regression;
    comparison.verdict = if has_regression {
        Verdict::Regression
    } else if let Some(reason) = why_may_be_slower.or(why_inconclusive) {
        comparison.warnings.push(reason);
        Verdict::Inconclusive
    } else if has_improvement {
        Verdict::Improvement
    } else {
        Verdict::Unchanged
    };
}
