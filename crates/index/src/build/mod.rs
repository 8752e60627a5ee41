//! Reads a capture's tables into the arrays of the index, and checks that they agree with each other.
//!
//! Whatever passes here can be indexed and summed without further checks. Memory follows the number of different
//! things, such as shaders and paths. Rows pass through it on their way to the file.

mod colours;
mod digest;
mod ergs;
mod frames;
mod hardware;
mod lanes;
mod passes;
mod programs;
mod spans;
mod split;
mod streams;
mod survey;

use std::collections::HashMap;
use std::io;
use std::ops::Range;

use ergscope_api::{MAX_TILE_LEVEL, TILE_BUCKETS};
use ergscope_capture::{Batch, Capture, Scratch, Table, schema};
use ergscope_model::{NoticeKind, PassKind};

use self::lanes::Lanes;
use super::Progress;
use super::layout::*;
use super::space::Space;
use crate::Error;

const LONGEST_CAPTURE_NS: u64 = TILE_BUCKETS << MAX_TILE_LEVEL;

pub enum Fault {
    /// Why a row is refused. Whoever reads the table adds which row it is.
    Row(&'static str),
    /// Of the index's file. Another place may do.
    Io(io::Error),
    Capture(Error),
}

impl From<&'static str> for Fault {
    fn from(problem: &'static str) -> Self {
        Self::Row(problem)
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl From<Scratch> for Fault {
    fn from(error: Scratch) -> Self {
        Self::Io(error.0)
    }
}

impl From<ergscope_capture::Error> for Fault {
    fn from(error: ergscope_capture::Error) -> Self {
        Self::Capture(error.into())
    }
}

impl Fault {
    fn at<T: Table>(self, capture: &Capture, row: u32) -> Self {
        let Self::Row(problem) = self else { return self };
        ergscope_capture::Error::damaged(capture.path(), format!("table {}, row {row}: {problem}", T::NAME))
            .into()
    }
}

type Check<T = ()> = std::result::Result<T, &'static str>;
type Step<T = ()> = std::result::Result<T, Fault>;

fn require(holds: bool, problem: &'static str) -> Check {
    if holds { Ok(()) } else { Err(problem) }
}

fn check_id(position: u32, id: u32) -> Check {
    require(id == position, "its id is not its position")
}

/// Numbers names by their first appearance.
#[derive(Default)]
struct Names {
    numbers: HashMap<String, u32>,
    all: Vec<String>,
}

impl Names {
    fn number(&mut self, name: &str) -> u32 {
        self.numbers.get(name).copied().unwrap_or_else(|| {
            self.all.push(name.to_owned());
            self.numbers.insert(name.to_owned(), self.all.len() as u32 - 1);
            self.all.len() as u32 - 1
        })
    }
}

/// Where the rows come from.
#[derive(Clone, Copy)]
struct Tables<'a> {
    capture: &'a Capture,
    progress: &'a Progress,
}

impl Tables<'_> {
    fn count<T: Table>(self) -> Step<usize> {
        let rows = self.capture.rows::<T>();
        let too_many = || Fault::Row("there are too many rows").at::<T>(self.capture, NO_ID);
        if rows < NO_ID.into() { Ok(rows as usize) } else { Err(too_many()) }
    }

    fn rows<T: Table>(self, mut add: impl FnMut(u32, T) -> Step) -> Step {
        let mut positions = 0..self.count::<T>()? as u32;
        self.capture.scan(0..u64::MAX, &[], |row: T| {
            let position = positions.next().unwrap_or(NO_ID);
            add(position, row).map_err(|fault| fault.at::<T>(self.capture, position))
        })
    }

    /// For the long tables. `prepare` runs on another thread. `add` gets the positions of a batch's rows in the table.
    fn batches<T: Table, C: Send>(
        self,
        wanted: &[&str],
        prepare: impl Fn(&Batch) -> Result<C, String> + Send,
        mut add: impl FnMut(Range<u32>, C) -> Step,
    ) -> Step {
        let mut first = 0;
        let count = self.count::<T>()?;
        self.capture.scan_columns::<T, _, _>(
            wanted,
            move |batch| Ok((batch.rows(), prepare(batch)?)),
            |(rows, columns)| {
                let end = count.min(first + rows);
                add(first as u32..end as u32, columns)
                    .map_err(|fault| fault.at::<T>(self.capture, first as u32))?;
                first = end;
                self.progress.advance(rows * wanted.len());
                Ok(())
            },
        )
    }

