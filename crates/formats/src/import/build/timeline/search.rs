//! Finds the steps of a trace that marks none, as the repetition in each process's launches.

use std::hash::{DefaultHasher, Hash, Hasher};

use bytemuck::{Pod, Zeroable};
use ergscope_capture::Sorter;
use ergscope_capture::pattern::{self, Event, Pattern, StepEnd};
use ergscope_model::{ErgKind, FrameSource};

use super::names::Names;
use super::nest::{BEFORE_PROFILING, Item, NO_LINK};
use super::steps::{Step, Steps};
use super::tracks::Track;
use crate::Result;
use crate::import::build::Output;

/// Steps are held in memory, and a loop around one kernel would have as many steps as ergs.
const MAX_STEPS: usize = 1_000_000;
/// The copies that return only when the GPU has done them.
const BLOCKING_COPIES: [&str; 3] = ["cudaMemcpy", "hipMemcpy", "hipMemcpyWithStream"];
/// JAX's profiler puts this behind the name of a compiled program, for each of its runs.
const XLA_PROGRAM_SUFFIX: &str = ":XLA GPU module";

/// FSDP opens such a range before each module that it shards, and puts the module's path behind it.
const MODULE_STARTS: [&str; 2] = ["FSDP::pre_forward (", "FSDP::pre_backward ("];

/// The values of [`Action::kind`].
mod kind {
    pub const KERNEL: u32 = 0;
    pub const TRANSFER: u32 = 1;
    pub const WAIT: u32 = 2;
    pub const RANGE_END: u32 = 3;
    pub const MODULE_START: u32 = 4;
}

/// Something that a process did, as it is sorted.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Action {
    at_ns: i64,
    /// When both its call and its ergs had ended.
    end_ns: i64,
    duration_ns: u64,
    link: u64,
    /// A hash of the names of its ergs, which does not depend on their order.
    identity: u64,
    process: u32,
    track: u32,
    name: u32,
    caller: u32,
    kind: u32,
    _padding: u32,
}

fn is_wait(name: &str) -> bool {
    let is_of_runtime = name.starts_with("cu") || name.starts_with("hip");
    is_of_runtime && (name.ends_with("Synchronize") || BLOCKING_COPIES.contains(&name))
}

fn range_end(name: &str) -> Option<Event> {
    Event::range_end(name).or_else(|| name.strip_suffix(XLA_PROGRAM_SUFFIX).map(Event::compiled_program))
}

impl Action {
    /// `last_module` is the name of the range that last began a module. It stands in where stacks name no modules.
    fn event(&self, last_module: Option<u32>, names: &Names, out: &Output) -> Event {
        match self.kind {
            kind::KERNEL => {
                let module = out.module_of(out.caller_with_id(self.caller));
                let module = module.or(last_module.map(|name| names.get(name)));
                Event::kernel(self.identity, module, self.duration_ns)
            }
            kind::TRANSFER => Event::transfer(self.identity),
            _ => range_end(names.get(self.name)).unwrap_or_else(Event::wait),
        }
    }

    /// Adds a further erg of the same launch. A step cannot end within a launch, so a graph counts as one kernel.
    fn merge(&mut self, other: &Self) {
        self.end_ns = self.end_ns.max(other.end_ns);
        self.duration_ns = self.duration_ns.saturating_add(other.duration_ns);
        self.identity = self.identity.wrapping_add(other.identity);
        if other.kind == kind::KERNEL {
            self.kind = kind::KERNEL;
        }
    }
}

/// Collects what all processes did.
pub struct Search {
    /// Sorts by process and time. A range that ends at the time of a launch does not hold that launch.
    actions: Sorter<Action, (u32, i64, bool, u64)>,
}

impl Search {
    pub fn new() -> Self {
        let key =
            |action: &Action| (action.process, action.at_ns, action.kind != kind::RANGE_END, action.link);
        Self { actions: Sorter::new(key) }
    }

    fn action(track: &Track, item: &Item, kind: u32, at_ns: i64) -> Action {
        Action {
            at_ns,
            end_ns: item.end_ns,
            link: NO_LINK,
            process: track.process_id(),
            track: item.track,
            name: item.name,
            kind,
            ..Action::zeroed()
        }
    }

    /// Takes a slice of a thread, which counts if it waits for the GPU or is a framework's range that ends a step or
    /// begins a module.
    pub fn add_span(&mut self, thread: &Track, span: &Item, name: &str) -> Result<()> {
        if is_wait(name) {
            self.actions.push(Self::action(thread, span, kind::WAIT, span.start_ns))
        } else if range_end(name).is_some() {
            self.actions.push(Self::action(thread, span, kind::RANGE_END, span.end_ns))
        } else if MODULE_STARTS.iter().any(|prefix| name.starts_with(prefix)) {
            self.actions.push(Self::action(thread, span, kind::MODULE_START, span.start_ns))
        } else {
            Ok(())
        }
    }

