//! Lays NVTX ranges over the ergs that were launched in them, and finds the frames.
//!
//! The rows are sorted and joined in a temporary database, so that memory does not grow with them.

use std::collections::HashMap;
use std::ops::Range;

use ergscope_capture::builder::MAX_PASS_DEPTH;
use ergscope_capture::nvtx;
use rusqlite::{Connection, Row};

use super::ids::{process_info, process_of};
use crate::Result;
use crate::import::build::scratch::{self, failed};
use crate::import::build::{Output, Role, Slice, Timeline};

pub struct Ranges {
    scratch: Connection,
    /// Whether there are no ranges, so that calls and ergs need not be stored.
    is_empty: bool,
}

/// The pass of a range over one run of its ergs.
struct Piece {
    track: u32,
    range_id: i64,
    ns: Range<i64>,
}

impl Ranges {
    pub fn new() -> Result<Self> {
        let tables = "
            CREATE TABLE ranges (thread, start, end, name);
            CREATE TABLE frames (process, start, end, name);
            CREATE TABLE calls (thread, start, link);
            CREATE TABLE ergs (track, start, end, link);
            CREATE TABLE launches (link INTEGER PRIMARY KEY, ranges);";
        Ok(Self { scratch: scratch::create(tables)?, is_empty: true })
    }

    fn each<T>(&self, sql: &str, mut visit: impl FnMut(T) -> Result<()>) -> Result<()>
    where
        T: for<'a> TryFrom<&'a Row<'a>, Error = rusqlite::Error>,
    {
        let mut query = self.scratch.prepare(sql).map_err(failed)?;
        query
            .query_map([], |row| T::try_from(row))
            .map_err(failed)?
            .try_for_each(|row| visit(row.map_err(failed)?))
    }

    /// All ranges come before any call or erg.
    pub fn range(&mut self, thread: i64, ns: &Range<i64>, name: &str) -> Result<()> {
        self.is_empty = false;
        let frame = nvtx::usual_frame_name(name);
        if let Some(frame) = frame {
            scratch::execute(
                &self.scratch,
                "INSERT INTO frames VALUES (?, ?, ?, ?)",
                (process_of(thread), ns.start, ns.end, frame),
            )?;
        }
        scratch::execute(
            &self.scratch,
            "INSERT INTO ranges VALUES (?, ?, ?, ?)",
            (thread, ns.start, ns.end, frame.unwrap_or(name)),
        )
    }

    pub fn present(&self, thread: i64, end_ns: i64) -> Result<()> {
        scratch::execute(
            &self.scratch,
            "INSERT INTO frames VALUES (?1, ?2, ?2, NULL)",
            (process_of(thread), end_ns),
        )
    }

    pub fn call(&self, thread: i64, start_ns: i64, link: u64) -> Result<()> {
        if self.is_empty {
            Ok(())
        } else {
            scratch::execute(&self.scratch, "INSERT INTO calls VALUES (?, ?, ?)", (thread, start_ns, link))
        }
    }

    pub fn erg(&self, track: u32, ns: &Range<i64>, link: Option<u64>) -> Result<()> {
        if self.is_empty {
            Ok(())
        } else {
            scratch::execute(
                &self.scratch,
                "INSERT INTO ergs VALUES (?, ?, ?, ?)",
                (track, ns.start, ns.end, link),
            )
        }
    }

    /// Adds the frames and the passes to the timeline. A launch on a thread that is a key of `hosts` also lies in the
    /// ranges of the thread that is its value.
    pub fn finish(self, hosts: &HashMap<i64, i64>, timeline: &mut Timeline, out: &mut Output) -> Result<()> {
        self.frames(timeline)?;
        self.find_launches(hosts, out)?;
        self.add_passes(timeline, out)
    }

