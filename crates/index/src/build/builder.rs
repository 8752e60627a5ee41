//! The state that all steps of building share, and the checks that several of them make.

use ergscope_api::{MAX_TILE_LEVEL, TILE_BUCKETS};
use ergscope_capture::schema;

use super::error::{BuildResult, RowCheck, require};
use super::lanes::Lanes;
use super::table_reader::TableReader;
use crate::array_file::ArrayFile;
use crate::layout::{Catalog, NO_TIME, Offsets};

/// The widest tile of the timeline covers this much, which is 104 days.
pub const MAX_CAPTURE_NS: u64 = TILE_BUCKETS << MAX_TILE_LEVEL;

pub struct Builder<'a> {
    pub tables: TableReader<'a>,
    pub file: &'a ArrayFile<'a>,
    /// Where the arrays that have been written lie.
    pub offsets: Offsets,
    pub catalog: Catalog,
    /// For each track, whether it is on the GPU whose counters were sampled.
    pub sampled_tracks: Vec<bool>,
    pub lanes: Lanes,
    erg_count: usize,
    /// The sum of all times so far. While it fits, no sum that a query makes can overflow.
    total_ns: u64,
}

impl<'a> Builder<'a> {
    pub fn new(tables: TableReader<'a>, file: &'a ArrayFile<'a>) -> BuildResult<Self> {
        Ok(Self {
            tables,
            file,
            offsets: Offsets::default(),
            catalog: Catalog::default(),
            sampled_tracks: Vec::new(),
            lanes: Lanes::default(),
            erg_count: tables.count::<schema::Erg>()?,
            total_ns: 0,
        })
    }

    #[inline]
    pub fn check_track(&self, track: u32) -> RowCheck {
        require((track as usize) < self.catalog.tracks.len(), "its track does not exist")
    }

    pub fn check_process(&self, process: Option<u32>) -> RowCheck {
        let exists = process.is_none_or(|process| (process as usize) < self.catalog.processes.len());
        require(exists, "its process does not exist")
    }

    #[inline]
    pub fn check_ergs(&self, first: u32, count: u32) -> RowCheck {
        require(first as usize + count as usize <= self.erg_count, "its ergs do not exist")
    }

    /// Checks a time that queries may add to others.
    #[inline]
    pub fn count_time(&mut self, ns: u64) -> RowCheck {
        self.total_ns = self.total_ns.checked_add(ns).ok_or("the times add up to centuries")?;
        require(ns < MAX_CAPTURE_NS, "it lasts longer than 104 days")
    }

    /// Checks an event's times, and extends the capture to its end. Returns whether the event has times.
    #[inline]
    pub fn count_interval(&mut self, start_ns: u64, duration_ns: u64) -> RowCheck<bool> {
        let is_timed = start_ns != NO_TIME;
        require(is_timed == (duration_ns != NO_TIME), "it has only one of a start and a duration")?;
        if is_timed {
            self.count_time(duration_ns)?;
            require(start_ns < MAX_CAPTURE_NS - duration_ns, "it ends after more than 104 days")?;
            self.catalog.end_ns = self.catalog.end_ns.max(start_ns + duration_ns);
        }
        Ok(is_timed)
    }
}