    /// Takes an erg that has the time of its launch.
    pub fn add_erg(&mut self, queue: &Track, erg: &Item, launch: Option<&Item>) -> Result<()> {
        if erg.anchor_ns == BEFORE_PROFILING {
            return Ok(());
        }
        let is_transfer = matches!(ErgKind::ALL[usize::from(erg.kind)], ErgKind::Copy | ErgKind::Clear);
        let mut hasher = DefaultHasher::new();
        erg.name.hash(&mut hasher);
        self.actions.push(Action {
            end_ns: erg.end_ns.max(launch.map_or(i64::MIN, |launch| launch.end_ns)),
            duration_ns: erg.end_ns.abs_diff(erg.start_ns),
            link: erg.link,
            identity: hasher.finish(),
            caller: erg.caller,
            ..Self::action(queue, erg, if is_transfer { kind::TRANSFER } else { kind::KERNEL }, erg.anchor_ns)
        })
    }

    /// Returns the steps of the processes that repeat.
    pub fn finish(self, tracks: &[Track], names: &Names, out: &mut Output) -> Result<Steps> {
        let mut cutter = Cutter { tracks, steps: Steps::default(), count: 0, process: Process::default() };
        let mut last = None::<Action>;
        self.actions.drain(|action| -> Result<()> {
            let is_same_launch = |last: &&mut Action| action.link != NO_LINK && last.link == action.link;
            if let Some(last) = last.as_mut().filter(is_same_launch) {
                last.merge(&action);
            } else if let Some(whole) = last.replace(action) {
                cutter.take(whole, names, out);
                if whole.process != action.process {
                    cutter.end_process();
                }
            }
            Ok(())
        })?;
        if let Some(whole) = last {
            cutter.take(whole, names, out);
            cutter.end_process();
        }
        out.skip("steps beyond the first million that repeat", cutter.count.saturating_sub(MAX_STEPS) as u64);
        if !cutter.steps.is_empty() {
            out.about().frames_from = FrameSource::Pattern;
        }
        Ok(cutter.steps)
    }
}

/// How far the search has got in one process.
#[derive(Default)]
struct Process {
    /// The first actions and their events, which wait until the pattern has been looked for.
    first_actions: Vec<Action>,
    first_events: Vec<Event>,
    has_searched: bool,
    /// The name of the range that last began a module.
    last_module: Option<u32>,
    pattern: Option<Pattern>,
    /// The running step, and a track of the process.
    running: Option<(Step, u32)>,
    /// Whether the running step ends before the next action.
    is_complete: bool,
}

/// Cuts the actions into steps. They come by process and by time.
struct Cutter<'a> {
    tracks: &'a [Track],
    steps: Steps,
    count: usize,
    process: Process,
}

impl Cutter<'_> {
    fn take(&mut self, action: Action, names: &Names, out: &Output) {
        if action.kind == kind::MODULE_START {
            self.process.last_module = Some(action.name);
            return;
        }
        let event = action.event(self.process.last_module, names, out);
        if self.process.has_searched {
            return self.follow(&action, &event);
        }
        self.process.first_actions.push(action);
        self.process.first_events.push(event);
        if self.process.first_events.len() == pattern::MAX_EVENTS {
            self.search();
        }
    }

    fn search(&mut self) {
        let actions = std::mem::take(&mut self.process.first_actions);
        let events = std::mem::take(&mut self.process.first_events);
        self.process.has_searched = true;
        self.process.pattern = Pattern::find(&events);
        for (action, event) in actions.iter().zip(&events) {
            self.follow(action, event);
        }
    }

    fn follow(&mut self, action: &Action, event: &Event) {
        let Some(pattern) = &mut self.process.pattern else { return };
        let end = pattern.follow(event);
        let ends_step = self.process.is_complete || end == Some(StepEnd::Before);
        self.process.is_complete = end == Some(StepEnd::After);

        let mut start_ns = action.at_ns;
        let can_end = |(step, _): &mut (Step, u32)| ends_step && step.launches_ns.start < action.at_ns;
        if let Some((mut step, track)) = self.process.running.take_if(can_end) {
            step.launches_ns.end = action.at_ns;
            start_ns = step.shown_ns.end;
            self.push(track, step);
        }
        let new = || Step { launches_ns: action.at_ns..action.at_ns, shown_ns: start_ns..start_ns };
        let (step, _) = self.process.running.get_or_insert_with(|| (new(), action.track));
        step.launches_ns.end = action.at_ns + 1;
        step.shown_ns.end = step.shown_ns.end.max(action.end_ns);
    }

    fn push(&mut self, track: u32, step: Step) {
        self.count += 1;
        if self.count <= MAX_STEPS {
            self.steps.push(self.tracks, track, step);
        }
    }

    fn end_process(&mut self) {
        if !self.process.has_searched {
            self.search();
        }
        let Process { pattern, running, is_complete, .. } = std::mem::take(&mut self.process);
        let is_whole = is_complete || pattern.is_some_and(|pattern| pattern.is_in_tail());
        if let Some((step, track)) = running.filter(|_| is_whole) {
            self.push(track, step);
        }
    }
}
