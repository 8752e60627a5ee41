//! Decides which steps a series has, from those that a search finds now and those that were stored before.
//!
//! The search alone is not enough. It needs many earlier captures as proof, which retention may have deleted, and
//! it cannot tell that a step which a late upload has moved is one that somebody has dealt with.

use std::collections::{BTreeMap, HashMap};

use ergscope_api::compare::{Change, Measure, Profile, Step};
use ergscope_api::team::{MAX_RUNS_BESIDE_A_STEP, SeriesKey, SeriesStep, runs_around};
use ergscope_compare as compare;

use crate::series::{LATEST_CAPTURES, Run};

/// A step this close to the start of a full window has too little before it to be searched for again.
const MIN_RUNS_BEFORE_A_STEP: usize = 20;

pub struct Series {
    pub key: SeriesKey,
    /// All captures of the series, oldest first. A position is an index into this list.
    pub ids: Vec<String>,
    /// The latest captures, and those around older steps that are to be measured again.
    pub runs: HashMap<String, Run>,
    pub threshold_percent: f64,
}

pub struct Placed {
    pub step: SeriesStep,
    /// If the step was stored before, the capture at which it began then.
    pub continues: Option<String>,
}

/// One measure of one metric on both sides of a position.
struct Levels {
    measure: Measure,
    before_ns: u64,
    after_ns: u64,
    percent: f64,
}

impl Levels {
    fn of(change: &Change, measure: Measure) -> Option<Self> {
        let figures = change.by(measure)?;
        Some(Self {
            measure,
            before_ns: figures.base_ns?,
            after_ns: figures.new_ns?,
            percent: figures.percent?,
        })
    }

    fn goes_the_way_of(&self, step: &SeriesStep) -> bool {
        self.percent * step.percent > 0.0
    }

    /// Whether each side is nearer to the same side of `step` than to its other side.
    fn are_those_of(&self, step: &SeriesStep) -> bool {
        self.before_ns.abs_diff(step.before_ns) < self.before_ns.abs_diff(step.after_ns)
            && self.after_ns.abs_diff(step.after_ns) < self.after_ns.abs_diff(step.before_ns)
    }
}

impl Series {
    /// Returns the steps in their order, or `None` if one of the latest captures went before it was read.
    pub fn reconcile(&self, stored: &[SeriesStep]) -> Option<Vec<Placed>> {
        let mut placed = self.search()?;
        let found: Vec<usize> = placed.keys().copied().collect();

        let mut not_found = Vec::new();
        for old in stored {
            let Some(position) = self.ids.iter().position(|id| *id == old.new) else { continue };
            match placed.get_mut(&position) {
                Some(new) if new.step.percent * old.percent > 0.0 => new.take_over(old),
                Some(_) => {}
                None => not_found.push((position, old)),
            }
        }
        for (position, old) in not_found {
            let is_the_same_step = |other: &usize| {
                placed[other].continues.is_none()
                    && other.abs_diff(position) <= MAX_RUNS_BESIDE_A_STEP
                    && self.levels(*other, &found, old).is_some_and(|levels| levels.are_those_of(old))
            };
            let moved_to =
                found.iter().copied().filter(is_the_same_step).min_by_key(|other| other.abs_diff(position));
            if let Some(new) = moved_to.and_then(|other| placed.get_mut(&other)) {
                new.take_over(old);
            } else if self.still_holds(old, position, &found) {
                placed.insert(position, Placed { step: old.clone(), continues: Some(old.new.clone()) });
            }
        }

        let positions: Vec<usize> = placed.keys().copied().collect();
        for (&position, placed) in &mut placed {
            self.describe(&mut placed.step, position, &positions);
        }
        Some(placed.into_values().collect())
    }