    /// `add` gets a row's position in the table, and its batch with its position in that.
    fn columns<T: Table, C: Send>(
        self,
        wanted: &[&str],
        prepare: impl Fn(&Batch) -> Result<C, String> + Send,
        mut add: impl FnMut(u32, &mut C, usize) -> Step,
    ) -> Step {
        self.batches::<T, C>(wanted, prepare, |positions, mut columns| {
            positions.enumerate().try_for_each(|(row, position)| {
                add(position, &mut columns, row).map_err(|fault| fault.at::<T>(self.capture, position))
            })
        })
    }
}

struct Builder<'a> {
    tables: Tables<'a>,
    space: &'a Space<'a>,
    offsets: Offsets,
    catalog: Catalog,
    track_devices: Vec<Option<u32>>,
    /// For each track, whether it is on the GPU that the counters are of.
    sampled_tracks: Vec<bool>,
    lanes: Lanes,
    /// Bounds every sum that a query can make.
    all_times_ns: u64,
}

pub fn build(capture: &Capture, space: &Space, progress: &Progress) -> Step<(Offsets, Catalog)> {
    let tables = Tables { capture, progress };
    let (offsets, catalog, track_devices, sampled_tracks, lanes) = Default::default();
    let mut builder =
        Builder { tables, space, offsets, catalog, track_devices, sampled_tracks, lanes, all_times_ns: 0 };
    builder.read_small_tables()?;
    progress.start(builder.work()?);
    builder.read_samples()?;
    builder.survey()?;
    let weights = programs::analyse(capture, &mut builder.catalog).map_err(Fault::Capture)?;
    let mut passes = builder.read_passes()?;
    builder.read_ergs(bytemuck::cast_slice_mut(&mut passes), &weights)?;
    drop(passes);
    builder.read_stalls()?;
    let compiles = builder.read_spans()?;
    builder.read_frames(&compiles)?;
    builder.digest()
}

impl Builder<'_> {
    fn read_small_tables(&mut self) -> Step {
        let root =
            PathEntry { parent: None, name: String::new(), kind: PassKind::Label, depth: 0, colour: None };
        self.catalog.paths.push(root);
        let tables = self.tables;
        tables.rows(|position, row: schema::Track| {
            self.catalog.tracks.push(row.name);
            self.track_devices.push(row.device);
            self.sampled_tracks.push(false);
            Ok(check_id(position, row.id)?)
        })?;
        tables.rows(|position, row| Ok(self.shader(position, row)?))?;
        tables.rows(|position, row| Ok(self.program(position, row)?))?;
        tables.rows(|position, row| Ok(self.program_shader(position, row)?))?;
        tables.rows(|position, row| Ok(self.counter(position, row)?))?;
        tables.rows(|_, row: schema::Notice| {
            self.catalog.notices.push(row.into());
            Ok(())
        })?;
        if !tables.capture.manifest().complete {
            self.catalog.notices.push(NoticeKind::Recovered.notice("", 1));
        }
        tables.rows(|_, row: schema::Source| {
            self.catalog.sources.push(row.name);
            Ok(())
        })
    }

    /// Progress counts the values that are read.
    fn work(&self) -> Step<usize> {
        let tables = self.tables;
        let surveyed = self.surveyed_columns();
        Ok(tables.count::<schema::Erg>()? * (surveyed.0.len() + ergs::columns().len() + digest::WORK_PER_ERG)
            + tables.count::<schema::Pass>()? * (surveyed.1.len() + passes::COLUMNS.len())
            + tables.count::<schema::Span>()? * spans::COLUMNS.len()
            + tables.count::<schema::CounterSample>()? * hardware::SAMPLE_COLUMNS.len())
    }

    #[inline]
    fn check_track(&self, track: u32) -> Check {
        require((track as usize) < self.catalog.tracks.len(), "its track does not exist")
    }

    fn check_ergs(&self, first: u32, count: u32) -> Step {
        let end = first as usize + count as usize;
        Ok(require(end <= self.offsets.stored_ergs.len() / size_of::<StoredErg>(), "its ergs do not exist")?)
    }

    #[inline]
    fn count_time(&mut self, ns: u64) -> Check {
        self.all_times_ns = self.all_times_ns.checked_add(ns).ok_or("the times add up to centuries")?;
        require(ns < LONGEST_CAPTURE_NS, "it lasts longer than 104 days")
    }

    /// Returns whether it has times.
    #[inline]
    fn interval(&mut self, start_ns: u64, duration_ns: u64) -> Check<bool> {
        let is_timed = start_ns != NO_TIME;
        require(is_timed == (duration_ns != NO_TIME), "it has only one of a start and a duration")?;
        if is_timed {
            self.count_time(duration_ns)?;
            require(start_ns < LONGEST_CAPTURE_NS - duration_ns, "it ends after more than 104 days")?;
            self.catalog.end_ns = self.catalog.end_ns.max(start_ns + duration_ns);
        }
        Ok(is_timed)
    }
}