    /// A frame ends with each range of the first such name in the first such process, or else with each present.
    fn frames(&self, timeline: &mut Timeline) -> Result<()> {
        let mut first = None;
        let mut last_ns = None::<i64>;
        let sql = "SELECT * FROM frames ORDER BY name IS NULL, start, end DESC";
        self.each(sql, |(process, start_ns, end_ns, name): (i64, i64, i64, Option<String>)| {
            let source = (process, name);
            if *first.get_or_insert_with(|| source.clone()) == source
                && last_ns.is_none_or(|last_ns| last_ns <= start_ns)
            {
                timeline.frame_process = Some(process_info(process));
                let start_ns = last_ns.replace(end_ns).unwrap_or(start_ns);
                if start_ns < end_ns {
                    timeline.frame(start_ns, end_ns.abs_diff(start_ns));
                }
            }
            Ok(())
        })
    }

    /// Stores the ids of the ranges around each launch.
    fn find_launches(&self, hosts: &HashMap<i64, i64>, out: &mut Output) -> Result<()> {
        let mut open = HashMap::<i64, Vec<(i64, i64)>>::new();
        let sql = "SELECT start, 0, end, rowid, thread FROM ranges
            UNION ALL SELECT start, 1, 0, link, thread FROM calls ORDER BY 1, 2, 3 DESC, 4";
        self.each(sql, |(now_ns, is_call, end_ns, id, thread): (i64, bool, i64, i64, i64)| {
            if !is_call {
                let ranges = open.entry(thread).or_default();
                ranges.retain(|(_, end_ns)| *end_ns > now_ns);
                if ranges.len() < MAX_PASS_DEPTH {
                    ranges.push((id, end_ns));
                } else {
                    out.skip_too_deep_passes(1);
                }
                return Ok(());
            }
            let around = hosts
                .get(&thread)
                .into_iter()
                .chain([&thread])
                .filter_map(|thread| open.get(thread))
                .flatten();
            let ids: Vec<_> =
                around.filter(|(_, end_ns)| *end_ns > now_ns).flat_map(|(id, _)| id.to_le_bytes()).collect();
            scratch::execute(&self.scratch, "INSERT OR IGNORE INTO launches VALUES (?, ?)", (id, ids))
        })
    }

    /// A pass holds neighbouring ergs of one stream, so a range has a piece for each run of its ergs.
    fn add_passes(&self, timeline: &mut Timeline, out: &mut Output) -> Result<()> {
        let mut name_of = self.scratch.prepare("SELECT name FROM ranges WHERE rowid = ?").map_err(failed)?;
        let mut close = |pieces: Vec<Piece>| {
            pieces.into_iter().try_for_each(|Piece { track, range_id: id, ns }| {
                let name: String = name_of.query_row([id], |row| row.get(0)).map_err(failed)?;
                // A range of no length could not hold its erg.
                timeline.slice(
                    out,
                    Slice::new(track, Role::Range, &name, ns.start, ns.end.abs_diff(ns.start).max(1)),
                )
            })
        };
        let mut open = Vec::<Piece>::new();
        let sql = "SELECT track, start, end, ranges FROM ergs LEFT JOIN launches USING (link) ORDER BY 1, 2, 3 DESC";
        self.each(sql, |(track, start_ns, end_ns, ids): (u32, i64, i64, Option<Vec<u8>>)| {
            let ids = ids.unwrap_or_default();
            let ids = ids.chunks_exact(8).map(|bytes| i64::from_le(bytemuck::pod_read_unaligned(bytes)));
            let kept = open
                .iter()
                .zip(ids.clone())
                .take_while(|(piece, id)| piece.track == track && piece.range_id == *id)
                .count();
            close(open.split_off(kept))?;
            for piece in &mut open {
                piece.ns.end = piece.ns.end.max(end_ns);
            }
            open.extend(ids.skip(kept).map(|range_id| Piece { track, range_id, ns: start_ns..end_ns }));
            Ok(())
        })?;
        close(open)
    }
}
