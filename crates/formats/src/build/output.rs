//! Writes rows as they come, and keeps the rules that hold between the tables.

mod counters;
mod notices;
mod part;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;

use ergscope_capture::{QueueEnd, Writer, schema};
use ergscope_model::{
    About, DeviceInfo, ErgKind, FrameSource, Notice, NoticeKind, PassKind, ProgramId, SpanKind, Statistics,
    Timing, TrackKind,
};

use self::part::{Part, reuse};
use super::shaders::Shaders;
use super::{DEEPEST_PASS, LONGEST_NS, MOST_TRACKS, short};
use crate::input::file_name;
use crate::{Error, Result};

const MOST_SHADERS: usize = 1_000_000;

/// An erg as a format knows it.
pub struct Erg<'a> {
    pub kind: ErgKind,
    pub name: &'a str,
    pub duration_ns: Option<u64>,
    pub program: Option<ProgramId>,
    /// A JSON object.
    pub args: Option<Cow<'a, str>>,
    pub statistics: Statistics,
}

impl<'a> Erg<'a> {
    pub fn new(kind: ErgKind, name: &'a str, duration_ns: Option<u64>) -> Self {
        Self { kind, name, duration_ns, program: None, args: None, statistics: Statistics::default() }
    }
}

/// Times count from the capture's start.
pub struct Output {
    pub shaders: Shaders,
    /// Whether a frame without work truly had none, as in our own export.
    pub is_exact: bool,
    /// `None` in a dry run.
    writer: Option<Writer>,
    about: About,
    source: String,
    tracks: Vec<schema::Track>,
    queue_ends: Vec<QueueEnd>,
    counters: Vec<schema::Counter>,
    sampled_until_ns: Vec<u64>,
    notices: BTreeMap<(NoticeKind, String), u64>,
    repeated: Vec<Notice>,
    frames: Part<schema::Frame>,
    ergs: Part<schema::Erg>,
    passes: Part<schema::Pass>,
    spans: Part<schema::Span>,
    samples: Part<schema::CounterSample>,
    stalls: Part<schema::Stall>,
    /// Into `passes`, which is written only while this is empty.
    open: Vec<usize>,
    next_frame: u32,
    next_erg: u32,
    next_pass: u32,
    /// The first erg and pass of the next frame.
    frame_starts: (u32, u32),
    has_rows: bool,
}

impl Output {
    pub(crate) fn create(path: Option<&Path>, format: &str, source: &str) -> Result<Self> {
        let about = About {
            imported_from: Some(format.to_owned()),
            frames_from: FrameSource::File,
            ..About::default()
        };
        Ok(Self {
            shaders: Shaders::default(),
            is_exact: false,
            writer: path.map(|path| Writer::create(path, about.clone())).transpose()?,
            about,
            source: source.to_owned(),
            tracks: Vec::new(),
            queue_ends: Vec::new(),
            counters: Vec::new(),
            sampled_until_ns: Vec::new(),
            notices: BTreeMap::new(),
            repeated: Vec::new(),
            frames: Part::new(),
            ergs: Part::new(),
            passes: Part::new(),
            spans: Part::new(),
            samples: Part::new(),
            stalls: Part::new(),
            open: Vec::new(),
            next_frame: 0,
            next_erg: 0,
            next_pass: 0,
            frame_starts: (0, 0),
            has_rows: false,
        })
    }

    /// No host name, login, command line or folder may go in here.
    pub fn about(&mut self) -> &mut About {
        &mut self.about
    }

    /// Keeps the file name alone.
    pub fn set_program(&mut self, path: &str) {
        self.about().program = short(file_name(path)).to_owned();
    }

    /// `timing` is `Erg` where ergs have times, else `Pass`.
    pub fn add_device(&mut self, name: &str, driver: &str, api: &str, timing: Timing) {
        let [name, driver, api] = [name, driver, api].map(|text| short(text).to_owned());
        let device = DeviceInfo { name, driver, api, software: false, timing };
        let known = &mut self.about().devices;
        if !known.contains(&device) && known.len() < 64 {
            known.push(device);
        }
    }

