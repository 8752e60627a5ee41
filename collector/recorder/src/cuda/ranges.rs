//! The NVTX ranges that are open on each thread, and which of them is a frame.

use std::collections::HashMap;
use std::rc::Rc;

use ergscope_model::{SpanKind, TrackKind};

use crate::listen::Process;
use crate::tables::Tables;

/// The names of a frame, unless the user gives one. The first that the program uses stands.
const USUAL_FRAMES: [&str; 4] = ["frame", "step", "iteration", "ProfilerStep"];
const DEEPEST: usize = 64;

type ThreadKey = (Process, u32);

#[derive(Clone, PartialEq)]
pub struct Range {
    /// Unique among all processes.
    serial: u64,
    /// For a frame, without its number, so that all frames share their passes.
    pub pass_name: Rc<str>,
}

/// What the program called a range.
pub struct Label {
    /// Libraries keep their ranges apart from the program's in domains. `None` is the default domain.
    pub domain: Option<String>,
    pub name: String,
}

impl Label {
    /// `NCCL:AllReduce` for the name `AllReduce` in the domain `NCCL`.
    fn qualify(&self, name: &str) -> String {
        self.domain.as_ref().map_or(name.to_owned(), |domain| format!("{domain}:{name}"))
    }
}

struct FrameRange {
    process: Process,
    /// With its domain, and without its number.
    name: String,
    has_domain: bool,
}

struct Open {
    thread: u32,
    name: String,
    start_ns: u64,
    serial: u64,
    is_frame: bool,
}

#[derive(Default)]
struct Thread {
    name: String,
    is_renamed: bool,
    track: Option<u32>,
    open: Vec<Range>,
}

impl Thread {
    fn set_name(&mut self, tables: &mut Tables, name: String) {
        if let Some(track) = self.track {
            tables.tracks[track as usize].name.clone_from(&name);
        }
        self.name = name;
    }
}

#[derive(Default)]
pub struct Ranges {
    asked: Option<String>,
    frames: Option<FrameRange>,
    /// Whether a range in the default domain can be a frame. Those in other domains then are none.
    has_plain_frames: bool,
    in_frame: bool,
    threads: HashMap<ThreadKey, Thread>,
    main_threads: HashMap<Process, u32>,
    open: HashMap<(Process, u32), Open>,
    begun: u64,
}

/// `step` for `step 12`, `step_12` or `step#12`.
fn without_number(name: &str) -> &str {
    name.trim_end_matches(|it: char| it.is_ascii_digit()).trim_end_matches([' ', '#', '_', '-', ':', '='])
}

impl Ranges {
    pub fn new(asked: Option<String>) -> Self {
        Self { asked, ..Self::default() }
    }

    pub fn why_no_frames(&self) -> String {
        match &self.asked {
            Some(name) => format!("no NVTX range named {name:?} ended"),
            None => {
                "no NVTX range is named frame, step or iteration. Add one, or name yours with --frame-range"
                    .into()
            }
        }
    }

    pub fn add_thread(&mut self, tables: &mut Tables, key: ThreadKey, name: String, is_main: bool) {
        if is_main {
            self.main_threads.insert(key.0, key.1);
        }
        let thread = self.threads.entry(key).or_default();
        if !thread.is_renamed {
            thread.set_name(tables, name);
        }
    }

    pub fn rename_thread(&mut self, tables: &mut Tables, key: ThreadKey, name: String) {
        let thread = self.threads.entry(key).or_default();
        thread.is_renamed = true;
        thread.set_name(tables, name);
    }

    pub fn track(&mut self, tables: &mut Tables, key: ThreadKey) -> u32 {
        let thread = self.threads.entry(key).or_default();
        *thread.track.get_or_insert_with(|| tables.add_track(TrackKind::Thread, thread.name.clone(), None))
    }

    /// The name as a frame, if the range can be one. The user may name it with or without its domain.
    fn frame_name(&self, label: &Label) -> Option<String> {
        let stem = match &self.asked {
            Some(asked) => [&label.name, without_number(&label.name)]
                .into_iter()
                .find(|stem| stem == asked || label.qualify(stem) == *asked)?,
            None => Some(without_number(&label.name))
                .filter(|stem| USUAL_FRAMES.iter().any(|usual| usual.eq_ignore_ascii_case(stem)))?,
        };
        Some(label.qualify(stem))
    }

    /// Hears of a range as it arrives, some seconds before its turn to begin.
    pub fn expect(&mut self, label: &Label) {
        if !self.has_plain_frames && label.domain.is_none() && self.frame_name(label).is_some() {
            self.has_plain_frames = true;
            self.frames.take_if(|frames| frames.has_domain);
        }
    }

    /// The name as a frame, if it is the one that frames have.
    fn as_frame(&mut self, process: Process, label: &Label) -> Option<String> {
        let has_domain = label.domain.is_some();
        let name = self.frame_name(label).filter(|_| !(has_domain && self.has_plain_frames))?;
        let frames =
            self.frames.get_or_insert_with(|| FrameRange { process, name: name.clone(), has_domain });
        (frames.name == name).then_some(name)
    }

    pub fn begin(&mut self, (process, thread): ThreadKey, id: u32, label: Label, start_ns: u64) {
        let as_frame = self.as_frame(process, &label);
        let name = label.qualify(&label.name);
        let has_frames = self.frames.as_ref().is_some_and(|frames| frames.process == process);
        let is_frame = as_frame.is_some() && !self.in_frame && has_frames;
        self.in_frame |= is_frame;
        self.begun += 1;
        let range = Range { serial: self.begun, pass_name: as_frame.as_deref().unwrap_or(&name).into() };
        let open = &mut self.threads.entry((process, thread)).or_default().open;
        if open.len() >= DEEPEST {
            open.remove(0);
        }
        open.push(range);
        self.open.insert((process, id), Open { thread, name, start_ns, serial: self.begun, is_frame });
    }

    /// Returns whether a frame ends here.
    pub fn end(&mut self, tables: &mut Tables, process: Process, id: u32, end_ns: u64) -> bool {
        let Some(ended) = self.open.remove(&(process, id)) else { return false };
        let key = (process, ended.thread);
        self.threads.entry(key).or_default().open.retain(|range| range.serial != ended.serial);
        let track = self.track(tables, key);
        tables.add_span(track, (ended.name, SpanKind::Call), ended.start_ns, end_ns, 0..0);
        self.in_frame &= !ended.is_frame;
        ended.is_frame
    }

    /// The ranges that a launch lies in, outermost first. PyTorch runs `backward()` on threads of its own while
    /// the main thread waits, so theirs lie in the main thread's.
    pub fn around(&self, (process, id): ThreadKey) -> Vec<Range> {
        let own = self.threads.get(&(process, id));
        let main = self
            .main_threads
            .get(&process)
            .filter(|_| own.is_some_and(|it| it.name.starts_with("pt_autograd")));
        let main = main.and_then(|&main| self.threads.get(&(process, main)));
        main.into_iter().chain(own).flat_map(|thread| thread.open.iter().cloned()).collect()
    }
}
