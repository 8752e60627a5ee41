//! Finds the lasting changes in a series of captures.
//!
//! The series is read from its oldest capture on, and a step is placed as soon as the captures so far prove it.
//! So later captures never move one.

use std::collections::HashSet;
use std::ops::Range;

use ergscope_api::compare::{Change, Measure, Profile, Step, Verdict};

use crate::blame;
use crate::judge::machine_load;
use crate::judge::noise::{MAX_HISTORY, Noise, Run, Spread, in_software, median_log_ns};
use crate::judge::sides::Sides;
use crate::rows::{self, Row};

/// It takes this many captures to show a level.
const MIN_CAPTURES: usize = 2;
const MIN_CAPTURES_IN_SOFTWARE: usize = 3;
/// How many captures are looked at before a step, and from the step on.
const MAX_CAPTURES_BEFORE: usize = 12;
const MAX_CAPTURES_AFTER: usize = 8;
/// One in this many captures may lie nearer to the other side's level.
const CAPTURES_PER_STRAY: usize = 4;
/// An edit names the capture and the pass beforehand, so less proves a step there.
const FALSE_ALARM_RATE_AT_AN_EDIT: f64 = 0.02;
/// The rows are the GPU time, the frame time and then the passes.
const FRAME_TIME_ROW: usize = 1;
const FIRST_PASS_ROW: usize = 2;

/// A series of captures, oldest first, judged by one measure.
struct Series<'a> {
    commits: Vec<&'a str>,
    profiles: &'a [&'a Profile],
    rows: Vec<Row<'a>>,
    /// The passes' rows, with the machine's load taken out of each capture.
    passes_without_load: Vec<Row<'a>>,
    /// For each capture, the passes that run code which the capture before did not have.
    edited: Vec<HashSet<&'a str>>,
    measure: Measure,
    threshold_percent: f64,
}

/// Where a step may be, and the captures on both sides that are to show it.
#[derive(Clone, Copy)]
struct Candidate {
    /// The first capture since the step before.
    start: usize,
    /// The first capture after this step.
    at: usize,
    /// The end of the captures that are looked at.
    end: usize,
}

fn has_moved(change: &Change) -> bool {
    matches!(change.verdict, Verdict::Regression | Verdict::Improvement)
}