    pub fn refuse(&self, cause: impl ToString) -> Error {
        Error::new(&self.source, cause)
    }

    /// A queue of the GPU with that number, or else a thread.
    pub fn track(&mut self, name: &str, gpu: Option<u32>) -> Result<u32> {
        if self.tracks.len() >= MOST_TRACKS {
            return Err(self.refuse(format!("it has more than {MOST_TRACKS} tracks")));
        }
        let id = self.tracks.len() as u32;
        let kind = gpu.map_or(TrackKind::Thread, |_| TrackKind::Queue);
        self.tracks.push(schema::Track::new(id, kind, short(name).to_owned(), gpu));
        self.queue_ends.push(QueueEnd::default());
        Ok(id)
    }

    fn check(&mut self, start_ns: u64, duration_ns: u64) -> Result<()> {
        self.has_rows = true;
        match start_ns.saturating_add(duration_ns) {
            LONGEST_NS.. => Err(self.refuse("its times span more than 100 days")),
            _ if self.next_erg.max(self.next_pass) > u32::MAX - 2 => {
                Err(self.refuse("it has too many events"))
            }
            _ if self.shaders.count() > MOST_SHADERS => {
                Err(self.refuse("it has more than a million shaders and programs"))
            }
            _ => Ok(()),
        }
    }

    /// What follows lies in it, on the same track, until [`Output::close_pass`].
    pub fn open_pass(&mut self, track: u32, kind: PassKind, name: &str, start_ns: u64) -> Result<()> {
        self.check(start_ns, 0)?;
        if self.open.len() >= DEEPEST_PASS {
            return Err(self.refuse(format!("its passes nest more than {DEEPEST_PASS} deep")));
        }
        let name = reuse(self.passes.old().map(|old| &mut old.name), short(name));
        let id = self.next_pass;
        let parent = self.innermost();
        let start_ns = Some(start_ns);
        let first_erg = self.next_erg;
        self.open.push(self.passes.rows().len());
        self.passes.push(schema::Pass {
            id,
            track,
            kind,
            name,
            parent,
            start_ns,
            duration_ns: None,
            first_erg,
            erg_count: 0,
        });
        self.next_pass += 1;
        Ok(())
    }

    fn innermost(&mut self) -> Option<u32> {
        self.open.last().map(|&row| self.passes.rows()[row].id)
    }

    pub fn close_pass(&mut self, duration_ns: Option<u64>) -> Result<()> {
        let Some(row) = self.open.pop() else { return Ok(()) };
        let pass = &mut self.passes.rows()[row];
        pass.start_ns = duration_ns.and(pass.start_ns);
        pass.duration_ns = duration_ns;
        pass.erg_count = self.next_erg - pass.first_erg;
        let start_ns = pass.start_ns.unwrap_or(0);
        self.check(start_ns, duration_ns.unwrap_or(0))?;
        if self.open.is_empty() { self.passes.write_if_full(&mut self.writer) } else { Ok(()) }
    }

    /// A track's ergs must come in order of their starts. Returns its id.
    pub fn erg(&mut self, track: u32, start_ns: u64, erg: Erg) -> Result<u32> {
        let Erg { kind, name, duration_ns, program, args, statistics } = erg;
        self.check(start_ns, duration_ns.unwrap_or(0))?;
        let gpu_time_ns =
            duration_ns.map(|ns| self.queue_ends[track as usize].gpu_time_ns((start_ns, start_ns + ns)));
        let id = self.next_erg;
        let pass = self.innermost();
        let start_ns = duration_ns.map(|_| start_ns);
        let name = reuse(self.ergs.old().map(|old| &mut old.name), short(name));
        let args = args.map(|args| reuse(self.ergs.old().and_then(|old| old.args.as_mut()), &args));
        self.ergs.push(schema::Erg {
            id,
            track,
            kind,
            name,
            pass,
            program,
            start_ns,
            duration_ns,
            gpu_time_ns,
            args,
            statistics,
        });
        self.next_erg += 1;
        self.ergs.write_if_full(&mut self.writer).map(|()| id)
    }

