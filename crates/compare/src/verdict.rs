//! The verdict on a whole comparison, from those of its rows.

use ergscope_api::compare::{Change, Comparison, Judgement, Measure, Presence, Verdict};
use ergscope_model::units::{change_percent, counted, time};

use super::blame::moved_ns;
use super::measures::is_doubtful;
use super::times::ENOUGH_FRAMES;

/// A pass raises a doubt only if it moved the frame by this share of the threshold.
const SHARE_OF_THRESHOLD_THAT_MATTERS: f64 = 0.1;
/// Frame time is taken on a CPU that other processes share. Beside a GPU time, it raises a doubt only once it has
/// moved by this share of what chance can explain, which is about one standard deviation.
const SHARE_OF_MARGIN_FOR_FRAME_TIME: f64 = 0.3;
/// Against a baseline without means, a mean that lies this factor above its own median may hide a slowdown.
const MAX_MEAN_OVER_MEDIAN: f64 = 1.25;
const ADVICE: &str = "Record more frames, or several captures for each side.";

/// The change that speaks for the whole frame.
fn whole(comparison: &Comparison) -> &Change {
    let Comparison { gpu_time, frame_time, .. } = comparison;
    if gpu_time.base.is_none() && gpu_time.new.is_none() { frame_time } else { gpu_time }
}

fn frame_ns(comparison: &Comparison) -> f64 {
    whole(comparison).base.map_or(0.0, |time| time.median_ns as f64)
}

/// The largest change that is over the threshold, but may be chance.
fn doubtful(comparison: &Comparison) -> Option<&Change> {
    let threshold = comparison.threshold_percent;
    let whole = whole(comparison);
    let holds =
        |change: &Change, share_of_margin| is_doubtful(&change.deciding(), threshold, share_of_margin);
    let min_ns = SHARE_OF_THRESHOLD_THAT_MATTERS * threshold / 100.0 * frame_ns(comparison);
    // Where the frame is surely faster, a pass that may be slower is no reason to stop.
    let passes = comparison.passes.iter().filter(|pass| {
        whole.verdict != Verdict::Improvement
            && !pass.took_over_work
            && holds(pass, 0.0)
            && moved_per_frame_ns(pass) > min_ns
    });
    let frame_time = &comparison.frame_time;
    Some(whole)
        .filter(|whole| holds(whole, 0.0))
        .or(Some(frame_time).filter(|frame_time| holds(frame_time, SHARE_OF_MARGIN_FOR_FRAME_TIME)))
        .or_else(|| passes.max_by(|a, b| moved_per_frame_ns(a).total_cmp(&moved_per_frame_ns(b))))
}

/// A pass that seldom runs counts for that much less.
fn moved_per_frame_ns(pass: &Change) -> f64 {
    let by_mean = pass.mean.and_then(|mean| Some(mean.new_ns? as f64 - mean.base_ns? as f64));
    by_mean.unwrap_or_else(|| moved_ns(pass, Verdict::Regression))
}

/// A baseline of release 0.1 holds only medians, so it cannot show that uneven frames were uneven before.
fn unevenness_without_a_base(comparison: &Comparison) -> Option<String> {
    let min_ns = comparison.threshold_percent / 100.0 * frame_ns(comparison);
    std::iter::once(whole(comparison)).chain(&comparison.passes).find_map(|change| {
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
            counted(ENOUGH_FRAMES as u64, "frame")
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
    let Comparison { gpu_time, frame_time, passes, shaders, .. } = comparison;
    [gpu_time, frame_time].into_iter().chain(passes).chain(shaders)
}

/// Sets the verdict, and says why if it is inconclusive. Shaders do not count: their time is in their passes already.
pub fn conclude(comparison: &mut Comparison, doubtful_addition: Option<String>, has_enough_frames: bool) {
    let doubtful_name = doubtful(comparison).map(|change| change.name.clone());
    changes(comparison).for_each(super::measures::trim_intervals);
    if let Some(obstacle) = comparison.obstacle.clone() {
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
        return;
    }
    let judged = || [whole(comparison), &comparison.frame_time].into_iter().chain(&comparison.passes);
    let any = |verdict| judged().any(|change| change.verdict == verdict);
    let explain = |change: &Change| why_unsure(change, comparison.threshold_percent, has_enough_frames);
    let added = |name: String| {
        let pass = judged().find(|pass| pass.name == name && pass.presence == Presence::Added)?;
        let cost = time(pass.by(Measure::Mean)?.new_ns? as f64);
        Some(format!(
            "{name} is new, and takes {cost} a frame, but the total is too noisy to show that. {ADVICE}"
        ))
    };
    let doubt = judged()
        .find(|change| Some(&change.name) == doubtful_name.as_ref())
        .map(explain)
        .or_else(|| doubtful_addition.and_then(added))
        .or_else(|| unevenness_without_a_base(comparison));
    let may_be_slower = doubt.is_some() && !any(Verdict::Regression);
    let unsure = doubt.or_else(|| {
        Some(whole(comparison)).filter(|whole| whole.verdict == Verdict::Inconclusive).map(explain)
    });
    let verdict = match unsure {
        _ if any(Verdict::Regression) => Verdict::Regression,
        Some(_) => Verdict::Inconclusive,
        None if any(Verdict::Improvement) => Verdict::Improvement,
        None => Verdict::Unchanged,
    };
    comparison.verdict = verdict;
    comparison.may_be_slower = may_be_slower;
    comparison.warnings.extend(unsure.filter(|_| verdict == Verdict::Inconclusive));
}
