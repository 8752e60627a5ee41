//! Joins what was recorded with the times of one run of it.

use std::sync::atomic::Ordering;

use ergscope_model::{NoticeKind, Statistic, Statistics};
use ergscope_protocol::record::{Batch, Call, ErgLoss, Event, LossTally};

use super::Loss;
use super::lease::Slot;
use super::recorded::{Erg, ErgStamps, Op, Recorded};
use super::runs::Run;
use super::statistics::Counted;
use crate::state::queries::Work;

/// How many ergs lack something for each reason, and how much time lies between the stamps around them.
#[derive(Default)]
struct Losses {
    all: LossTally,
    last_stamp_ns: Option<u64>,
    since_last_stamp: Vec<Loss>,
}

impl Losses {
    fn count(&mut self, loss: Loss, ergs: u64) {
        self.all.entry(loss).or_default().0 += ergs;
    }

    /// Counts ergs that ran since the last stamp, so that the time until the next stamp is added to their loss.
    fn cover(&mut self, loss: Loss, ergs: u64) {
        self.count(loss, ergs);
        if !self.since_last_stamp.contains(&loss) {
            self.since_last_stamp.push(loss);
        }
    }

    fn stamp(&mut self, at_ns: Option<u64>) -> Option<u64> {
        let between_ns = at_ns?.saturating_sub(self.last_stamp_ns?);
        for loss in self.since_last_stamp.drain(..) {
            *self.all.entry(loss).or_default().1.get_or_insert(0) += between_ns;
        }
        self.last_stamp_ns = at_ns;
        at_ns
    }
}

/// The times of a run, in the host's clock.
pub struct Times<'a> {
    pub start_ns: u64,
    /// Whether the start comes after the batch's semaphore waits, and so is the start of its work.
    pub starts_after_waits: bool,
    pub end_ns: u64,
    /// The timestamps of the command buffers, in the order of [`Run::visit`].
    pub stamps_ns: &'a [u64],
    pub counts: &'a [u64],
}

/// Builds the batch of one run. An error in `times` says why the run has none.
pub fn resolve_batch(run: &Run, times: Result<Times<'_>, &'static str>) -> Batch {
    let (start_ns, end_ns) = times.as_ref().map_or((None, None), |times| {
        (times.starts_after_waits.then_some(times.start_ns), Some(times.end_ns))
    });
    let mut walk = Walk {
        events: Vec::new(),
        stamps_ns: &[],
        counts: &[],
        area: None,
        untimed: None,
        idle_ns: start_ns,
        losses: Losses {
            last_stamp_ns: times.as_ref().ok().map(|times| times.start_ns),
            ..Losses::default()
        },
    };
    let untimed = match times {
        Ok(times) => {
            walk.stamps_ns = times.stamps_ns;
            walk.counts = times.counts;
            run.repeats
                .then_some("their command buffer ran twice where its timestamps could not be read between")
        }
        Err(reason) => Some(reason),
    };
    for recorded in &run.recorded {
        let collided = recorded.collided.load(Ordering::Relaxed);
        walk.untimed = untimed.or(collided.then_some("their command buffer ran on two queues at once"));
        walk.descend(recorded);
    }
    walk.losses.stamp(end_ns);
    let losses = ErgLoss::list(walk.losses.all);
    Batch { start_ns, end_ns, events: walk.events, losses, ..Batch::default() }
}

/// Turns the ops of a run into events. The slices hold the results that have not been used yet.
struct Walk<'a> {
    events: Vec<Event>,
    stamps_ns: &'a [u64],
    counts: &'a [u64],
    area: Option<u64>,
    untimed: Option<&'static str>,
    /// The run's start, until the first work. Labels without stamps of their own take it.
    idle_ns: Option<u64>,
    losses: Losses,
}

