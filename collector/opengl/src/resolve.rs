//! Joins what was noted of a batch with its times, and cuts it where the GPU waited for the program.

use std::sync::Arc;

use ergscope_model::{NoticeKind, Statistic, Statistics};
use ergscope_protocol::record::{Batch, Call, ErgLoss, Event, LossTally};

use crate::action::{self, Runs};
use crate::idle::CpuLog;
use crate::meter::Stamp;
use crate::queries::COUNTERS;
use crate::timeline::{Erg, Noted, Op};

/// In the host's clock.
#[derive(Default)]
pub struct Reading {
    pub stamps_ns: Vec<u64>,
    pub counts: Vec<u64>,
    pub log: CpuLog,
}

impl Reading {
    fn time(&self, stamp: Stamp) -> Option<u64> {
        self.stamps_ns.get(stamp as usize).copied()
    }

    /// Whether the time from `start` to the next stamp may hold a wait for the program.
    fn is_in_doubt(&self, start: Stamp) -> bool {
        let times = self.time(start).zip(self.time(start + 1));
        times.is_some_and(|(start_ns, end_ns)| self.log.is_in_doubt(start_ns..end_ns, start + 1))
    }

    /// Whether the GPU surely went from `start` to the next stamp without a wait.
    fn was_busy_after(&self, start: Stamp) -> bool {
        self.time(start).is_some_and(|start_ns| self.log.came_with_next(start, start_ns))
    }

    fn statistics(&self, erg: &Erg) -> Option<Box<Statistics>> {
        let counts = self.counts.get(erg.counts?.ok()? as usize..).filter(|counts| !counts.is_empty())?;
        let mut all: Statistics =
            erg.counters.kinds().map(|kind| COUNTERS[kind].0).zip(counts.iter().copied()).collect();
        all.set(Statistic::TargetPixels, erg.area);
        Some(Box::new(all))
    }
}

/// Turns ops into events, in order.
struct Walk {
    reading: Reading,
    /// Why the batch has no times.
    untimed: Option<&'static str>,
    /// Whether a pass lasts from its first erg to its last, because it has no stamps of its own.
    has_ranges: bool,
    /// The last one takes the events.
    batches: Vec<Batch>,
    losses: LossTally,
    /// The stamp that begins the current [`Op::Stretch`], if that has a time.
    stretch: Option<Stamp>,
    is_stretch_in_doubt: bool,
    /// The positions of the events that begin ranges which have had no timed erg yet.
    waiting: Vec<usize>,
    last_erg_end_ns: Option<u64>,
}

impl Walk {
    fn batch(&mut self) -> &mut Batch {
        if self.batches.is_empty() {
            self.batches.push(Batch { has_ranges: self.has_ranges, ..Batch::default() });
        }
        let last = self.batches.len() - 1;
        &mut self.batches[last]
    }

    /// A stretch joins the batch before it if the GPU was busy in between, with uploads or barriers.
    fn begin_stretch(&mut self, start: Option<Stamp>) {
        let reading = &self.reading;
        self.is_stretch_in_doubt = start.is_some_and(|start| reading.is_in_doubt(start));
        let start = start.filter(|&start| !self.is_stretch_in_doubt && reading.time(start + 1).is_some());
        let previous_end = std::mem::replace(&mut self.stretch, start).map(|previous| previous + 1);
        let Some(start) = start else { return self.batches.push(Batch::default()) };
        let between = previous_end.unwrap_or(start)..start;
        let busy_since =
            between.rev().take_while(|&stamp| reading.was_busy_after(stamp)).last().unwrap_or(start);
        if previous_end != Some(busy_since) {
            self.batches.push(Batch { start_ns: reading.time(busy_since), ..Batch::default() });
        }
        self.batch().end_ns = self.reading.time(start + 1);
    }