impl Series<'_> {
    fn sides(&self, Candidate { start, at, end }: Candidate) -> Sides<'_> {
        let base = start.max(at.saturating_sub(MAX_CAPTURES_BEFORE))..at;
        Sides { profiles: self.profiles, base, new: at..end, threshold_percent: self.threshold_percent }
    }

    fn same_commit(&self, captures: Range<usize>) -> bool {
        self.commits
            .get(captures)
            .is_some_and(|commits| commits.iter().all(|commit| !commit.is_empty() && *commit == commits[0]))
    }

    fn without_load(&self, position: usize) -> Option<&Row<'_>> {
        self.passes_without_load.get(position.checked_sub(FIRST_PASS_ROW)?)
    }

    /// The rows in which the capture at `at` is far enough off to begin a step. Judging only these spares most of
    /// the work.
    fn suspect_rows(&self, start: usize, at: usize) -> Vec<usize> {
        let sides = self.sides(Candidate { start, at, end: at + 1 });
        let min_difference = (self.threshold_percent / 100.0).ln_1p() / 2.0;
        let is_off = |row: &Row| {
            let before = median_log_ns(&sides.runs(row, sides.base.clone()));
            let first = median_log_ns(&sides.runs(row, sides.new.clone()));
            before.zip(first).is_some_and(|(before, first)| (first - before).abs() > min_difference)
        };
        // The means of single passes are too restless to place a step. They only take the blame for one.
        let rows = if self.measure == Measure::Median { self.rows.len() } else { FIRST_PASS_ROW };
        (0..rows).filter(|&row| is_off(&self.rows[row])).collect()
    }

    /// Whether the captures really lie on two levels, and change over at this very place.
    fn changes_level(&self, sides: &Sides, row: &Row) -> bool {
        let at = sides.new.start;
        let software = in_software(&self.profiles[at..=at]);
        let min_captures = if software { MIN_CAPTURES_IN_SOFTWARE } else { MIN_CAPTURES };
        let before = sides.runs(row, sides.base.clone());
        let after = sides.runs(row, sides.new.clone());
        let (Some(from), Some(to)) = (median_log_ns(&before), median_log_ns(&after)) else { return false };
        let is_new = |run: &Run| (run.log_ns - to).abs() < (run.log_ns - from).abs();
        let holds = |runs: &[Run], new: bool| {
            runs.len() >= min_captures
                && runs.iter().filter(|run| is_new(run) != new).count() <= runs.len() / CAPTURES_PER_STRAY
        };
        // A stray last run of a commit does not move the step into that commit.
        let ends_old = before.last().is_some_and(|run| !is_new(run)) || self.same_commit(at - 2..at);
        holds(&before, false) && holds(&after, true) && ends_old && after[..MIN_CAPTURES].iter().all(is_new)
    }

    fn spread(sides: &Sides, row: &Row) -> Spread {
        let earlier = sides.new.start.saturating_sub(MAX_HISTORY)..sides.new.start;
        let learnt = Spread::of_history(&[&sides.runs(row, earlier), &sides.runs(row, sides.new.clone())]);
        if learnt.variance().is_some() { learnt } else { sides.spread(row) }
    }

    /// In a short series, one of many passes will look calm by chance. The others show that it is not.
    fn noise(&self, sides: &Sides) -> Noise {
        let passes = &self.rows[FIRST_PASS_ROW..];
        sides
            .noise_among(&self.rows)
            .under_load(machine_load::load(sides, passes))
            .beside_other_passes(passes.iter().map(|pass| Self::spread(sides, pass)))
    }

    fn judge(&self, sides: &Sides, noise: Noise, row: &Row) -> Change {
        let mut change = sides.change(row, noise, Self::spread(sides, row));
        if !self.changes_level(sides, row) {
            change.verdict = Verdict::Inconclusive;
        }
        change
    }

    /// A pass also steps if it stands out against the other passes, so long as its own time moves too.
    fn change(&self, sides: &Sides, noise: Noise, position: usize) -> Change {
        let row = &self.rows[position];
        let edited = &self.edited[sides.new.start];
        let noise = if position == FRAME_TIME_ROW { noise.for_frame_time() } else { noise }.with_drift();
        let mut change = self.judge(sides, noise, row);
        if let Some(without_load) = self.without_load(position).filter(|_| !has_moved(&change)) {
            let noise = if edited.contains(row.name.as_str()) {
                Noise::for_suspect(
                    &self.profiles[sides.new.clone()],
                    FALSE_ALARM_RATE_AT_AN_EDIT / edited.len() as f64,
                )
            } else {
                noise
            };
            let verdict = self.judge(sides, noise, without_load).verdict;
            let percent = change.percent.unwrap_or(0.0);
            if verdict == Verdict::Regression && percent > self.threshold_percent
                || verdict == Verdict::Improvement && percent < -self.threshold_percent
            {
                change.verdict = verdict;
            }
        }
        change
    }

    fn is_step(&self, candidate: Candidate, suspect_rows: &[usize]) -> bool {
        let sides = self.sides(candidate);
        let at = candidate.at;
        // Within one commit's runs, it takes more to believe in a change.
        let outlasts = candidate.end > at + MIN_CAPTURES && self.same_commit(at..at + MIN_CAPTURES + 1);
        if self.same_commit(at - 1..at + 1) && !outlasts {
            return false;
        }

        // The noise takes long to work out, and most candidates never need it.
        let mut noise = None;
        let changes_level = |row: &Row| self.changes_level(&sides, row);
        for &row in suspect_rows {
            if changes_level(&self.rows[row]) || self.without_load(row).is_some_and(changes_level) {
                let noise = *noise.get_or_insert_with(|| self.noise(&sides));
                if has_moved(&self.change(&sides, noise, row)) {
                    return true;
                }
            }
        }
        false
    }

    /// The first step that can be proved after `start`.
    fn next_step(&self, start: usize) -> Option<Candidate> {
        // Each position that later captures may yet prove to be a step, with its suspect rows.
        let mut open: Vec<(usize, Vec<usize>)> = Vec::new();
        for end in start + 2 * MIN_CAPTURES..=self.profiles.len() {
            open.retain(|(at, _)| end - at <= MAX_CAPTURES_AFTER);
            open.push((end - MIN_CAPTURES, self.suspect_rows(start, end - MIN_CAPTURES)));
            for (at, suspect_rows) in &open {
                let candidate = Candidate { start, at: *at, end };
                if self.is_step(candidate, suspect_rows) {
                    return Some(candidate);
                }
            }
        }
        None
    }

    fn describe(&self, candidate: Candidate) -> Option<Step> {
        let sides = self.sides(candidate);
        let noise = self.noise(&sides);
        let changes: Vec<_> = (0..self.rows.len()).map(|row| self.change(&sides, noise, row)).collect();
        let [gpu_time, frame_time, passes @ ..] = &changes[..] else { return None };
        let blamed = |direction| blame::pass(gpu_time, passes, direction).map(|position| &passes[position]);
        let (change, pass) = if has_moved(gpu_time) {
            (gpu_time, blamed(gpu_time.verdict))
        } else {
            let pass = [Verdict::Regression, Verdict::Improvement].into_iter().find_map(blamed);
            let mut in_order = pass.into_iter().chain([frame_time]).chain(passes);
            (in_order.find(|change| has_moved(change))?, pass)
        };
        Some(Step {
            at: candidate.at,
            metric: change.name.clone(),
            measure: self.measure,
            before_ns: change.base?.median_ns,
            after_ns: change.new?.median_ns,
            percent: change.percent?,
            blamed_pass: pass.map(|pass| pass.name.clone()),
        })
    }
}

