//! Takes slices, frames and counter readings in any order and on any clock, and writes them in a capture's order.

mod join;
mod readings;
mod rows;

use std::cell::RefCell;
use std::cmp::Reverse;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Seek, Write};
use std::ops::Range;
use std::rc::Rc;

use bytemuck::Zeroable;
use ergscope_capture::Sorter;
use ergscope_model::{ErgKind, ProgramId};

use self::readings::{Reading, Readings};
use self::rows::Rows;
use super::nest::{Item, NO_LINK, NONE, Nest, role};
use super::{DEEPEST_PASS, LONGEST_NS, MOST_TRACKS, Output, short};
use crate::{Error, Result};

const MOST_NAMES_BYTES: usize = 512 << 20;
const NESTED_AT_ONCE: usize = 512;
const MOST_ARGS_BYTES: usize = 64 << 10;
/// About 250 years, so that no sum or difference of two times overflows.
const LATEST_NS: i64 = i64::MAX / 8 * 7;

/// What a slice is on a GPU's track. On a thread, all are spans.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// It never has children, even if other ergs overlap it.
    Erg(ErgKind),
    /// A CPU range that has been laid over the ergs that it launched. Its time is theirs.
    Range,
    /// An erg of this kind if nothing lies within it, or else a pass.
    ByNesting(ErgKind),
    Span,
}

pub struct Slice<'a> {
    pub track: u32,
    pub role: Role,
    pub name: &'a str,
    pub start_ns: i64,
    pub duration_ns: u64,
    /// An erg's, as a JSON object.
    pub args: Option<&'a str>,
    pub program: Option<ProgramId>,
    /// A launch on a thread and its ergs have the same. The ergs then belong to the frame of the launch.
    pub link: Option<u64>,
}

impl<'a> Slice<'a> {
    pub fn new(track: u32, role: Role, name: &'a str, start_ns: i64, duration_ns: u64) -> Self {
        Self { track, role, name, start_ns, duration_ns, args: None, program: None, link: None }
    }
}

/// For which time a counter's reading holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Holds {
    UntilNext,
    SincePrevious,
}

struct Track {
    name: String,
    gpu: Option<u32>,
    is_used: bool,
}

pub struct Timeline {
    tracks: Vec<Track>,
    names: Vec<Rc<str>>,
    by_name: foldhash::HashMap<Rc<str>, u32>,
    names_bytes: usize,
    args: BufWriter<File>,
    args_bytes: u64,
    items: join::ByTrack,
    edges: join::Edges,
    has_flows: bool,
    has_links: bool,
    slices: u64,
    readings: Readings,
    frames: Vec<Range<i64>>,
    bounds_ns: Option<(i64, i64)>,
    out_of_range: u64,
}

impl Timeline {
    pub const STRAY_FLOWS: &str = "flow events that link no launch to GPU work";

    pub fn new() -> Result<Self> {
        Ok(Self {
            tracks: Vec::new(),
            names: Vec::new(),
            by_name: Default::default(),
            names_bytes: 0,
            args: BufWriter::with_capacity(256 << 10, tempfile::tempfile().map_err(Error::Scratch)?),
            args_bytes: 0,
            items: join::by_track(),
            edges: join::edges(),
            has_flows: false,
            has_links: false,
            slices: 0,
            readings: Readings::new(),
            frames: Vec::new(),
            bounds_ns: None,
            out_of_range: 0,
        })
    }

    /// A thread, until [`Timeline::describe`] says otherwise. A track without slices is left out.
    pub fn track(&mut self, out: &Output) -> Result<u32> {
        if self.tracks.len() >= MOST_TRACKS {
            return Err(out.refuse(format!("it has more than {MOST_TRACKS} tracks")));
        }
        self.tracks.push(Track { name: String::new(), gpu: None, is_used: false });
        Ok(self.tracks.len() as u32 - 1)
    }

    /// At any time before [`Timeline::finish`]. With a GPU's number, it is a queue.
    pub fn describe(&mut self, track: u32, name: &str, gpu: Option<u32>) {
        let track = &mut self.tracks[track as usize];
        track.name = short(name).to_owned();
        track.gpu = gpu;
    }

