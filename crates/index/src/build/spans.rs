//! Reads calls and barriers, which come in any order.

use std::cmp::Reverse;
use std::ops::Range;

use ergscope_api::LaneKind;
use ergscope_capture::{Batch, Sorter, schema};
use ergscope_model::SpanKind;

use super::lanes::Row;
use super::{Builder, Fault, Names, Step};
use crate::layout::*;

pub const COLUMNS: [&str; 7] = ["track", "name", "start_ns", "duration_ns", "first_erg", "erg_count", "kind"];

/// The calls that compiled shaders. Both lists are sorted.
#[derive(Default)]
pub struct Compiles {
    starts_ns: Vec<u64>,
    ends_ns: Vec<u64>,
}

impl Compiles {
    /// Those that began before the end, less those that had ended by the start.
    pub fn during(&self, ns: Range<u64>) -> u64 {
        let begun = self.starts_ns.partition_point(|&it| it < ns.end);
        begun.saturating_sub(self.ends_ns.partition_point(|&it| it <= ns.start)) as u64
    }
}

impl Builder<'_> {
    pub(super) fn read_spans(&mut self) -> Step<Compiles> {
        let mut sorter = Sorter::new(|span: &SpanRecord| (span.start_ns, Reverse(span.duration_ns)));
        let tables = self.tables;
        let mut names = Names::default();
        let columns = |it: &Batch| {
            let texts = (it.texts("name", false)?, it.texts("kind", true)?);
            let times = (it.u64s("start_ns", false)?, it.u64s("duration_ns", false)?);
            Ok((
                it.u32s("track", false)?,
                texts,
                times,
                (it.u32s("first_erg", true)?, it.u32s("erg_count", true)?),
            ))
        };
        tables.columns::<schema::Span, _>(
            &COLUMNS,
            columns,
            |_, (tracks, texts, times, launched), row| {
                let track = tracks[row];
                let start_ns = times.0[row];
                let duration_ns = times.1[row];
                let (first_erg, erg_count) =
                    optional_id(launched.0[row]).zip(optional_id(launched.1[row])).unwrap_or_default();
                self.check_ergs(first_erg, erg_count)?;
                self.check_track(track)?;
                self.interval(start_ns, duration_ns)?;
                let name = texts.0.look_up(row, |name| names.number(name));
                let kind = texts.1.look_up(row, |word| word.parse().unwrap_or(SpanKind::Call) as u32);
                let [is_barrier, compiles] =
                    [SpanKind::Barrier, SpanKind::Compile].map(|it| (kind == it as u32).into());
                sorter.push(SpanRecord {
                    start_ns,
                    duration_ns,
                    name,
                    track,
                    first_erg,
                    erg_count,
                    is_barrier,
                    compiles,
                })
            },
        )?;
        let mut stored = self.space.array(0);
        let mut compiles = Compiles::default();
        sorter.drain(|span| {
            let on_gpu = span.is_barrier != 0;
            let kind = if on_gpu { LaneKind::Barriers } else { LaneKind::Spans };
            let row = Row { on_gpu, track: Some(span.track), kind, depth: 0 };
            self.lanes.place(row, stored.len() as u32, span.start_ns, span.duration_ns)?;
            if span.compiles != 0 {
                compiles.starts_ns.push(span.start_ns);
                compiles.ends_ns.push(span.start_ns + span.duration_ns.max(1));
            }
            stored.push(span).map_err(Fault::Io)
        })?;
        compiles.ends_ns.sort_unstable();
        self.offsets.spans = stored.finish()?;
        self.catalog.span_names = names.all;
        Ok(compiles)
    }
}
