//! One time through the rounds of an experiment, and what each change did to it.

use std::collections::{BTreeMap, BTreeSet};

use ergscope_api::live::TimeChange;
use ergscope_model::experiment::Change;

/// The chance that the truth lies beyond one end of an experiment's interval, which is so one of 95%.
const EXPERIMENT_TAIL: f64 = 0.025;
/// An edit gets 99%, because a user tries many, and must not be told of a gain in one of twenty.
const EDIT_TAIL: f64 = 0.005;
/// Two builds of code that does the same work can differ steadily by nearly this much.
const MIN_EDIT_PERCENT: f64 = 2.0;

/// A frame's change, its round, and how many ergs it has.
pub type Place<C> = (Option<C>, u32, u32);

/// `C` tells the changes apart. An edit is the only change of its rounds, and so is `()`.
pub struct Series<C = Change>(BTreeMap<Place<C>, Vec<i64>>);

impl<C> Default for Series<C> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

pub struct Difference {
    pub rounds: u32,
    pub median_ns: i64,
    pub interval_ns: Option<(i64, i64)>,
}

fn median(mut values: Vec<i64>) -> Option<i64> {
    values.sort_unstable();
    Some(values.get(values.len().checked_sub(1)? / 2)?.midpoint(values[values.len() / 2]))
}

/// How many of `count` values lie beyond each end of the sign test's interval for their median. Too few have none.
fn outside(count: usize, max_tail: f64) -> Option<usize> {
    let mut chance = 0.5f64.powi(count as i32);
    let mut tail = 0.0;
    let is_rare = |&below: &usize| {
        tail += chance;
        chance *= (count - below) as f64 / (below + 1) as f64;
        tail <= max_tail
    };
    (0..count / 2).take_while(is_rare).count().checked_sub(1)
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
    pub fn add(&mut self, place: Place<C>, ns: Option<u64>) {
        // Differences must not overflow, whatever a file holds.
        self.0.entry(place).or_default().extend(ns.map(|ns| ns.min(1 << 60) as i64));
    }

    /// The median of frames that are alike, but the mean of those that are not: a program may spread one picture over
    /// several frames, or draw its shadows in every other one.
    fn turn(&self, change: Option<C>, round: u32) -> Option<i64> {
        let kinds = self.0.range((change, round, 0)..=(change, round, u32::MAX));
        let weighted =
            kinds.filter_map(|(_, all)| Some((i128::from(median(all.clone())?), all.len() as i128)));
        let (sum, frames) = weighted.fold((0, 0), |all, it| (all.0 + it.0 * it.1, all.1 + it.1));
        Some(sum.checked_div(frames)? as i64)
    }

    fn rounds(&self) -> impl Iterator<Item = u32> {
        BTreeSet::from_iter(self.0.keys().take_while(|it| it.0.is_none()).map(|it| it.1)).into_iter()
    }

    /// Of all the frames without a change.
    pub fn mean_ns(&self) -> Option<f64> {
        let all = self.0.iter().take_while(|it| it.0.0.is_none()).flat_map(|it| it.1);
        let (sum, frames) = all.fold((0.0, 0u32), |all, &ns| (all.0 + ns as f64, all.1 + 1));
        (frames > 0).then(|| sum / f64::from(frames))
    }

    /// Whether, in most rounds, one frame without a change has twice the ergs of another.
    pub fn is_uneven(&self) -> bool {
        let is_uneven = |&round: &u32| {
            let mut ergs = self.0.range((None, round, 0)..=(None, round, u32::MAX)).map(|it| it.0.2);
            ergs.next().zip(ergs.next_back()).is_some_and(|(fewest, most)| most / 2 >= fewest)
        };
        2 * self.rounds().filter(is_uneven).count() > self.rounds().count()
    }

    pub fn base_ns(&self) -> Option<i64> {
        median(self.rounds().filter_map(|round| self.turn(None, round)).collect())
    }

    pub fn difference(&self, change: C) -> Option<Difference> {
        self.difference_within(change, EXPERIMENT_TAIL)
    }

    /// Each round is compared with itself, so a scene that changes slowly cancels out. Its change is scaled to the
    /// usual time, of which it can so never save more than all.
    fn difference_within(&self, change: C, max_tail: f64) -> Option<Difference> {
        let base_ns = self.base_ns()?;
        let of_round = |round| {
            let with_ns = self.turn(Some(change), round)?;
            let without_ns = self.turn(None, round)?;
            let scale = if without_ns > 0 && base_ns > 0 { base_ns as f64 / without_ns as f64 } else { 1.0 };
            Some((((with_ns - without_ns) as f64 * scale).round() as i64).clamp(-base_ns, 1 << 60))
        };
        let mut all: Vec<_> = self.rounds().filter_map(of_round).collect();
        all.sort_unstable();
        let count = all.len();
        let interval_ns = outside(count, max_tail).map(|cut| (all[cut], all[count - 1 - cut]));
        Some(Difference { rounds: count as u32, median_ns: median(all)?, interval_ns })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_agrees_with_the_tables_of_the_sign_test() {
        let of_experiment = |count| outside(count, EXPERIMENT_TAIL);
        assert_eq!([6, 8, 9, 10, 12, 20, 100].map(of_experiment), [0, 0, 1, 1, 2, 5, 39].map(Some));
        assert_eq!([8, 12, 20, 100].map(|count| outside(count, EDIT_TAIL)), [0, 1, 3, 36].map(Some));
        assert_eq!([of_experiment(5), outside(7, EDIT_TAIL)], [None, None]);
    }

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
        let [skip, scissor] = [Change::Skip, Change::Scissor].map(|it| series.difference(it).unwrap());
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
