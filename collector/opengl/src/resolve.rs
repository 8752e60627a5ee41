//! Joins what was noted of a batch with its times.

use ergscope_model::{NoticeKind, Statistic, Statistics};
use ergscope_probe::record::{Batch, Call, Event, Lost, LostTally};

use crate::action::{self, Runs};
use crate::meter::Stamp;
use crate::queries::COUNTERS;
use crate::timeline::{Erg, Noted, Op};

/// In the host's clock.
#[derive(Default)]
pub struct Reading {
    pub stamps_ns: Vec<u64>,
    pub counts: Vec<u64>,
}

fn statistics(erg: &Erg, counts: &[u64]) -> Option<Box<Statistics>> {
    let counts = counts.get(erg.counts?.ok()? as usize..).filter(|counts| !counts.is_empty())?;
    let mut all: Statistics =
        erg.counters.kinds().map(|kind| COUNTERS[kind].0).zip(counts.iter().copied()).collect();
    all.set(Statistic::TargetPixels, erg.area);
    Some(Box::new(all))
}

/// `reading` is the reason, where the batch has no times. With `has_ranges`, a pass lasts from its first erg to its last.
pub fn batch(noted: &mut Noted, reading: Result<Reading, &'static str>, has_ranges: bool) -> Batch {
    let (untimed, Reading { stamps_ns, counts }) =
        (reading.as_ref().err().copied(), reading.unwrap_or_default());
    let time = |stamp: Stamp| stamps_ns.get(stamp as usize).copied();
    let (mut events, mut values) = (Vec::with_capacity(noted.ops.len()), noted.values.drain(..));
    let mut losses = LostTally::new();
    // The passes that have had no timed erg yet, by their events.
    let (mut waiting, mut last_end_ns) = (Vec::new(), None);
    for op in noted.ops.drain(..) {
        let event = match op {
            Op::Begin(marker, name, at) => {
                waiting.extend(has_ranges.then_some(events.len()));
                Event::Begin { marker, name: Some(name), at_ns: at.and_then(time) }
            }
            Op::End(marker, at) => {
                waiting.pop();
                Event::End { marker, at_ns: at.and_then(time).or(last_end_ns) }
            }
            Op::Mark(mark) => Event::Mark(mark),
            Op::Erg(erg) => {
                let times =
                    erg.stamps.and_then(Result::ok).and_then(|(start, end)| time(start).zip(time(end)));
                if let Some((start_ns, end_ns)) = times {
                    last_end_ns = Some(end_ns);
                    for position in waiting.drain(..) {
                        if let Event::Begin { at_ns, .. } = &mut events[position] {
                            *at_ns = Some(start_ns);
                        }
                    }
                }
                let action = erg.action;
                let duration_ns = times.map(|(start, end)| end.saturating_sub(start));
                for (kind, why, covers_ns) in [
                    (NoticeKind::Untimed, untimed.or(erg.stamps.and_then(Result::err)), None),
                    (NoticeKind::NoStatistics, erg.counts.and_then(Result::err), None),
                    (NoticeKind::UnknownShaders, erg.bound.unknown, duration_ns),
                    (
                        NoticeKind::Unsupported,
                        (action.runs == Runs::Unknown).then_some(action.name),
                        duration_ns,
                    ),
                ] {
                    let Some(why) = why else { continue };
                    let (ergs, sum_ns) = losses.entry((kind, why)).or_insert((0, Some(0)));
                    (*ergs, *sum_ns) = (*ergs + 1, sum_ns.zip(covers_ns).map(|(sum, more)| sum + more));
                }
                let args = action::to_json(action.keys, values.by_ref());
                Event::Erg {
                    call: Call {
                        kind: action.kind,
                        name: action.name.into(),
                        program: erg.bound.program,
                        args,
                    },
                    start_end_ns: times,
                    statistics: statistics(&erg, &counts),
                }
            }
        };
        events.push(event);
    }
    let ends =
        if has_ranges { stamps_ns.len().checked_sub(1).map(|last| (0, last as Stamp)) } else { noted.ends };
    let (start_ns, end_ns) = ends.and_then(|(first, last)| time(first).zip(time(last))).unzip();
    let mut batch = Batch {
        snapshots: noted.snapshots.take(),
        start_ns,
        end_ns,
        events,
        losses: Lost::list(losses),
        has_ranges,
        ..Batch::default()
    };
    // The reading waited for the GPU.
    if let Some(taken) = &batch.snapshots {
        batch.end_ns = Some(taken.read_ns.max(noted.opened_ns));
        batch.disturb();
    }
    batch
}