/// `history` holds each capture's commit, which may be empty, and its profile, oldest first. A step's position is
/// final; its figures are refined by up to eight captures from there on.
pub fn steps(history: &[(String, Profile)], threshold_percent: f64) -> Vec<Step> {
    let mut steps = steps_by(Measure::Median, history, threshold_percent);
    // A slowdown in only some of the frames moves no median.
    for step in steps_by(Measure::Mean, history, threshold_percent) {
        if steps.iter().all(|found| found.at.abs_diff(step.at) >= MIN_CAPTURES) {
            steps.push(step);
        }
    }
    steps.sort_by_key(|step| step.at);
    steps
}

fn steps_by(measure: Measure, history: &[(String, Profile)], threshold_percent: f64) -> Vec<Step> {
    let profiles: Vec<_> = history.iter().map(|(_, profile)| profile).collect();
    let totals = [rows::gpu_time(&profiles), rows::frame_time(&profiles)];
    let passes = rows::passes(&profiles, profiles.len().saturating_sub(1));
    let rows: Vec<_> = totals.iter().chain(&passes).map(|row| row.by_measure(measure)).collect();
    let series = Series {
        commits: history.iter().map(|(commit, _)| commit.as_str()).collect(),
        profiles: &profiles,
        passes_without_load: machine_load::without_load(&rows[FIRST_PASS_ROW..], profiles.len()),
        edited: (0..profiles.len())
            .map(|at| blame::edited_passes(profiles[at.saturating_sub(1)], profiles[at]))
            .collect(),
        rows,
        measure,
        threshold_percent,
    };
    let candidates: Vec<_> =
        std::iter::successors(series.next_step(0), |candidate| series.next_step(candidate.at)).collect();
    let ends = candidates.iter().skip(1).map(|candidate| candidate.at).chain([profiles.len()]);
    let described = candidates.iter().zip(ends).filter_map(|(&candidate, end)| {
        let widest = Candidate { end: end.min(candidate.at + MAX_CAPTURES_AFTER), ..candidate };
        series.describe(widest).or_else(|| series.describe(candidate))
    });
    described.collect()
}