    fn place(&mut self, start_ns: i64, duration_ns: u64) -> Option<Range<i64>> {
        if duration_ns >= LONGEST_NS || !(-(LONGEST_NS as i64)..LATEST_NS).contains(&start_ns) {
            self.out_of_range += 1;
            return None;
        }
        let (first_ns, last_ns) = self.bounds_ns.unwrap_or((start_ns, start_ns));
        let end_ns = start_ns + duration_ns as i64;
        self.bounds_ns = Some((first_ns.min(start_ns), last_ns.max(end_ns)));
        Some(start_ns..end_ns)
    }

    fn name(&mut self, out: &Output, name: &str) -> Result<u32> {
        if let Some(known) = self.by_name.get(name) {
            return Ok(*known);
        }
        self.names_bytes += name.len() + 64;
        if self.names_bytes > MOST_NAMES_BYTES {
            return Err(out.refuse("its different names take more than 512 MiB"));
        }
        let id = self.names.len() as u32;
        let name = Rc::<str>::from(name);
        self.names.push(Rc::clone(&name));
        self.by_name.insert(name, id);
        Ok(id)
    }

    fn item(&mut self, out: &mut Output, slice: Slice) -> Result<Option<Item>> {
        let Some(ns) = self.place(slice.start_ns, slice.duration_ns) else { return Ok(None) };
        let (role, kind) = match slice.role {
            Role::Erg(kind) => (role::ERG, kind as u8),
            Role::ByNesting(kind) => (role::BY_NESTING, kind as u8),
            Role::Range => (role::RANGE, 0),
            Role::Span => (role::SPAN, 0),
        };
        let mut args = slice.args.unwrap_or_default();
        if args.len() > MOST_ARGS_BYTES {
            out.skip("arguments longer than 64 KiB", 1);
            args = "";
        }
        self.args.write_all(args.as_bytes()).map_err(Error::Scratch)?;
        self.args_bytes += args.len() as u64;
        self.slices += 1;
        self.has_links |= slice.link.is_some();
        Ok(Some(Item {
            start_ns: ns.start,
            end_ns: ns.end,
            anchor_ns: ns.start,
            link: slice.link.unwrap_or(NO_LINK),
            order: self.slices,
            args_at: self.args_bytes - args.len() as u64,
            args_bytes: args.len() as u32,
            name: self.name(out, short(slice.name))?,
            track: slice.track,
            program: slice.program.map_or(NONE, |it| it.0),
            role,
            kind,
            ..Item::zeroed()
        }))
    }

    /// Of two slices with the same times, the one that comes first is the parent.
    pub fn slice(&mut self, out: &mut Output, slice: Slice) -> Result<()> {
        let Some(item) = self.item(out, slice)? else { return Ok(()) };
        self.tracks[item.track as usize].is_used = true;
        self.items.push(item)
    }

    /// The begin or end of a slice, without a duration. An end closes the last begin of its `stack` that has its
    /// name. Without one it closes the very last, unless it is async and named. Only async slices of one stack can
    /// be each other's children.
    pub fn edge(
        &mut self,
        out: &mut Output,
        slice: Slice,
        stack: u64,
        begins: bool,
        is_async: bool,
    ) -> Result<()> {
        let is_named = !slice.name.is_empty();
        let Some(item) = self.item(out, slice)? else { return Ok(()) };
        self.edges.push(join::Edge::new(item, stack, begins, is_async && (begins || is_named)))
    }

    /// Gives `link` to the innermost slice at that time, or to the next one. Only a flow's start counts on a thread.
    pub fn flow(
        &mut self,
        track: u32,
        at_ns: i64,
        link: u64,
        is_start: bool,
        is_of_next: bool,
    ) -> Result<()> {
        let role = if is_of_next { role::FLOW_TO_NEXT } else { role::FLOW };
        // At its time, it must sort before the next slice, and after the one that it lies in.
        let end_ns = if is_of_next { i64::MAX } else { i64::MIN };
        self.has_flows = true;
        self.items.push(Item {
            start_ns: at_ns,
            end_ns,
            link,
            track,
            role,
            kind: is_start.into(),
            ..Item::zeroed()
        })
    }

