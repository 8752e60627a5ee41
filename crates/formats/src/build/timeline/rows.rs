//! Writes nested slices as frames, passes, ergs and spans.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::ops::Range;
use std::rc::Rc;

use ergscope_capture::Sorter;
use ergscope_model::{ErgKind, PassKind, ProgramId};

use crate::build::nest::{Item, NO_LINK, NONE, role};
use crate::build::{Erg, Output};
use crate::{Error, Result};

pub struct Rows<'a> {
    pub out: &'a mut Output,
    origin_ns: i64,
    /// The capture's id of each track.
    ids: Vec<u32>,
    names: &'a [Rc<str>],
    args: BufReader<File>,
    args_at: u64,
    last_args: Vec<u8>,
    /// Launches, each after its ergs.
    pub spans: Sorter<Item, (u64, bool)>,
    /// The durations of the open passes.
    open: Vec<u64>,
    bucket: u32,
}

impl<'a> Rows<'a> {
    pub fn new(
        out: &'a mut Output,
        origin_ns: i64,
        ids: Vec<u32>,
        names: &'a [Rc<str>],
        args: BufReader<File>,
    ) -> Self {
        let spans = Sorter::new(|it: &Item| (it.link, it.role == role::SPAN));
        Self {
            out,
            origin_ns,
            ids,
            names,
            args,
            args_at: 0,
            last_args: Vec::new(),
            spans,
            open: Vec::new(),
            bucket: 0,
        }
    }

    pub fn span(&mut self, item: &Item, launched: Range<u32>) -> Result<()> {
        let start_ns = (item.start_ns - self.origin_ns) as u64;
        let duration_ns = (item.end_ns - item.start_ns) as u64;
        self.out.span(
            self.ids[item.track as usize],
            &self.names[item.name as usize],
            start_ns,
            duration_ns,
            launched,
        )
    }

    /// Closes passes down to `depth`, and ends the frames before `bucket`.
    fn reach(&mut self, frames: &[Range<i64>], bucket: u32, depth: usize) -> Result<()> {
        while self.open.len() > depth {
            self.out.close_pass(self.open.pop())?;
        }
        for ended in self.bucket..bucket {
            match ended.checked_sub(1).map(|frame| &frames[frame as usize]) {
                None => self.out.begin_frames(),
                Some(it) => {
                    self.out.end_frame((it.start - self.origin_ns) as u64, (it.end - it.start) as u64)?
                }
            }
        }
        self.bucket = bucket;
        Ok(())
    }

    fn read_args(&mut self, item: &Item) -> io::Result<()> {
        self.last_args.resize(item.args_bytes as usize, 0);
        if item.args_bytes > 0 {
            self.args.seek_relative(item.args_at as i64 - self.args_at as i64)?;
            self.args.read_exact(&mut self.last_args)?;
            self.args_at = item.args_at + u64::from(item.args_bytes);
        }
        Ok(())
    }

    pub fn work(&mut self, frames: &[Range<i64>], item: Item) -> Result<()> {
        if item.role == role::SPAN {
            return self.span(&item, 0..0);
        }
        self.reach(frames, item.bucket, item.depth.into())?;
        let track = self.ids[item.track as usize];
        let name = &*self.names[item.name as usize];
        let start_ns = (item.start_ns - self.origin_ns) as u64;
        let duration_ns = (item.end_ns - item.start_ns) as u64;
        if item.role != role::ERG {
            self.open.push(duration_ns);
            let kind = if item.role == role::RANGE { PassKind::Range } else { PassKind::Label };
            return self.out.open_pass(track, kind, name, start_ns);
        }
        self.read_args(&item).map_err(Error::Scratch)?;
        let args = str::from_utf8(&self.last_args).ok().filter(|args| !args.is_empty()).map(Into::into);
        let program = (item.program != NONE).then_some(ProgramId(item.program));
        let erg =
            Erg { args, program, ..Erg::new(ErgKind::ALL[usize::from(item.kind)], name, Some(duration_ns)) };
        let order = self.out.erg(track, start_ns, erg)?.into();
        if item.link == NO_LINK { Ok(()) } else { self.spans.push(Item { order, ..item }) }
    }

    /// A span can point to one unbroken run of ergs, so a launch onto several queues points to those of the first.
    pub fn finish(mut self, frames: &[Range<i64>]) -> Result<()> {
        self.reach(frames, frames.len() as u32 + 1, 0)?;
        let mut link = NO_LINK;
        let mut launched = 0..0;
        std::mem::replace(&mut self.spans, Sorter::new(|_| (0, false))).drain(|item| {
            let id = item.order as u32;
            if std::mem::replace(&mut link, item.link) != item.link {
                launched = if item.role == role::SPAN { 0..0 } else { id..id };
            }
            if item.role == role::SPAN {
                return self.span(&item, launched.clone());
            }
            launched.end += u32::from(launched.end == id);
            Ok(())
        })
    }
}