    fn erg(&mut self, erg: &Erg, args: Arc<str>) -> Event {
        let stamps = erg.stamps.and_then(Result::ok);
        let is_in_doubt =
            stamps.map_or(self.is_stretch_in_doubt, |(start, _)| self.reading.is_in_doubt(start));
        let times = stamps
            .filter(|_| !is_in_doubt)
            .and_then(|(start, end)| self.reading.time(start).zip(self.reading.time(end)));
        if let Some((start_ns, end_ns)) = times {
            self.last_erg_end_ns = Some(end_ns);
            for position in std::mem::take(&mut self.waiting) {
                if let Event::Begin { at_ns, .. } = &mut self.batch().events[position] {
                    *at_ns = Some(start_ns);
                }
            }
        }
        let action = erg.action;
        let duration_ns = times.map(|(start, end)| end.saturating_sub(start));
        for (kind, why, covers_ns) in [
            (NoticeKind::Untimed, self.untimed.or(erg.stamps.and_then(Result::err)), None),
            (NoticeKind::WaitedForCpu, is_in_doubt.then_some(""), None),
            (NoticeKind::NoStatistics, erg.counts.and_then(Result::err), None),
            (NoticeKind::UnknownShaders, erg.bound.unknown, duration_ns),
            (NoticeKind::Unsupported, (action.runs == Runs::Unknown).then_some(action.name), duration_ns),
        ] {
            let Some(why) = why else { continue };
            let (ergs, sum_ns) = self.losses.entry((kind, why)).or_insert((0, Some(0)));
            *ergs += 1;
            *sum_ns = sum_ns.zip(covers_ns).map(|(sum, more)| sum + more);
        }
        Event::Erg {
            call: Call { kind: action.kind, name: action.name.into(), program: erg.bound.program, args },
            start_end_ns: times,
            statistics: self.reading.statistics(erg),
        }
    }
}

/// `reading` is the reason, where the batch has no times. With `has_ranges`, a pass lasts from its first erg to its last.
pub fn batches(noted: &mut Noted, reading: Result<Reading, &'static str>, has_ranges: bool) -> Vec<Batch> {
    let mut walk = Walk {
        untimed: reading.as_ref().err().copied(),
        reading: reading.unwrap_or_default(),
        has_ranges,
        batches: Vec::new(),
        losses: LossTally::new(),
        stretch: None,
        is_stretch_in_doubt: false,
        waiting: Vec::new(),
        last_erg_end_ns: None,
    };
    let mut values = noted.values.drain(..);
    for op in noted.ops.drain(..) {
        let event = match op {
            Op::Stretch(start) => {
                walk.begin_stretch(start);
                continue;
            }
            Op::Begin(marker, name) => {
                let position = walk.batch().events.len();
                walk.waiting.extend(has_ranges.then_some(position));
                let at_ns = walk.stretch.and_then(|start| walk.reading.time(start));
                Event::Begin { marker, name: Some(name), at_ns }
            }
            Op::End(marker) => {
                walk.waiting.pop();
                let stretch_end_ns = walk.stretch.and_then(|start| walk.reading.time(start + 1));
                Event::End { marker, at_ns: stretch_end_ns.or(walk.last_erg_end_ns) }
            }
            Op::OverrideTag(mark) => Event::OverrideTag(mark),
            Op::Erg(erg) => walk.erg(&erg, action::to_json(erg.action.keys, values.by_ref())),
        };
        walk.batch().events.push(event);
    }
    if has_ranges {
        walk.batch().start_ns = walk.reading.stamps_ns.first().copied();
        walk.batch().end_ns = walk.reading.stamps_ns.last().copied();
    }
    walk.batch().losses = ErgLoss::list(std::mem::take(&mut walk.losses));
    let mut batches = walk.batches;
    if let Some(snapshots) = noted.snapshots.take() {
        for batch in &mut batches {
            // Reading the snapshots waited for the GPU.
            batch.end_ns = Some(snapshots.read_ns.max(noted.opened_ns));
            batch.losses.retain(|lost| lost.kind != NoticeKind::WaitedForCpu);
            batch.disturb();
        }
        // Their ergs count from the first batch's first.
        batches[0].snapshots = Some(snapshots);
    }
    batches
}
