//! Tells work that a build added from work that only moved to another pass.

use std::collections::HashSet;

use ergscope_api::compare::{Change, Measure, Presence, Verdict};

use super::sides::Sides;
use crate::rows::Row;

/// Other passes are unlikely to have all got faster by as much as a pass of this share of them takes.
const MIN_SHARE_OF_A_LARGE_PASS: f64 = 0.25;

/// The hashes of the shaders that run in these passes of one profile.
fn shaders_in<'a>(sides: &Sides<'a>, subtree: &[Row], column: usize) -> HashSet<&'a str> {
    let paths: HashSet<_> = subtree.iter().filter_map(|row| Some(row.pass(column)?.id)).collect();
    let shaders = sides.profiles[column].shaders.iter();
    let running = shaders.filter(|shader| shader.passes.iter().any(|path| paths.contains(path)));
    running.filter_map(|shader| shader.hash.as_deref()).collect()
}

/// Whether the pass at the root of `subtree` gained ergs that the frame as a whole did not gain, and runs shaders
/// that used to run elsewhere.
fn took_over_work(sides: &Sides, subtree: &[Row]) -> bool {
    let [base_ergs, new_ergs] = sides.medians(|column| subtree[0].pass(column)?.ergs_per_frame);
    let [Some(base_total), Some(new_total)] = sides.medians(|column| sides.profiles[column].ergs_per_frame)
    else {
        return false;
    };
    let gained = new_ergs.unwrap_or(0.0) - base_ergs.unwrap_or(0.0);
    let before = shaders_in(sides, subtree, sides.base.start);
    let base_shaders = &sides.profiles[sides.base.start].shaders;
    let ran_elsewhere = |hash: &str| {
        !before.contains(hash) && base_shaders.iter().any(|shader| shader.hash.as_deref() == Some(hash))
    };
    gained > 0.0
        && new_total - base_total < gained / 2.0
        && shaders_in(sides, subtree, sides.new.start).into_iter().any(ran_elsewhere)
}

/// An added pass has no time of its own to compare with, so it is weighed against the frame. It is a regression if it
/// surely adds more than the threshold, and nothing else made up for that.
fn verdict_of_added(sides: &Sides, row: &Row, gpu_time: &Change, load: f64) -> Option<Verdict> {
    let threshold = sides.threshold_percent / 100.0;
    let [_, Some(min_added_ns)] = sides.medians(|column| Some(row.pass(column)?.mean?.low_ns as f64)) else {
        return None;
    };
    let total = gpu_time.mean?;
    // A baseline of release 0.1 has no mean.
    let base_ns = total.base_ns.or(gpu_time.median().base_ns)? as f64;
    let new_ns = total.new_ns? as f64;
    if min_added_ns <= threshold * base_ns.max(new_ns - min_added_ns) {
        None
    } else if new_ns > (1.0 + threshold) * base_ns {
        Some(Verdict::Regression)
    } else {
        // A machine that happened to run faster may have hidden the added time.
        let is_hidden =
            new_ns / load.exp() > (1.0 + threshold) * base_ns && gpu_time.verdict != Verdict::Improvement;
        let is_large = min_added_ns > MIN_SHARE_OF_A_LARGE_PASS * (new_ns - min_added_ns);
        is_hidden.then_some(if is_large { Verdict::Regression } else { Verdict::Inconclusive })
    }
}

/// Amends the verdicts on the passes that are new or grew. `passes` holds the change of each of `rows`. Returns the
/// position of an added pass that may be a regression.
pub fn amend_verdicts(
    sides: &Sides,
    rows: &[Row],
    passes: &mut [Change],
    gpu_time: &Change,
    load: f64,
) -> Option<usize> {
    let total_percent = gpu_time.mean.and_then(|mean| mean.percent).or(gpu_time.percent);
    let total_holds = total_percent.is_some_and(|percent| percent <= sides.threshold_percent);
    let mut doubtful = None;
    for (position, pass) in passes.iter_mut().enumerate() {
        let is_added = pass.presence == Presence::Added;
        if !is_added && pass.deciding().percent <= Some(sides.threshold_percent) {
            continue;
        }
        let within = rows[position + 1..].iter().take_while(|row| row.depth > pass.depth).count();
        let has_moved = took_over_work(sides, &rows[position..=position + within]);
        if has_moved && (is_added || total_holds) {
            pass.took_over_work = true;
            pass.verdict = Verdict::Inconclusive;
        } else if is_added && let Some(verdict) = verdict_of_added(sides, &rows[position], gpu_time, load) {
            pass.decided_by = Measure::Mean;
            pass.verdict = verdict;
            doubtful = doubtful.or((verdict == Verdict::Inconclusive).then_some(position));
        }
    }
    doubtful
}
