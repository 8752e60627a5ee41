//! Adds up the ergs that lack something, and the share of GPU time that they cover.

use std::borrow::Cow;
use std::collections::BTreeMap;

use ergscope_model::{Notice, NoticeKind};
use ergscope_protocol::record::{Batch, ErgLoss, Event};

#[derive(Default)]
pub struct Losses {
    /// The time is unknown if it is unknown for any of the ergs.
    by_cause: BTreeMap<(NoticeKind, Cow<'static, str>), (u64, Option<u64>)>,
    all_ns: u64,
}

impl Losses {
    pub fn take(&mut self, batch: &mut Batch) {
        let length = |(start, end): (u64, u64)| end.saturating_sub(start);
        let of_erg =
            |event: &Event| if let Event::Erg { start_end_ns, .. } = event { *start_end_ns } else { None };
        self.all_ns += match batch.has_ranges {
            true => batch.events.iter().filter_map(of_erg).map(length).sum(),
            false => batch.start_ns.zip(batch.end_ns).map_or(0, length),
        };
        for ErgLoss { kind, detail, ergs, covers_ns } in batch.losses.drain(..) {
            let (count, sum_ns) = self.by_cause.entry((kind, detail)).or_insert((0, Some(0)));
            *count += ergs;
            *sum_ns =
                sum_ns.zip(covers_ns.filter(|_| batch.start_ns.is_some())).map(|(sum, more)| sum + more);
        }
    }

    pub fn notices(&self) -> impl Iterator<Item = Notice> {
        self.by_cause.iter().map(|((kind, detail), (count, sum_ns))| {
            let share = sum_ns.filter(|_| self.all_ns > 0).map(|ns| 100.0 * ns as f64 / self.all_ns as f64);
            Notice { percent_gpu_time: share.map(|it| it as f32), ..kind.notice(detail, *count) }
        })
    }
}
