//! Finds the lasting changes in a series of captures.
//!
//! The series is read from its oldest capture on, and a step is placed as soon as the captures so far prove it.
//! So later captures never move one.

use std::collections::HashSet;
use std::ops::Range;

use ergscope_api::compare::{Change, Measure, Profile, Step, Verdict};

use super::judge::Sides;
use super::noise::{Noise, REMEMBERED, Run, Spread, in_software, level};
use super::rows::{self, Row};
use super::{CHANCE_FOR_ALL_PASSES, blame, noise_among, pace};

/// How many captures make a level, and how many of them are looked at on each side of a step.
const FEWEST: usize = 2;
const FEWEST_IN_SOFTWARE: usize = 3;
const MOST_BEFORE: usize = 12;
const MOST_AFTER: usize = 8;
/// An edit names the place and the pass beforehand, so less proves a step there.
const CHANCE_AT_AN_EDIT: f64 = 0.02;
/// The rows are the GPU time, the frame time and then the passes.
const FRAME_TIME_ROW: usize = 1;
const FIRST_PASS_ROW: usize = 2;

struct Series<'a> {
    commits: Vec<&'a str>,
    profiles: &'a [&'a Profile],
    rows: Vec<Row<'a>>,
    evened_passes: Vec<Row<'a>>,
    /// For each capture, the passes that run code which the capture before did not have.
    edited: Vec<HashSet<&'a str>>,
    measure: Measure,
    threshold_percent: f64,
}

/// Where a step may be, and the captures on both sides that are to show it.
#[derive(Clone, Copy)]
struct Split {
    start: usize,
    at: usize,
    end: usize,
}

fn moved(change: &Change) -> bool {
    matches!(change.verdict, Verdict::Regression | Verdict::Improvement)
}