    /// One that starts within an earlier one is left out.
    pub fn frame(&mut self, start_ns: i64, duration_ns: u64) {
        let frame = self.place(start_ns, duration_ns);
        self.frames.extend(frame);
    }

    /// `counter` comes from [`Output::counter`].
    pub fn reading(&mut self, counter: u32, holds: Holds, at_ns: i64, value: f64) -> Result<()> {
        let reading = Reading::new(counter, holds, at_ns, i64::MAX, value);
        self.place(at_ns, 0).map_or(Ok(()), |_| self.readings.push(reading))
    }

    /// A reading that holds for a known time, or until the next if that comes sooner.
    pub fn sample(&mut self, counter: u32, start_ns: i64, duration_ns: u64, value: f64) -> Result<()> {
        let Some(ns) = self.place(start_ns, duration_ns) else { return Ok(()) };
        self.readings.push(Reading::new(counter, Holds::UntilNext, ns.start, ns.end, value))
    }

    pub fn finish(mut self, out: &mut Output) -> Result<()> {
        out.skip("events whose times are out of range", self.out_of_range);
        let (origin_ns, last_ns) = self.bounds_ns.unwrap_or_default();
        if (last_ns - origin_ns) as u64 >= LONGEST_NS {
            let first_us = origin_ns / 1000;
            let last_us = last_ns / 1000;
            let why = format!(
                "its times span more than 100 days, from {first_us} to {last_us} µs; it may mix two clocks"
            );
            return Err(out.refuse(why));
        }
        let all_frames = self.frames.len();
        self.frames.sort_by_key(|frame| (frame.start, Reverse(frame.end)));
        self.frames.dedup_by(|next, kept| next.start + (next.end - next.start) / 2 < kept.end);
        out.skip("frames that overlap an earlier one", (all_frames - self.frames.len()) as u64);
        join::pair(self.edges, out, |item| {
            self.tracks[item.track as usize].is_used = true;
            self.items.push(item)
        })?;
        if self.has_flows {
            self.items = join::bind_flows(self.items, &self.tracks, out)?;
        }
        let add = |track: &Track| if track.is_used { out.track(&track.name, track.gpu) } else { Ok(NONE) };
        let ids = self.tracks.iter().map(add).collect::<Result<_>>()?;
        let args =
            self.args.into_inner().map_err(io::Error::from).and_then(|mut file| file.rewind().map(|()| file));
        // Tracks take turns in a file, so one track's arguments lie in short runs.
        let args = BufReader::with_capacity(2048, args.map_err(Error::Scratch)?);
        let mut rows = Rows::new(out, origin_ns, ids, &self.names, args);

        if self.has_links || self.has_flows {
            self.items = join::anchor(self.items, &self.tracks, &mut rows)?;
        }
        let by_frame = || Sorter::new(|it: &Item| (it.bucket, it.order));
        let nested = RefCell::new(by_frame());
        let mut waiting = 0;
        let mut nest = Nest::new(&self.frames, |item| nested.borrow_mut().push(item));
        self.items.drain(|item| {
            if self.tracks[item.track as usize].gpu.is_none()
                || (item.role, item.link) == (role::SPAN, NO_LINK)
            {
                return rows.span(&item, 0..0);
            }
            // Without frames, nothing later can come before a slice that has ended.
            if nest.close_before(&item)? == 0 && self.frames.is_empty() && waiting >= NESTED_AT_ONCE {
                nested.replace(by_frame()).drain(|item| rows.work(&[], item))?;
                waiting = 0;
            }
            waiting += 1;
            match nest.depth() {
                DEEPEST_PASS.. => {
                    Err(rows.out.refuse(format!("its slices nest more than {DEEPEST_PASS} deep")))
                }
                _ => nest.take(item),
            }
        })?;
        nest.finish()?;
        nested.replace(by_frame()).drain(|item| rows.work(&self.frames, item))?;
        rows.finish(&self.frames)?;
        self.readings.write(origin_ns..last_ns, out)
    }
}
