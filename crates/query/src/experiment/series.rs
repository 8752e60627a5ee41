//! One time, such as a pass's, through the rounds of an experiment, and what each change did to it.

use std::collections::{BTreeMap, BTreeSet};

use ergscope_api::live::TimeChange;
use ergscope_model::experiment::Change;
use ergscope_stats::{TAIL_95, median_interval};

/// An experiment gets an interval of 95%. An edit gets 99%, because a user tries many, and must not be told of a gain in one of twenty.
const EDIT_TAIL: f64 = 0.005;
/// Two builds of code that does the same work can differ steadily by nearly this much.
const MIN_EDIT_PERCENT: f64 = 2.0;

/// Times are capped here, so that their differences cannot overflow, whatever a file holds.
const MAX_NS: i64 = 1 << 60;

/// The change that a frame ran with, its round, and how many ergs it has.
pub type FrameKey<C> = (Option<C>, u32, u32);

/// The times of the frames, by their key. `C` tells the changes apart. An edit is the only change of its rounds, and
/// so is `()`.
pub struct Series<C = Change>(BTreeMap<FrameKey<C>, Vec<i64>>);

impl<C> Default for Series<C> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

/// What a change did to the time: the median over the rounds, and its interval if there are enough rounds.
pub struct Difference {
    pub rounds: u32,
    pub median_ns: i64,
    pub interval_ns: Option<(i64, i64)>,
}

/// A half is rounded towards zero.
fn median(values: &[i64]) -> Option<i64> {
    ergscope_stats::median(values.iter().map(|&ns| ns as f64)).map(|ns| ns as i64)
}

impl Series<()> {
    pub fn effect_of_edit(&self) -> Option<TimeChange> {
        let before_ns = self.base_ns().filter(|&ns| ns > 0)?;
        let difference = self.difference_within((), EDIT_TAIL)?;
        let percent = |ns: i64| 100.0 * ns as f64 / before_ns as f64;
        Some(TimeChange {
            before_ns: before_ns.unsigned_abs(),
            after_ns: (before_ns + difference.median_ns).unsigned_abs(),
            percent: percent(difference.median_ns),
            interval_percent: difference.interval_ns.map(|(low, high)| (percent(low), percent(high))),
            is_certain: difference.interval_ns.is_some_and(|(low, high)| low > 0 || high < 0)
                && percent(difference.median_ns).abs() >= MIN_EDIT_PERCENT,
        })
    }
}

impl<C: Copy + Ord> Series<C> {
    pub fn add(&mut self, frame: FrameKey<C>, ns: Option<u64>) {
        self.0.entry(frame).or_default().extend(ns.map(|ns| ns.min(MAX_NS as u64) as i64));
    }

    /// The frames of one round that ran with this change, by their number of ergs, fewest first.
    fn frames_by_ergs(
        &self,
        change: Option<C>,
        round: u32,
    ) -> impl DoubleEndedIterator<Item = (u32, &[i64])> {
        let frames = self.0.range((change, round, 0)..=(change, round, u32::MAX));
        frames.map(|(&(_, _, ergs), times_ns)| (ergs, times_ns.as_slice()))
    }

    /// The round and the times of each set of frames that ran without a change.
    fn unchanged(&self) -> impl Iterator<Item = (u32, &[i64])> {
        let unchanged = self.0.iter().take_while(|((change, ..), _)| change.is_none());
        unchanged.map(|(&(_, round, _), times_ns)| (round, times_ns.as_slice()))
    }

    /// The time in one round with one change.
    ///
    /// It is the median of frames that are alike, but the mean of those that are not: a program may spread one picture
    /// over several frames, or draw its shadows in every other one.
    fn time_in_round(&self, change: Option<C>, round: u32) -> Option<i64> {
        let mut sum_ns = 0;
        let mut frames = 0;
        for (_, times_ns) in self.frames_by_ergs(change, round) {
            sum_ns += i128::from(median(times_ns).unwrap_or(0)) * times_ns.len() as i128;
            frames += times_ns.len() as i128;
        }
        Some(sum_ns.checked_div(frames)? as i64)
    }

    fn rounds(&self) -> impl Iterator<Item = u32> {
        BTreeSet::from_iter(self.unchanged().map(|(round, _)| round)).into_iter()
    }