impl Walk<'_> {
    fn statistics(
        &mut self,
        recorded: &Recorded,
        counts: &[u64],
        counted: Counted,
    ) -> Option<Box<Statistics>> {
        let query = counted.query.filter(|_| self.untimed.is_none())?;
        let (work, slot) = query.map_err(|loss| self.losses.count(loss, 1)).ok()?;
        let mut statistics = recorded.counts.read(counts, work, slot)?;
        statistics.set(Statistic::MeshGroups, counted.mesh_groups);
        statistics.set(Statistic::TargetPixels, self.area.filter(|_| work != Work::Dispatch));
        Some(Box::new(statistics))
    }

    fn descend(&mut self, recorded: &Recorded) {
        let counts = self.counts.split_off(..recorded.counts.words()).unwrap_or_default();
        let own = self.stamps_ns.split_off(..recorded.lease.words()).unwrap_or_default();
        let own = if self.untimed.is_none() { own } else { &[] };
        let time = |slot: Slot| own.get(slot.0 as usize).copied();
        if recorded.has_work {
            self.idle_ns = None;
        }
        if recorded.unseen > 0 {
            self.losses.cover((NoticeKind::BeforeTrigger, ""), recorded.unseen);
        }
        let mut args = recorded.args().iter().cloned();
        let mut secondaries = recorded.secondaries.iter();
        let mut feature_events = recorded.feature_events.iter();
        self.events.reserve(recorded.lists.ops.len());
        for op in &recorded.lists.ops {
            let event = match *op {
                Op::Begin { marker, ref name, at } => {
                    let at_ns = self.losses.stamp(at.and_then(time)).or(self.idle_ns);
                    Event::Begin { marker, name: name.clone(), at_ns }
                }
                Op::End { marker, at } => {
                    Event::End { marker, at_ns: self.losses.stamp(at.and_then(time)).or(self.idle_ns) }
                }
                Op::Barriers { name, count, start, end } => {
                    let start_ns = self.losses.stamp(time(start));
                    let end_ns = self.losses.stamp(end.and_then(time));
                    let Some((start_ns, end_ns)) = start_ns.zip(end_ns) else { continue };
                    Event::Barriers { name: (*name).into(), count, start_ns, end_ns }
                }
                Op::Erg { .. } | Op::OtherErg(_) => {
                    let Some(Erg { action, program, stamps, counted }) = op.erg() else { continue };
                    let (start_ns, end_ns, loss) = match stamps {
                        ErgStamps::Between(start, end) => {
                            (time(start), time(end), self.untimed.map(|reason| (NoticeKind::Untimed, reason)))
                        }
                        ErgStamps::Lost(loss) => (None, None, Some(loss)),
                        ErgStamps::NotWanted => {
                            (None, None, self.untimed.map(|it| (NoticeKind::Untimed, it)))
                        }
                    };
                    self.losses.stamp(start_ns);
                    let opaque = action.is_opaque.then_some((NoticeKind::Unsupported, action.name));
                    for loss in loss.into_iter().chain(opaque) {
                        self.losses.cover(loss, 1);
                    }
                    self.losses.stamp(end_ns);
                    let args = args.next().unwrap_or_default();
                    Event::Erg {
                        call: Call { kind: action.kind, name: action.name.into(), program, args },
                        start_end_ns: start_ns.zip(end_ns),
                        statistics: self.statistics(recorded, counts, counted),
                    }
                }
                Op::FeatureEvent => {
                    self.events.extend(feature_events.next().cloned());
                    continue;
                }
                Op::Area(pixels) => {
                    self.area = Some(pixels);
                    continue;
                }
                Op::Execute => {
                    if let Some(secondary) = secondaries.next() {
                        self.descend(secondary);
                    }
                    continue;
                }
            };
            self.events.push(event);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::timing::runs::split_into_runs;
    use crate::timing::tracker::tests::record;

    fn times(batch: &Batch) -> Vec<Option<(u64, u64)>> {
        let times = batch.events.iter().map(|event| match event {
            Event::Erg { start_end_ns, .. } => *start_end_ns,
            Event::Begin { at_ns, .. } | Event::End { at_ns, .. } => at_ns.zip(*at_ns),
            Event::Barriers { start_ns, end_ns, .. } => Some((*start_ns, *end_ns)),
            _ => None,
        });
        times.collect()
    }

    fn timed(scripts: &[&str], stamps_ns: &[u64]) -> Batch {
        let run =
            split_into_runs(scripts.iter().map(|script| Arc::new(record(true, script).1)).collect(), true)
                .remove(0);
        resolve_batch(
            &run,
            Ok(Times { start_ns: 5, starts_after_waits: true, end_ns: 99, stamps_ns, counts: &[] }),
        )
    }

    #[test]
    fn each_buffer_reads_its_own_stamps() {
        let batch = timed(&["(", "d b d", "d )"], &[10, 20, 30, 45, 50, 70]);
        assert_eq!(times(&batch), [(5, 5), (10, 20), (20, 30), (30, 45), (50, 70), (70, 70)].map(Some));
    }

    #[test]
    fn ergs_without_times_are_kept_and_counted() {
        let batch =
            resolve_batch(&split_into_runs(vec![Arc::new(record(true, "d d").1)], true)[0], Err("why"));
        assert_eq!(times(&batch), [None, None]);
        assert_eq!(
            batch.losses,
            [ErgLoss { kind: NoticeKind::Untimed, detail: "why".into(), ergs: 2, covers_ns: None }]
        );
    }

    #[test]
    fn a_loss_covers_the_time_between_the_stamps_around_it() {
        let batch = timed(&["{ d q d d Q d ]"], &[10, 11, 20, 55, 60, 61]);
        assert_eq!(
            batch.losses.iter().map(|it| (it.ergs, it.covers_ns)).collect::<Vec<_>>(),
            [(2, Some(35))]
        );
    }
}