    /// The steps that the latest captures prove, by position.
    fn search(&self) -> Option<BTreeMap<usize, Placed>> {
        let window_start = self.ids.len().saturating_sub(LATEST_CAPTURES);
        let window = self.ids[window_start..].iter().map(|id| {
            let run = self.runs.get(id)?;
            Some((run.entry.labels.commit.clone(), run.profile.clone()))
        });
        let window: Vec<_> = window.collect::<Option<_>>()?;
        let first_searched = if window.len() == LATEST_CAPTURES { MIN_RUNS_BEFORE_A_STEP } else { 1 };
        let place = |found: Step| {
            let position = window_start + found.at;
            let step = SeriesStep {
                id: self.ids[position].clone(),
                series: self.key.clone(),
                new: self.ids[position].clone(),
                metric: found.metric,
                measure: found.measure,
                before_ns: found.before_ns,
                after_ns: found.after_ns,
                percent: found.percent,
                blamed_pass: found.blamed_pass,
                ..SeriesStep::default()
            };
            (position, Placed { step, continues: None })
        };
        let found = compare::steps(&window, self.threshold_percent);
        Some(found.into_iter().filter(|found| found.at >= first_searched).map(place).collect())
    }

    /// Whether a step that the search no longer proves still shows in the captures on its two sides.
    fn still_holds(&self, step: &SeriesStep, position: usize, steps: &[usize]) -> bool {
        if position == 0 {
            return false;
        }
        // An acknowledged step outlasts a higher threshold, or lowering that again would announce it anew.
        let min_percent =
            if step.acknowledged_by.is_some() { step.percent.abs() / 2.0 } else { self.threshold_percent };
        self.levels(position, steps, step)
            .is_none_or(|levels| levels.goes_the_way_of(step) && levels.percent.abs() > min_percent)
    }

    /// Fills in the captures on both sides, and takes the figures from their comparison, which the step links to.
    fn describe(&self, step: &mut SeriesStep, position: usize, steps: &[usize]) {
        if let Some([base_captures, new_captures]) = self.sides(position, steps) {
            step.base.clone_from(&self.ids[position - 1]);
            step.base_captures = base_captures;
            step.new_captures = new_captures;
        }
        // If the first capture was deleted, there is no such run, and the step goes on naming its commit.
        if let Some(first) = self.runs.get(&step.id) {
            step.commit.clone_from(&first.entry.labels.commit);
        }
        let Some(change) = self.change(position, steps, &step.metric) else { return };
        // The comparison shows the measure that decided its verdict, so the step does too if that one stepped.
        let deciding = Levels::of(&change, change.decided_by)
            .filter(|levels| levels.percent.abs() > self.threshold_percent);
        let mut candidates = deciding.into_iter().chain(Levels::of(&change, step.measure));
        if let Some(levels) = candidates.find(|levels| levels.goes_the_way_of(step)) {
            step.measure = levels.measure;
            step.before_ns = levels.before_ns;
            step.after_ns = levels.after_ns;
            step.percent = levels.percent;
        }
    }

    /// The captures on both sides of a position. Each side stops short of the next of `steps`.
    fn sides(&self, position: usize, steps: &[usize]) -> Option<[Vec<String>; 2]> {
        let firsts: Vec<_> = steps.iter().map(|&step| self.ids[step].as_str()).collect();
        runs_around(&self.ids, &self.ids[position], &firsts)
    }

    /// What `step` measures, on both sides of a position. `None` if a side does not have it.
    fn levels(&self, position: usize, steps: &[usize], step: &SeriesStep) -> Option<Levels> {
        Levels::of(&self.change(position, steps, &step.metric)?, step.measure)
    }

    /// A row of the comparison across a position. `None` if the captures around the position were not read.
    fn change(&self, position: usize, steps: &[usize], metric: &str) -> Option<Change> {
        let profiles = |side: &[String]| -> Option<Vec<Profile>> {
            side.iter().map(|id| Some(self.runs.get(id)?.profile.clone())).collect()
        };
        let [base, new] = self.sides(position, steps)?;
        let comparison = compare::compare(&profiles(&base)?, &profiles(&new)?, &[], self.threshold_percent);
        let mut changes = [comparison.gpu_time, comparison.frame_time].into_iter().chain(comparison.passes);
        changes.find(|change| change.name == metric)
    }
}

impl Placed {
    /// Makes a step that the search found the continuation of a stored one.
    fn take_over(&mut self, old: &SeriesStep) {
        self.continues = Some(old.new.clone());
        self.step.acknowledged_by.clone_from(&old.acknowledged_by);
        if self.step.new == old.new {
            self.step.id.clone_from(&old.id);
            self.step.commit.clone_from(&old.commit);
        }
    }
}
