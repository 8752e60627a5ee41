//! Reads the calls and the barriers, which come in any order, and the links from them to ergs.

use std::cmp::Reverse;
use std::ops::Range;

use ergscope_api::LaneKind;
use ergscope_capture::{Batch, Sorter, Texts, schema};
use ergscope_model::{SpanKind, TrackKind};

use super::builder::Builder;
use super::error::{BuildError, BuildResult, RowCheck, require};
use super::lanes::LaneKey;
use super::names::NameTable;
use crate::layout::{SpanLinkRecord, SpanRecord, optional_id};

const COLUMNS: [&str; 8] =
    ["track", "name", "start_ns", "duration_ns", "first_erg", "erg_count", "kind", "caller"];

struct Columns {
    track: Vec<u32>,
    name: Texts,
    kind: Texts,
    start_ns: Vec<u64>,
    duration_ns: Vec<u64>,
    first_erg: Vec<u32>,
    erg_count: Vec<u32>,
    caller: Vec<u32>,
}

impl Columns {
    fn of(batch: &Batch) -> Result<Self, String> {
        Ok(Self {
            name: batch.texts("name", false)?,
            kind: batch.texts("kind", true)?,
            start_ns: batch.u64s("start_ns", false)?,
            duration_ns: batch.u64s("duration_ns", false)?,
            track: batch.u32s("track", false)?,
            first_erg: batch.u32s("first_erg", true)?,
            erg_count: batch.u32s("erg_count", true)?,
            caller: batch.u32s("caller", true)?,
        })
    }
}

/// The times of the calls that compiled shaders. Each list is sorted.
#[derive(Default)]
pub struct Compiles {
    starts_ns: Vec<u64>,
    ends_ns: Vec<u64>,
}

impl Compiles {
    /// How many calls overlap a time: those that began before its end, less those that had ended by its start.
    pub fn during(&self, ns: Range<u64>) -> u64 {
        let begun = self.starts_ns.partition_point(|&start_ns| start_ns < ns.end);
        let ended = self.ends_ns.partition_point(|&end_ns| end_ns <= ns.start);
        begun.saturating_sub(ended) as u64
    }
}

impl Builder<'_> {
    /// The last column is read only where the capture has callers.
    pub fn span_columns(&self) -> &'static [&'static str] {
        &COLUMNS[..COLUMNS.len() - usize::from(self.catalog.callers.is_empty())]
    }

    fn check_span(
        &mut self,
        id: u32,
        columns: &mut Columns,
        row: usize,
        names: &mut NameTable,
    ) -> RowCheck<SpanRecord> {
        let track = columns.track[row];
        let start_ns = columns.start_ns[row];
        let duration_ns = columns.duration_ns[row];
        let launched = optional_id(columns.first_erg[row]).zip(optional_id(columns.erg_count[row]));
        let (first_erg, erg_count) = launched.unwrap_or_default();
        self.check_ergs(first_erg, erg_count)?;
        self.check_track(track)?;
        self.check_caller(columns.caller[row])?;
        self.count_interval(start_ns, duration_ns)?;

        let kind = columns.kind.look_up(row, |word| word.parse().unwrap_or(SpanKind::Call) as u32);
        Ok(SpanRecord {
            id,
            start_ns,
            duration_ns,
            name: columns.name.look_up(row, |name| names.number(name)),
            track,
            first_erg,
            erg_count,
            caller_and_kind: SpanRecord::pack(columns.caller[row], kind),
        })
    }

    /// A span is shown among the GPU's lanes if it is a barrier, or lies on a general track of the GPU.
    fn lane_of_span(&self, span: &SpanRecord) -> LaneKey {
        let track = &self.catalog.tracks[span.track as usize];
        let is_barrier = span.kind() == SpanKind::Barrier;
        LaneKey {
            on_gpu: is_barrier || (track.source.is_some() && track.kind == TrackKind::Queue),
            track: Some(span.track),
            kind: if is_barrier { LaneKind::Barriers } else { LaneKind::Spans },
            depth: 0,
        }
    }

    pub fn read_spans(&mut self) -> BuildResult<Compiles> {
        // Of spans that start together, the outer one comes first, and so gets the upper lane.
        let mut sorter = Sorter::new(|span: &SpanRecord| (span.start_ns, Reverse(span.duration_ns)));
        let mut names = NameTable::default();
        let tables = self.tables;
        tables.columns::<schema::Span, _>(self.span_columns(), Columns::of, |id, columns, row| {
            sorter.push(self.check_span(id, columns, row, &mut names)?)
        })?;
        self.catalog.span_names = names.all;

        let mut stored = self.file.array(0);
        let mut compiles = Compiles::default();
        sorter.drain(|span| {
            let lane = self.lane_of_span(&span);
            self.lanes.place(lane, stored.len() as u32, span.start_ns, span.duration_ns)?;
            if span.erg_count > 0 && span.kind() == SpanKind::Call {
                self.catalog.tracks[span.track as usize].launches = true;
            }
            if span.kind() == SpanKind::Compile {
                compiles.starts_ns.push(span.start_ns);
                compiles.ends_ns.push(span.start_ns + span.duration_ns.max(1));
            }
            stored.push(span).map_err(BuildError::Io)
        })?;
        compiles.ends_ns.sort_unstable();
        self.offsets.spans = stored.finish()?;
        Ok(compiles)
    }

    pub fn read_span_links(&mut self) -> BuildResult {
        let span_count = self.tables.count::<schema::Span>()?;
        let mut sorter = Sorter::new(|link: &SpanLinkRecord| link.span);
        self.tables.rows(|_, schema::SpanLink { span, first_erg, erg_count }| {
            require((span as usize) < span_count, "its span does not exist")?;
            self.check_ergs(first_erg, erg_count)?;
            sorter.push(SpanLinkRecord { span, first_erg, erg_count })
        })?;

        let mut stored = self.file.array(0);
        sorter.drain(|link| stored.push(link).map_err(BuildError::Io))?;
        self.offsets.span_links = stored.finish()?;
        Ok(())
    }
}