impl Series<'_> {
    fn sides(&self, Split { start, at, end }: Split) -> Sides<'_> {
        let base = start.max(at.saturating_sub(MOST_BEFORE))..at;
        Sides { profiles: self.profiles, base, new: at..end, threshold_percent: self.threshold_percent }
    }

    fn same_commit(&self, captures: Range<usize>) -> bool {
        self.commits
            .get(captures)
            .is_some_and(|commits| commits.iter().all(|it| !it.is_empty() && *it == commits[0]))
    }

    fn evened(&self, position: usize) -> Option<&Row<'_>> {
        self.evened_passes.get(position.checked_sub(FIRST_PASS_ROW)?)
    }

    /// The rows in which the capture at `at` is far enough off to begin a step. It spares most of the work.
    fn suspects(&self, start: usize, at: usize) -> Vec<usize> {
        let sides = self.sides(Split { start, at, end: at + 1 });
        let least = (self.threshold_percent / 100.0).ln_1p() / 2.0;
        let is_off = |row: &Row| {
            let [before, first] = [&sides.base, &sides.new].map(|side| level(&sides.runs(row, side.clone())));
            before.zip(first).is_some_and(|(before, first)| (first - before).abs() > least)
        };
        // The means of single passes are too restless to place a step. They only take the blame for one.
        let rows = if self.measure == Measure::Median { self.rows.len() } else { FIRST_PASS_ROW };
        (0..rows).filter(|&row| is_off(&self.rows[row])).collect()
    }

    /// Whether the captures really lie on two levels, and change over at this very place.
    fn parts(&self, sides: &Sides, row: &Row) -> bool {
        let at = sides.new.start;
        let software = in_software(&self.profiles[at..=at]);
        let fewest = if software { FEWEST_IN_SOFTWARE } else { FEWEST };
        let [before, after] = [&sides.base, &sides.new].map(|side| sides.runs(row, side.clone()));
        let (Some(from), Some(to)) = (level(&before), level(&after)) else { return false };
        let is_new = |run: &Run| (run.log_ns - to).abs() < (run.log_ns - from).abs();
        let holds = |runs: &[Run], new: bool| {
            runs.len() >= fewest && runs.iter().filter(|run| is_new(run) != new).count() <= runs.len() / 4
        };
        // A stray last run of a commit does not move the step into that commit.
        let ends_old = before.last().is_some_and(|run| !is_new(run)) || self.same_commit(at - 2..at);
        holds(&before, false) && holds(&after, true) && ends_old && after[..FEWEST].iter().all(is_new)
    }

    fn spread(sides: &Sides, row: &Row) -> Spread {
        let earlier = sides.new.start.saturating_sub(REMEMBERED)..sides.new.start;
        let stretches = [earlier, sides.new.clone()].map(|captures| sides.runs(row, captures));
        let learnt = Spread::along(&[&stretches[0], &stretches[1]]);
        if learnt.variance().is_some() { learnt } else { sides.spread(row) }
    }

    /// In a short series, one of many passes will look calm by chance. The others show that it is not.
    fn noise(&self, sides: &Sides) -> Noise {
        let passes = &self.rows[FIRST_PASS_ROW..];
        noise_among(sides, &self.rows, CHANCE_FOR_ALL_PASSES)
            .under(pace::load(sides, passes))
            .beside(passes.iter().map(|pass| Self::spread(sides, pass)))
    }

    fn judge(&self, sides: &Sides, noise: Noise, row: &Row) -> Change {
        let mut change = sides.change(row, noise, Self::spread(sides, row));
        if !self.parts(sides, row) {
            change.verdict = Verdict::Inconclusive;
        }
        change
    }

    /// A pass also steps if it stands out against the other passes, so long as its own time moves too.
    fn change(&self, sides: &Sides, noise: Noise, position: usize) -> Change {
        let row = &self.rows[position];
        let edited = &self.edited[sides.new.start];
        let noise = if position == FRAME_TIME_ROW { noise.of_frame_time() } else { noise }.drifting();
        let mut change = self.judge(sides, noise, row);
        if let Some(evened) = self.evened(position).filter(|_| !moved(&change)) {
            let noise = if edited.contains(row.name.as_str()) {
                Noise::at_an_edit(&self.profiles[sides.new.clone()], CHANCE_AT_AN_EDIT / edited.len() as f64)
            } else {
                noise
            };
            let verdict = self.judge(sides, noise, evened).verdict;
            let percent = change.percent.unwrap_or(0.0);
            if verdict == Verdict::Regression && percent > self.threshold_percent
                || verdict == Verdict::Improvement && percent < -self.threshold_percent
            {
                change.verdict = verdict;
            }
        }
        change
    }

    fn is_step(&self, split: Split, suspects: &[usize]) -> bool {
        let sides = self.sides(split);
        let at = split.at;
        // Within one commit's runs, it takes more to believe in a change.
        let outlasts = split.end > at + FEWEST && self.same_commit(at..at + FEWEST + 1);
        if self.same_commit(at - 1..at + 1) && !outlasts {
            return false;
        }
        let mut noise = None;
        let parts = |row: &Row| self.parts(&sides, row);
        suspects.iter().filter(|&&row| parts(&self.rows[row]) || self.evened(row).is_some_and(parts)).any(
            |&row| {
                let noise = *noise.get_or_insert_with(|| self.noise(&sides));
                moved(&self.change(&sides, noise, row))
            },
        )
    }

    /// The first step that can be proved after `start`.
    fn next(&self, start: usize) -> Option<Split> {
        let mut open: Vec<(usize, Vec<usize>)> = Vec::new();
        (start + 2 * FEWEST..=self.profiles.len()).find_map(|end| {
            open.retain(|(at, _)| end - at <= MOST_AFTER);
            open.push((end - FEWEST, self.suspects(start, end - FEWEST)));
            let mut splits = open.iter().map(|(at, suspects)| (Split { start, at: *at, end }, suspects));
            splits.find(|(split, suspects)| self.is_step(*split, suspects)).map(|(split, _)| split)
        })
    }

    fn describe(&self, split: Split) -> Option<Step> {
        let sides = self.sides(split);
        let noise = self.noise(&sides);
        let changes: Vec<_> = (0..self.rows.len()).map(|row| self.change(&sides, noise, row)).collect();
        let [gpu_time, frame_time, passes @ ..] = &changes[..] else { return None };
        let blamed = |direction| blame::pass(gpu_time, passes, direction).map(|position| &passes[position]);
        let (change, pass) = if moved(gpu_time) {
            (gpu_time, blamed(gpu_time.verdict))
        } else {
            let pass = [Verdict::Regression, Verdict::Improvement].into_iter().find_map(blamed);
            let mut in_order = pass.into_iter().chain([frame_time]).chain(passes);
            (in_order.find(|change| moved(change))?, pass)
        };
        Some(Step {
            at: split.at,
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
        if steps.iter().all(|known| known.at.abs_diff(step.at) >= FEWEST) {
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
    let rows: Vec<_> = totals.iter().chain(&passes).map(|row| row.by(measure)).collect();
    let series = Series {
        commits: history.iter().map(|(commit, _)| commit.as_str()).collect(),
        profiles: &profiles,
        evened_passes: pace::evened(&rows[FIRST_PASS_ROW..], profiles.len()),
        edited: (0..profiles.len())
            .map(|at| blame::edited(profiles[at.saturating_sub(1)], profiles[at]))
            .collect(),
        rows,
        measure,
        threshold_percent,
    };
    let splits: Vec<_> = std::iter::successors(series.next(0), |split| series.next(split.at)).collect();
    let ends = splits.iter().skip(1).map(|split| split.at).chain([profiles.len()]);
    let described = splits.iter().zip(ends).filter_map(|(&split, end)| {
        let widest = Split { end: end.min(split.at + MOST_AFTER), ..split };
        series.describe(widest).or_else(|| series.describe(split))
    });
    described.collect()
}
