//! Judges a row by its median, its mean and its slow frames, and gives it one verdict.

use ergscope_api::compare::{Change, Judgement, Measure, Verdict};

use super::machine_load::{self, MachineState};
use super::noise::{Noise, Spread};
use super::sides::Sides;
use crate::rows::Row;

/// The mean and the slow frames are further chances of a false alarm, so each must stand out further.
const FURTHER_DEVIATIONS: f64 = 0.2;
/// The mean and the slow frames raise a doubt only once they have moved by this share of what chance can explain.
const SHARE_OF_MARGIN_FOR_DOUBT: f64 = 0.5;
/// Counts have no noise. A pass with this many times the ergs is a suspect before its time is seen, so less proves it slower.
const MORE_ERGS_FACTOR: f64 = 1.5;
const FALSE_ALARM_RATE_WITH_MORE_ERGS: f64 = 0.01;
/// An interval whose ends differ by more than this factor says nothing, and is not given.
const MAX_INTERVAL_FACTOR: f64 = 20.0;

/// A measure understates a regression if the mean rose this many times as much, and the mean then decides.
const UNDERSTATEMENT_FACTOR: f64 = 2.0;

pub struct RowJudge<'a> {
    pub sides: &'a Sides<'a>,
    /// What the passes say of the machine's load.
    pub machine: Option<MachineState>,
}

fn has_times(judgement: &Judgement) -> bool {
    judgement.base_ns.is_some() || judgement.new_ns.is_some()
}

/// Whether a measure is slower by more than the threshold, and by this share of what chance can explain, but not surely.
pub fn is_doubtful(judgement: &Judgement, threshold_percent: f64, share_of_margin: f64) -> bool {
    let log = |percent: f64| (percent / 100.0).ln_1p();
    let stands_out = |percent: f64| match judgement.low_percent {
        Some(low) => log(percent) >= share_of_margin * (log(percent) - log(low)),
        None => share_of_margin == 0.0,
    };
    judgement.verdict == Verdict::Inconclusive
        && judgement.percent.is_some_and(|percent| percent > threshold_percent && stands_out(percent))
}

/// Leaves out the ends of an interval that say nothing.
fn trim_interval(low_percent: &mut Option<f64>, high_percent: &mut Option<f64>) {
    if let Some((low, high)) = low_percent.zip(*high_percent)
        && 100.0 + high > MAX_INTERVAL_FACTOR * (100.0 + low)
    {
        *low_percent = low_percent.filter(|&low| low > 0.0);
        *high_percent = high_percent.filter(|&high| high < 0.0);
    }
}

pub fn trim_intervals(change: &mut Change) {
    trim_interval(&mut change.low_percent, &mut change.high_percent);
    for judgement in change.mean.iter_mut().chain(&mut change.slow_frames) {
        trim_interval(&mut judgement.low_percent, &mut judgement.high_percent);
    }
}

impl RowJudge<'_> {
    fn judge_one_measure(&self, row: &Row, noise: Noise) -> Change {
        let history = self.sides.runs(row, self.sides.new.end..self.sides.profiles.len());
        self.sides.change(row, noise, self.sides.spread(row).pooled_with(Spread::of_history(&[&history])))
    }

    fn ergs_per_frame(&self, row: &Row) -> [Option<f64>; 2] {
        self.sides.medians(|column| row.pass(column)?.ergs_per_frame.filter(|_| !row.is_of_one_scene()))
    }

    /// Judges a row by all three measures. `noise` is the noise of the median.
    pub fn change(&self, row: &Row, noise: Noise) -> Change {
        let mut change = self.judge_one_measure(row, noise);

        let [base_ergs, new_ergs] = self.ergs_per_frame(row);
        let has_more_ergs = base_ergs.zip(new_ergs).is_some_and(|(base, new)| new > MORE_ERGS_FACTOR * base);
        let further_noise = if has_more_ergs {
            Noise::for_suspect(self.sides.compared(), FALSE_ALARM_RATE_WITH_MORE_ERGS)
        } else {
            noise.stricter_by(FURTHER_DEVIATIONS)
        };
        let allowance = machine_load::allowance(self.sides, self.machine, row);
        let judge_by = |measure| {
            let noise = further_noise.for_measure(measure, allowance);
            Some(self.judge_one_measure(&row.by_measure(measure), noise).median()).filter(has_times)
        };
        change.mean = judge_by(Measure::Mean);
        change.slow_frames = judge_by(Measure::SlowFrames);

        (change.decided_by, change.verdict) = self.decide(row, &change);
        change
    }

    /// A median rises when work is spread over more frames, or gathered into fewer, although nothing got slower.
    fn is_redistributed(&self, row: &Row, change: &Change) -> bool {
        let Some(mean) = change.mean else { return false };
        let mean_holds = mean.percent.is_some_and(|percent| percent <= self.sides.threshold_percent);
        let is_smoother = change
            .slow_frames
            .is_some_and(|slow| slow.percent.is_some_and(|percent| percent < -self.sides.threshold_percent));
        let [base_ergs, new_ergs] = self.ergs_per_frame(row);
        let runs_less = base_ergs.zip(new_ergs).is_some_and(|(base, new)| new < base);
        mean.verdict == Verdict::Improvement || (mean_holds && (is_smoother || runs_less))
    }

    /// The worst of the measures decides, and the median where they agree.
    fn decide(&self, row: &Row, change: &Change) -> (Measure, Verdict) {
        let threshold = self.sides.threshold_percent;
        let median = change.median();
        let is_excused = median.percent > Some(threshold) && self.is_redistributed(row, change);
        let all = [
            (Measure::Median, Some(median).filter(|_| !is_excused)),
            (Measure::Mean, change.mean),
            (Measure::SlowFrames, change.slow_frames),
        ];
        let all: Vec<_> = all.into_iter().filter_map(|(measure, judged)| Some((measure, judged?))).collect();

        let first = |test: &dyn Fn(Measure, &Judgement) -> bool| {
            all.iter()
                .find(|(measure, judged)| test(*measure, judged))
                .map(|(measure, judged)| (*measure, judged.verdict))
        };
        let mean_regression = change.mean.filter(|mean| mean.verdict == Verdict::Regression);
        let understates = |judged: &Judgement| {
            mean_regression.is_some_and(|mean| {
                mean.percent > judged.percent.map(|percent| UNDERSTATEMENT_FACTOR * percent)
            })
        };
        let share_of_margin =
            |measure| if measure == Measure::Median { 0.0 } else { SHARE_OF_MARGIN_FOR_DOUBT };

        first(&|_, judged| judged.verdict == Verdict::Regression && !understates(judged))
            .or_else(|| first(&|measure, judged| is_doubtful(judged, threshold, share_of_margin(measure))))
            .or_else(|| first(&|_, judged| judged.verdict == Verdict::Improvement))
            .or_else(|| first(&|_, judged| has_times(judged)))
            .unwrap_or((Measure::Median, Verdict::Inconclusive))
    }
}
