//! Samples the sets in turn until told to stop, and counts what is lost.

use std::cell::Cell;
use std::time::{Duration, Instant};

use ergscope_cupti::Result;
use ergscope_model::NoticeKind;
use ergscope_platform::now_ns;
use ergscope_protocol::record::Record;

use crate::hardware::Hardware;
use crate::host::Chip;
use crate::metrics::Row;
use crate::plan::Plan;
use crate::stream::{Sieve, Stream};
use crate::{Gpu, Link};

/// Changing the set blinds the hardware for about a quarter of a second, so turns are long.
const MAIN_TURN: Duration = Duration::from_secs(3);
const OTHER_TURN: Duration = Duration::from_millis(400);
const OTHERS_IN_A_ROW: usize = 4;
const MOST_THREADS: usize = 4;

/// The first set, then a few of the others, and so on.
fn order(sets: usize) -> impl Iterator<Item = usize> {
    let mut others = (1..sets).cycle();
    let in_a_row = OTHERS_IN_A_ROW.min(sets - 1);
    (0..).map(move |turn| if turn % (in_a_row + 1) == 0 { 0 } else { others.next().unwrap_or(0) })
}

pub fn sample(chip: &Chip, gpu: &Gpu, plan: &Plan, interval: Duration, link: &Link) -> Result<()> {
    let threads =
        std::thread::available_parallelism().map_or(1, |cores| (cores.get() / 2).clamp(1, MOST_THREADS));
    let mut hosts =
        (0..threads).map(|_| chip.host(plan.sets[0].group.as_deref())).collect::<Result<Vec<_>>>()?;
    let mut numbers: Vec<Vec<u32>> = vec![Vec::new(); plan.sets.len()];
    let mut sieve = Sieve::default();
    let samples_in = |ns: u64| ns / interval.as_nanos() as u64;
    let mut last_turn: Option<(usize, u64)> = None;
    for which in order(plan.sets.len()).take_while(|_| !link.is_stopped()) {
        let set = &plan.sets[which];
        let numbers = &mut numbers[which];
        let hardware = Hardware::take(chip.cupti, gpu.number, set, interval, plan.counts_cycles)?;
        if numbers.is_empty() {
            numbers.extend(
                set.counters.iter().map(|counter| link.counter(&counter.name, counter.source(), gpu)),
            );
        }
        let began = Cell::new((Instant::now(), 0));
        let asked_ns = Cell::new(0);
        let mut sampled_ns = 0;
        let started = || {
            began.set((Instant::now(), now_ns()));
            link.ready();
        };
        let is_over = || {
            asked_ns.set(now_ns());
            link.is_stopped()
                || (plan.sets.len() > 1
                    && began.get().0.elapsed() > if which == 0 { MAIN_TURN } else { OTHER_TURN })
        };
        let deliver = |rows: Vec<Row>| {
            sampled_ns += rows.iter().map(|row| row.end_ns - row.start_ns).sum::<u64>();
            for (counter, &number) in set.counters.iter().zip(&*numbers) {
                link.send(&Record::Samples {
                    counter: number,
                    samples: counter.samples(&set.readings, &rows).unwrap_or_default(),
                });
            }
        };
        Stream { hardware: &hardware, interval, readings: &set.readings }
            .run(&mut hosts, &mut sieve, started, is_over, deliver)?;

        let firsts = std::mem::take(&mut sieve.firsts);
        link.notice(NoticeKind::LostSamples, "CUPTI spoils the first of each batch that it decodes", firsts);
        // A turn's edges cut up to two more.
        let began_ns = began.get().1;
        let ended_ns = asked_ns.get();
        let mut lost = samples_in(ended_ns.saturating_sub(began_ns + sampled_ns)).saturating_sub(firsts + 2);
        if let Some((last_set, last_ns)) = last_turn.replace((which, ended_ns)) {
            let blind = samples_in(began_ns.saturating_sub(last_ns));
            if last_set == which {
                lost += blind;
            } else {
                link.notice(NoticeKind::CounterTurns, "", 1);
                link.notice(
                    NoticeKind::LostSamples,
                    "the hardware is blind while it changes its set of counters",
                    blind,
                );
            }
        }
        let slow = "this machine reads counters more slowly than they come, so it sampled in bursts. \
            A longer --counter-interval closes the gaps";
        link.notice(NoticeKind::LostSamples, slow, lost);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::order;

    #[test]
    fn the_first_set_comes_back_after_a_few_others() {
        assert_eq!(order(7).take(9).collect::<Vec<_>>(), [0, 1, 2, 3, 4, 0, 5, 6, 1]);
        assert_eq!(order(2).take(3).collect::<Vec<_>>(), [0, 1, 0]);
        assert_eq!(order(1).take(2).collect::<Vec<_>>(), [0, 0]);
    }
}