    /// The work so far belongs to no frame. Call this before the first frame only.
    pub fn begin_frames(&mut self) {
        self.frame_starts = (self.next_erg, self.next_pass);
    }

    /// It holds the work since the frame before. No pass may be open.
    pub fn end_frame(&mut self, start_ns: u64, duration_ns: u64) -> Result<()> {
        self.check(start_ns, duration_ns)?;
        // A file that lists no work does not say that there was none. A submit without a time keeps it unknown.
        if self.frame_starts == (self.next_erg, self.next_pass) && !self.is_exact {
            let queue = self.tracks.iter().find(|track| track.device.is_some()).map(|track| track.id);
            let queue = queue.map_or_else(|| self.track("GPU", Some(0)), Ok)?;
            self.open_pass(queue, PassKind::Submit, "Submit", start_ns)?;
            self.close_pass(None)?;
        }
        let (first_erg, first_pass) =
            std::mem::replace(&mut self.frame_starts, (self.next_erg, self.next_pass));
        let id = self.next_frame;
        let erg_count = self.next_erg - first_erg;
        let pass_count = self.next_pass - first_pass;
        self.frames.push(schema::Frame {
            id,
            start_ns,
            duration_ns,
            first_erg,
            erg_count,
            first_pass,
            pass_count,
            program_frame: None,
            disturbed: None,
            process: None,
        });
        self.next_frame += 1;
        self.frames.write_if_full(&mut self.writer)
    }

    /// In any order. `launched` are the ergs that it launched.
    pub fn span(
        &mut self,
        track: u32,
        name: &str,
        start_ns: u64,
        duration_ns: u64,
        launched: std::ops::Range<u32>,
    ) -> Result<()> {
        self.span_of(SpanKind::Call, track, name, (start_ns, duration_ns), launched)
    }

    pub fn span_of(
        &mut self,
        kind: SpanKind,
        track: u32,
        name: &str,
        (start_ns, duration_ns): (u64, u64),
        launched: std::ops::Range<u32>,
    ) -> Result<()> {
        self.check(start_ns, duration_ns)?;
        let (first_erg, erg_count) =
            (!launched.is_empty()).then(|| (launched.start, launched.end - launched.start)).unzip();
        let name = reuse(self.spans.old().map(|old| &mut old.name), short(name));
        let kind = Some(kind);
        self.spans.push(schema::Span {
            track,
            name,
            start_ns,
            duration_ns,
            first_erg,
            erg_count,
            kind,
            id: None,
        });
        self.spans.write_if_full(&mut self.writer)
    }

    /// Leaves nothing behind if the format, or the writing, has failed.
    pub(crate) fn finish(mut self, read: Result<()>) -> Result<()> {
        match read.and_then(|()| self.write_rest()) {
            Ok(()) => Ok(self.writer.map_or(Ok(()), Writer::finish)?),
            Err(error) => {
                self.writer.map(Writer::discard);
                Err(error)
            }
        }
    }

    fn write_rest(&mut self) -> Result<()> {
        while !self.open.is_empty() {
            self.close_pass(None)?;
        }
        let notices = self.notices.iter().map(|((kind, detail), count)| kind.notice(detail, *count));
        let notices = self.repeated.iter().cloned().chain(notices);
        if !self.has_rows && self.counters.is_empty() {
            let why: Vec<_> = notices
                .filter(|it| it.kind() != Some(NoticeKind::Reconstructed))
                .map(|it| it.message)
                .collect();
            return Err(
                self.refuse(format!("it holds no frames, events or counters. {}", why.join(" ")).trim_end())
            );
        }
        let Some(writer) = &mut self.writer else { return Ok(()) };
        *writer.about() = self.about.clone();
        writer.append(&notices.map(schema::Notice::from).collect::<Vec<_>>())?;
        writer.append(&self.tracks)?;
        writer.append(&self.counters)?;
        writer.append(self.frames.rows())?;
        writer.append(self.ergs.rows())?;
        writer.append(self.passes.rows())?;
        writer.append(self.spans.rows())?;
        writer.append(self.samples.rows())?;
        writer.append(self.stalls.rows())?;
        Ok(self.shaders.write(writer)?)
    }
}
