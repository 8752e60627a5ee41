//! Samples the sets in turn until told to stop, and counts what is lost.

use std::time::{Duration, Instant};

use ergscope_cupti::Result;
use ergscope_model::NoticeKind;
use ergscope_model::units::time;
use ergscope_probe::now_ns;
use ergscope_probe::record::Record;

use crate::hardware::{Evaluator, Hardware};
use crate::host::Chip;
use crate::metrics::Row;
use crate::plan::Plan;
use crate::{Gpu, Link};

const TURN: Duration = Duration::from_millis(250);
/// The first turn also covers the program's start, so that a short run has the first set throughout.
const FIRST_TURN: Duration = Duration::from_secs(2);
const READ_EVERY: Duration = Duration::from_millis(20);
/// Beyond this the hardware's buffer would soon overflow.
const MOST_LAG_NS: u64 = 300_000_000;
const LONGEST_INTERVAL: Duration = Duration::from_millis(10);

/// Keeps the samples that follow each other, and counts the intervals between them that have none.
struct Ledger {
    interval_ns: u64,
    /// Where the next sample should start. `None` at the start of a turn.
    next_ns: Option<u64>,
    /// No sample may start before this, in any turn.
    latest_ns: u64,
    lost: u64,
}

impl Ledger {
    fn keep(&mut self, row: &mut Row) -> bool {
        // Each batch is moved to our clock on its own, which can shift it by some nanoseconds.
        if row.start_ns.abs_diff(self.latest_ns) < self.interval_ns / 20 {
            row.start_ns = self.latest_ns;
        }
        let is_sound = self.latest_ns <= row.start_ns
            && row.start_ns < row.end_ns
            && row.end_ns - row.start_ns < self.interval_ns * 20;
        if is_sound {
            self.lose_until(row.start_ns);
            (self.next_ns, self.latest_ns) = (Some(row.end_ns), row.end_ns);
        }
        is_sound
    }

    fn lose_until(&mut self, ns: u64) {
        let gap_ns = self.next_ns.take().map_or(0, |next_ns| ns.saturating_sub(next_ns));
        self.lost += (gap_ns + self.interval_ns / 2) / self.interval_ns;
    }
}

/// The first set has every other turn.
fn set_of(turn: usize, sets: usize) -> usize {
    if sets == 1 || turn.is_multiple_of(2) { 0 } else { 1 + turn / 2 % (sets - 1) }
}

pub fn sample(chip: &Chip, gpu: &Gpu, plan: &Plan, mut interval: Duration, link: &Link) -> Result<()> {
    let mut hardware = Hardware::take(chip.cupti, gpu.number)?;
    let mut evaluators = plan.sets.iter().map(|set| Evaluator::new(chip, set)).collect::<Result<Vec<_>>>()?;
    let mut numbers: Vec<Vec<u32>> = vec![Vec::new(); plan.sets.len()];
    let mut ledger = Ledger { interval_ns: 1, next_ns: None, latest_ns: 0, lost: 0 };
    let (asked, mut stopped_ns, mut between_turns) = (interval, None, 0);
    for turn in 0.. {
        let which = set_of(turn, plan.sets.len());
        let (evaluator, numbers) = (&mut evaluators[which], &mut numbers[which]);
        let set = evaluator.set;
        hardware.start(set, interval, plan.counts_cycles)?;
        ledger.interval_ns = interval.as_nanos() as u64;
        between_turns += stopped_ns.map_or(0, |stopped_ns| (now_ns() - stopped_ns) / ledger.interval_ns);
        ledger.next_ns = None;
        if numbers.is_empty() {
            numbers.extend(
                set.counters.iter().map(|counter| link.counter(&counter.name, counter.source(), gpu)),
            );
        }
        link.ready();

        let (began_ns, ends) = (now_ns(), Instant::now() + if turn == 0 { FIRST_TURN } else { TURN });
        let mut too_slow = false;
        stopped_ns = None;
        loop {
            let is_over = too_slow || link.is_stopped() || (plan.sets.len() > 1 && Instant::now() > ends);
            if is_over && stopped_ns.is_none() {
                hardware.stop()?;
                stopped_ns = Some(now_ns());
            }
            let mut batch = hardware.read(evaluator)?;
            batch.rows.retain_mut(|row| ledger.keep(row));
            for (counter, &number) in set.counters.iter().zip(&*numbers).filter(|_| !batch.rows.is_empty()) {
                let samples = counter.samples(&set.readings, &batch.rows).unwrap_or_default();
                link.send(&Record::Samples { counter: number, samples });
            }
            let lag_ns = stopped_ns.unwrap_or_else(now_ns).saturating_sub(ledger.latest_ns.max(began_ns));
            too_slow |= batch.overflowed || (batch.has_more && lag_ns > MOST_LAG_NS);
            match stopped_ns {
                _ if batch.has_more => {}
                Some(stopped_ns) if batch.overflowed => {
                    ledger.next_ns.get_or_insert(began_ns);
                    break ledger.lose_until(stopped_ns);
                }
                Some(_) => break,
                None => std::thread::sleep(READ_EVERY),
            }
        }
        if link.is_stopped() {
            link.notice(
                NoticeKind::CounterTurns,
                time(TURN.as_nanos() as f64),
                if plan.sets.len() > 1 { turn } else { 0 } as u64,
            );
            break;
        }
        if too_slow {
            interval = (interval * 2).min(LONGEST_INTERVAL.max(asked));
        }
    }
    link.notice(NoticeKind::LostSamples, "the counters were not read in time", ledger.lost);
    link.notice(NoticeKind::LostSamples, "the hardware pauses between two turns of counters", between_turns);
    link.notice(NoticeKind::CoarseSamples, time(interval.as_nanos() as f64), (interval > asked).into());
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gaps_are_counted_and_unsound_samples_are_left_out() {
        let mut ledger = Ledger { interval_ns: 100, next_ns: None, latest_ns: 0, lost: 0 };
        let times = [(0, 90_000), (90_000, 90_100), (90_098, 90_200), (90_100, 90_150), (90_500, 90_600)];
        let mut rows = times.map(|(start_ns, end_ns)| Row { start_ns, end_ns, values: Vec::new() }).to_vec();
        rows.retain_mut(|row| ledger.keep(row));
        assert_eq!(rows.iter().map(|row| row.start_ns).collect::<Vec<_>>(), [90_000, 90_100, 90_500]);
        assert_eq!(ledger.lost, 3);
    }

    #[test]
    fn the_first_set_has_every_other_turn() {
        assert_eq!((0..7).map(|turn| set_of(turn, 3)).collect::<Vec<_>>(), [0, 1, 0, 2, 0, 1, 0]);
        assert_eq!(set_of(1, 1), 0);
    }
}
