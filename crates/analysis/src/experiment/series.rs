//! One time through the rounds of an experiment, and what each change did to it.

use std::collections::BTreeMap;

use ergscope_model::experiment::{Change, FEWEST_ROUNDS};

/// The frames of each turn.
#[derive(Default)]
pub struct Series(BTreeMap<(Option<Change>, u32), Vec<i64>>);

pub struct Difference {
    pub rounds: u32,
    pub median_ns: i64,
    pub interval_ns: Option<(i64, i64)>,
}

fn median(mut values: Vec<i64>) -> Option<i64> {
    values.sort_unstable();
    Some(values.get(values.len().checked_sub(1)? / 2)?.midpoint(values[values.len() / 2]))
}

/// How many of `count` values lie beyond each end of the sign test's 95% interval for their median.
fn outside(count: usize) -> usize {
    let (mut chance, mut tail) = (0.5f64.powi(count as i32), 0.0);
    let is_rare = |&below: &usize| {
        tail += chance;
        chance *= (count - below) as f64 / (below + 1) as f64;
        tail <= 0.025
    };
    (0..count / 2).take_while(is_rare).count().saturating_sub(1)
}

impl Series {
    pub fn add(&mut self, turn: (Option<Change>, u32), ns: Option<u64>) {
        // Differences must not overflow, whatever a file holds.
        self.0.entry(turn).or_default().extend(ns.map(|ns| ns.min(1 << 60) as i64));
    }

    fn turn(&self, change: Option<Change>, round: u32) -> Option<i64> {
        median(self.0.get(&(change, round))?.clone())
    }

    fn rounds(&self) -> impl Iterator<Item = u32> {
        self.0.keys().take_while(|turn| turn.0.is_none()).map(|turn| turn.1)
    }

    pub fn base_ns(&self) -> Option<i64> {
        median(self.rounds().filter_map(|round| self.turn(None, round)).collect())
    }

    /// Each round is compared with itself, so a scene that changes slowly cancels out.
    pub fn difference(&self, change: Change) -> Option<Difference> {
        let of_round = |round| Some(self.turn(Some(change), round)? - self.turn(None, round)?);
        let mut all: Vec<_> = self.rounds().filter_map(of_round).collect();
        all.sort_unstable();
        let (count, cut) = (all.len(), outside(all.len()));
        let interval_ns = (count >= FEWEST_ROUNDS as usize).then(|| (all[cut], all[count - 1 - cut]));
        Some(Difference { rounds: count as u32, median_ns: median(all)?, interval_ns })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_agrees_with_the_tables_of_the_sign_test() {
        assert_eq!([6, 8, 9, 10, 12, 20, 100].map(outside), [0, 0, 1, 1, 2, 5, 39]);
    }

    #[test]
    fn a_drift_and_one_wild_round_move_nothing() {
        let mut series = Series::default();
        for round in 0..10 {
            let base_ns = 1000 + 500 * u64::from(round);
            series.add((None, round), Some(base_ns));
            series.add((Some(Change::Skip), round), Some(if round == 4 { 90_000 } else { base_ns - 300 }));
            series.add((Some(Change::Scissor), round), (round < 5).then_some(base_ns));
        }
        let [skip, scissor] = [Change::Skip, Change::Scissor].map(|it| series.difference(it).unwrap());
        assert_eq!((skip.median_ns, skip.interval_ns), (-300, Some((-300, -300))));
        assert_eq!((scissor.rounds, scissor.interval_ns), (5, None));
        assert!(series.difference(Change::Blending).is_none());
    }
}