    /// The mean of all frames without a change.
    pub fn mean_ns(&self) -> Option<f64> {
        let times_ns = || self.unchanged().flat_map(|(_, times_ns)| times_ns);
        let frames = times_ns().count();
        (frames > 0).then(|| times_ns().map(|&ns| ns as f64).sum::<f64>() / frames as f64)
    }

    /// Whether, in most rounds, one frame without a change has twice the ergs of another.
    pub fn is_uneven(&self) -> bool {
        let is_uneven = |&round: &u32| {
            let mut ergs = self.frames_by_ergs(None, round).map(|(ergs, _)| ergs);
            ergs.next().zip(ergs.next_back()).is_some_and(|(fewest, most)| most / 2 >= fewest)
        };
        2 * self.rounds().filter(is_uneven).count() > self.rounds().count()
    }

    /// The usual time without a change: the median over the rounds.
    pub fn base_ns(&self) -> Option<i64> {
        median(&Vec::from_iter(self.rounds().filter_map(|round| self.time_in_round(None, round))))
    }

    pub fn difference(&self, change: C) -> Option<Difference> {
        self.difference_within(change, TAIL_95)
    }

    /// Each round is compared with itself, so a scene that changes slowly cancels out. Its change is scaled to the
    /// usual time, of which it can so never save more than all.
    fn difference_within(&self, change: C, max_tail: f64) -> Option<Difference> {
        let base_ns = self.base_ns()?;
        let of_round = |round| {
            let with_ns = self.time_in_round(Some(change), round)?;
            let without_ns = self.time_in_round(None, round)?;
            let scale = if without_ns > 0 && base_ns > 0 { base_ns as f64 / without_ns as f64 } else { 1.0 };
            Some((((with_ns - without_ns) as f64 * scale).round() as i64).clamp(-base_ns, MAX_NS))
        };
        let mut differences_ns: Vec<_> = self.rounds().filter_map(of_round).collect();
        differences_ns.sort_unstable();
        Some(Difference {
            rounds: differences_ns.len() as u32,
            median_ns: median(&differences_ns)?,
            interval_ns: median_interval(&differences_ns, max_tail),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_is_judged_within_each_round_while_the_clock_falls() {
        let effect = |percent_of_round: fn(u64) -> u64| {
            let mut series = Series::default();
            for round in 0..12 {
                let before_ns = 1000 + 500 * u64::from(round);
                series.add((None, round, 1), Some(before_ns));
                series.add((Some(()), round, 1), Some(before_ns * percent_of_round(round.into()) / 100));
            }
            series.effect_of_edit().unwrap()
        };
        let halved = effect(|_| 50);
        assert_eq!((halved.percent, halved.is_certain), (-50.0, true));
        assert!(!effect(|_| 99).is_certain);
        assert!(!effect(|round| if round % 4 == 0 { 130 } else { 60 }).is_certain);
    }

    #[test]
    fn a_drift_and_one_wild_round_move_nothing() {
        let mut series = Series::default();
        for round in 0..10 {
            let base_ns = 1000 + 500 * u64::from(round);
            series.add((None, round, 1), Some(base_ns));
            series.add((Some(Change::Skip), round, 1), Some(if round == 4 { 90_000 } else { base_ns / 5 }));
            series.add((Some(Change::Scissor), round, 1), (round < 5).then_some(base_ns));
        }
        let skip = series.difference(Change::Skip).unwrap();
        let scissor = series.difference(Change::Scissor).unwrap();
        assert_eq!((series.base_ns(), series.is_uneven()), (Some(3250), false));
        assert_eq!((skip.median_ns, skip.interval_ns), (-2600, Some((-2600, -2600))));
        assert_eq!((scissor.rounds, scissor.interval_ns), (5, None));
        assert!(series.difference(Change::Blending).is_none());
    }

    #[test]
    fn frames_that_are_not_alike_all_count() {
        let mut series: Series = Series::default();
        for (ergs, without_ns, with_ns) in [(10, 840, 30), (4, 50, 50), (1, 10, 10)] {
            series.add((None, 0, ergs), Some(without_ns));
            series.add((Some(Change::Scissor), 0, ergs), Some(with_ns));
        }
        assert_eq!((series.base_ns(), series.is_uneven()), (Some(300), true));
        assert_eq!(series.difference(Change::Scissor).unwrap().median_ns, -270);
    }
}
