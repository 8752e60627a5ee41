//! Writes sorted and nested slices to the capture as frames, passes, ergs and spans.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::ops::Range;

use ergscope_capture::Sorter;
use ergscope_capture::builder::{NewSpan, SpanHandle, TrackHandle};
use ergscope_model::{ErgKind, PassKind, ProgramId, SpanKind};

use super::names::Names;
use super::nest::{Item, NO_LINK, NONE, role};
use super::steps::Step;
use crate::import::build::{Erg, Output};
use crate::{Error, Result};

/// Launches come after the ergs with their link.
type LinkSorter = Sorter<Item, (u64, bool)>;

fn link_sorter() -> LinkSorter {
    Sorter::new(|item| (item.link, item.role == role::SPAN))
}

pub struct RowWriter<'a> {
    pub out: &'a mut Output,
    /// The launches, and the ergs that have a link. They are joined at the end, when all ergs have their ids.
    pub linked: LinkSorter,
    /// The capture's start on the timeline's clock.
    pub origin_ns: i64,
    /// The capture's track for each of the timeline's that has slices.
    tracks: Vec<Option<TrackHandle>>,
    args_file: BufReader<File>,
    /// The position in `args_file` from which it will read next.
    args_position: u64,
    args: Vec<u8>,
    /// The ends of the open passes, outermost first.
    pass_ends_ns: Vec<u64>,
    /// The [`Item::bucket`] that is being written.
    bucket: u32,
}

impl<'a> RowWriter<'a> {
    pub fn new(
        out: &'a mut Output,
        origin_ns: i64,
        tracks: Vec<Option<TrackHandle>>,
        args_file: BufReader<File>,
    ) -> Self {
        Self {
            out,
            linked: link_sorter(),
            origin_ns,
            tracks,
            args_file,
            args_position: 0,
            args: Vec::new(),
            pass_ends_ns: Vec::new(),
            bucket: 0,
        }
    }

    fn track(&self, item: &Item) -> TrackHandle {
        self.tracks[item.track as usize].expect("a track with a slice is in the capture")
    }

    /// Writes a span that launched nothing.
    pub fn write_span(&mut self, names: &Names, item: &Item) -> Result<()> {
        self.write_launch(names, item, 0..0).map(drop)
    }

    fn write_launch(&mut self, names: &Names, item: &Item, launched: Range<u32>) -> Result<SpanHandle> {
        let span = NewSpan {
            caller: self.out.caller_with_id(item.caller),
            kind: SpanKind::Call,
            name: names.get(item.name),
            start_ns: (item.start_ns - self.origin_ns) as u64,
            duration_ns: (item.end_ns - item.start_ns) as u64,
            launched,
        };
        self.out.add_span(self.track(item), span)
    }

    /// Ends passes until `depth` are open, and ends the frames before `bucket`.
    fn advance_to(&mut self, frames: &[Step], bucket: u32, depth: usize) -> Result<()> {
        while self.pass_ends_ns.len() > depth {
            self.out.end_pass(self.pass_ends_ns.pop())?;
        }
        for ended in self.bucket..bucket {
            match ended.checked_sub(1).map(|frame| &frames[frame as usize].shown_ns) {
                None => self.out.begin_frames(),
                Some(frame) => self
                    .out
                    .end_frame((frame.start - self.origin_ns) as u64, (frame.end - frame.start) as u64)?,
            }
        }
        self.bucket = bucket;
        Ok(())
    }

    fn read_args(&mut self, item: &Item) -> io::Result<()> {
        self.args.resize(item.args_bytes as usize, 0);
        if item.args_bytes > 0 {
            self.args_file.seek_relative(item.args_at as i64 - self.args_position as i64)?;
            self.args_file.read_exact(&mut self.args)?;
            self.args_position = item.args_at + u64::from(item.args_bytes);
        }
        Ok(())
    }

    /// Writes a slice of a queue. They must come by frame, with parents before their children.
    pub fn write_nested(&mut self, names: &Names, frames: &[Step], item: Item) -> Result<()> {
        if item.role == role::SPAN {
            return self.write_span(names, &item);
        }
        self.advance_to(frames, item.bucket, item.depth.into())?;

        let track = self.track(&item);
        let name = names.get(item.name);
        let start_ns = (item.start_ns - self.origin_ns) as u64;
        let duration_ns = (item.end_ns - item.start_ns) as u64;
        if item.role != role::ERG {
            self.pass_ends_ns.push(start_ns + duration_ns);
            let kind = if item.role == role::RANGE { PassKind::Range } else { PassKind::Label };
            return self.out.begin_pass(track, kind, name, start_ns);
        }

        self.read_args(&item).map_err(Error::Scratch)?;
        let erg = Erg {
            args: str::from_utf8(&self.args).ok().filter(|args| !args.is_empty()).map(Into::into),
            program: (item.program != NONE).then_some(ProgramId(item.program)),
            caller: self.out.caller_with_id(item.caller),
            ..Erg::new(ErgKind::ALL[usize::from(item.kind)], name, Some(duration_ns))
        };
        let id = self.out.add_erg(track, start_ns, erg)?;
        if item.link == NO_LINK { Ok(()) } else { self.linked.push(Item { order: id.into(), ..item }) }
    }

    /// Ends the last frames, and writes each launch with the runs of ergs that have its link.
    pub fn finish(mut self, names: &Names, frames: &[Step]) -> Result<()> {
        self.advance_to(frames, frames.len() as u32 + 1, 0)?;

        let mut link = NO_LINK;
        let mut first_run = 0..0;
        let mut further_runs = Vec::<Range<u32>>::new();
        std::mem::replace(&mut self.linked, link_sorter()).drain(|item| {
            if std::mem::replace(&mut link, item.link) != item.link {
                first_run = 0..0;
                further_runs.clear();
            }

            if item.role == role::SPAN {
                let span = self.write_launch(names, &item, first_run.clone())?;
                // Only the first of several launches with one link gets these, so their number cannot multiply.
                for run in further_runs.drain(..) {
                    self.out.link_span(span, run);
                }
                return Ok(());
            }

            let erg = item.order as u32;
            let last_run = further_runs.last_mut().unwrap_or(&mut first_run);
            if last_run.start == last_run.end {
                *last_run = erg..erg + 1;
            } else if last_run.end == erg {
                last_run.end += 1;
            } else {
                further_runs.push(erg..erg + 1);
            }
            Ok(())
        })
    }
}
