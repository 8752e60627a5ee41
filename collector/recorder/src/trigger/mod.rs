//! Triggers: which frames of a long run are kept.
//!
//! The gate holds each frame's records until the frame ends. `window` then says whether it is wanted, and
//! `hitches` whether it is near a slow one.

mod hitches;
mod samples;
#[cfg(test)]
mod tests;
mod window;

use std::ops::Range;
use std::time::Duration;

use ergscope_model::NoticeKind;
use ergscope_protocol::arming::{ArmingCommand, LEAD_FRAMES};
use ergscope_protocol::record::Record;
use hitches::Hitches;
pub use samples::Samples;
use window::Window;

use crate::listen::Process;

/// Bounds the memory for a program that stops ending frames.
const MOST_HELD_EVENTS: usize = 2_000_000;
/// For the submits that were under way at a crash to come in.
const AFTERMATH_NS: u64 = 1_000_000_000;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Trigger {
    /// They count from the delay's end or the key, or else from the program's start.
    pub frames: Option<Range<u64>>,
    pub delay: Option<Duration>,
    pub duration: Option<Duration>,
    pub on_key: bool,
    pub on_hitch: Option<Duration>,
    pub on_crash: bool,
    /// Whether the program is ended once the frames have been recorded.
    pub then_stop: bool,
}

impl Trigger {
    pub fn is_set(&self) -> bool {
        *self != Self::default()
    }

    pub(crate) fn counts_from_start(&self) -> bool {
        self.delay.is_none() && !self.on_key
    }

    /// The frames for which the probe arms itself, since an order would come too late. `None` for all.
    pub(crate) fn probe_frames(&self) -> Option<Range<u64>> {
        let early = |frames: &Range<u64>| frames.start.saturating_sub(LEAD_FRAMES)..frames.end;
        if self.counts_from_start() { self.frames.as_ref().map(early) } else { Some(0..0) }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum State {
    Waiting,
    Watching,
    #[default]
    Recording,
    Done,
}

pub enum Passed {
    Record(Process, Record),
    /// The frames before this time were left out.
    Resume {
        start_ns: u64,
        /// Whether a present or a boundary ends the next frame, so that its submits are no frames.
        is_presented: bool,
    },
    /// The submits that were passed as frames were none.
    TakeBack,
}

impl Passed {
    /// Comes before the `records` of a frame that follows a gap.
    pub fn resume(start_ns: u64, records: &[(Process, Record)]) -> Self {
        let is_presented = records.iter().any(|(_, record)| matches!(record, Record::FrameEnd { .. }));
        Self::Resume { start_ns, is_presented }
    }
}

struct Frame {
    number: u64,
    /// `None` if the probe was not armed when it began.
    start_ns: Option<u64>,
    end_ns: u64,
    records: Vec<(Process, Record)>,
}

impl Frame {
    fn batches(&self) -> impl Iterator<Item = &ergscope_protocol::record::Batch> {
        self.records.iter().flat_map(|(_, record)| match record {
            Record::Submit { batches, .. } => &batches[..],
            _ => &[],
        })
    }

    fn lacks_ergs(&self) -> bool {
        self.batches().flat_map(|batch| &batch.losses).any(|lost| lost.kind == NoticeKind::BeforeTrigger)
    }
}

pub struct Gate {
    launch_ns: u64,
    window: Window,
    hitches: Option<Hitches>,
    samples: Samples,
    /// Whether submits are no frames.
    ends_frames: bool,
    held: Vec<(Process, Record)>,
    held_events: usize,
    dropped_submits: u64,
    last_end_ns: Option<u64>,
    follows_kept: bool,
    has_kept: bool,
    /// From then on, everything passes.
    crashed_ns: Option<u64>,
    is_crash_whole: bool,
    passed: Vec<Passed>,
}

impl Gate {
    pub fn new(trigger: &Trigger, launch_ns: u64) -> Self {
        Self {
            launch_ns,
            window: Window::new(trigger.clone(), launch_ns),
            hitches: trigger.on_hitch.or(trigger.on_crash.then_some(Duration::MAX)).map(Hitches::new),
            samples: Samples::default(),
            ends_frames: false,
            held: Vec::new(),
            held_events: 0,
            dropped_submits: 0,
            last_end_ns: None,
            follows_kept: false,
            has_kept: false,
            crashed_ns: None,
            is_crash_whole: false,
            passed: Vec::new(),
        }
    }

    pub fn state(&self) -> State {
        match self.window.state() {
            _ if self.crashed_ns.is_some() => State::Done,
            State::Recording if self.hitches.as_ref().is_some_and(|it| !it.is_after_one()) => State::Watching,
            state => state,
        }
    }

    pub fn order(&self) -> ArmingCommand {
        self.window.order(self.ends_frames)
    }

    /// Whether `--then-stop` applies.
    pub fn is_satisfied(&self) -> bool {
        self.is_crash_whole
            || self.window.has_closed
            || self.hitches.as_ref().is_some_and(Hitches::has_kept_one)
    }

    pub fn press(&mut self, now_ns: u64) {
        self.window.press(now_ns);
    }

    /// What has passed since the last call.
    pub fn release(&mut self, now_ns: u64) -> Vec<Passed> {
        self.window.tick(now_ns);
        self.is_crash_whole = self.crashed_ns.is_some_and(|ns| now_ns > ns + AFTERMATH_NS);
        if !self.window.is_open() {
            self.drop_undecided();
        }
        let oldest_ns = self.hitches.as_ref().and_then(Hitches::oldest_ns).or(self.last_end_ns);
        let decided_ns = match self.window.state() {
            State::Recording => oldest_ns.unwrap_or(0),
            // A frame that is wanted may have begun, and not have been heard of yet.
            _ => now_ns.saturating_sub(2_000_000_000),
        };
        self.samples.release(decided_ns, &mut self.passed);
        std::mem::take(&mut self.passed)
    }

    /// Work after the last frame is kept if the next frame would have been.
    pub fn finish(&mut self) -> Vec<Passed> {
        if self.state() == State::Recording && self.held_events > 0 {
            self.keep_held(0);
        }
        self.samples.release(u64::MAX, &mut self.passed);
        std::mem::take(&mut self.passed)
    }

    pub fn take(&mut self, process: Process, record: Record, now_ns: u64) {
        if matches!(record, Record::Crash(_)) && self.crashed_ns.replace(now_ns).is_none() {
            let ring = self.hitches.as_mut().map(Hitches::clear).unwrap_or_default();
            ring.into_iter().for_each(|frame| self.keep(frame));
            self.keep_held(now_ns);
        }
        let ends = match &record {
            Record::KeyPressed => return self.press(now_ns),
            Record::EndsFrames => return self.begin_true_frames(),
            Record::Samples { .. } => return self.samples.hold(process, record),
            _ if self.crashed_ns.is_some() => return self.passed.push(Passed::Record(process, record)),
            Record::Notice { kind: NoticeKind::CutShort, .. } if self.state() != State::Recording => return,
            Record::FrameEnd { number, at_ns, .. } => Some((*number, *at_ns)),
            Record::Submit { number, at_ns, batches, .. } => {
                if self.held_events > MOST_HELD_EVENTS {
                    return self.dropped_submits += 1;
                }
                self.held_events += batches.iter().map(|batch| 1 + batch.events.len()).sum::<usize>();
                let end_ns = batches
                    .iter()
                    .filter_map(|batch| batch.end_ns.or(batch.disturbed_until_ns))
                    .fold(*at_ns, u64::max);
                (!self.ends_frames).then_some((*number, end_ns))
            }
            Record::Span { .. } if self.held_events > MOST_HELD_EVENTS => return,
            Record::Span { .. } => None,
            Record::QueueLabel { .. } if self.holds_work() => None,
            _ => {
                self.samples.keeps_all |= matches!(record, Record::Cuda(_));
                return self.passed.push(Passed::Record(process, record));
            }
        };
        self.held.push((process, record));
        if let Some((number, end_ns)) = ends {
            self.end_frame(process, number, end_ns);
        }
    }

    fn holds_work(&self) -> bool {
        !self.held.is_empty() || self.hitches.as_ref().is_some_and(|it| it.oldest_ns().is_some())
    }

    fn end_frame(&mut self, process: Process, number: u64, end_ns: u64) {
        let start_ns = self.last_end_ns.or((number == 0).then_some(self.launch_ns));
        let end_ns = end_ns.max(start_ns.unwrap_or(0));
        let mut frame = Frame { number, start_ns, end_ns, records: std::mem::take(&mut self.held) };
        self.last_end_ns = Some(end_ns);
        self.held_events = 0;
        if self.dropped_submits > 0 {
            let detail = "one frame was too large to hold".to_owned();
            let count = std::mem::take(&mut self.dropped_submits);
            frame.records.push((process, Record::Notice { kind: NoticeKind::Dropped, detail, count }));
        }
        // The probe chooses the frame of the snapshots by itself, perhaps beside the window.
        if !self.window.wants(&frame) && frame.batches().all(|batch| batch.snapshots.is_none()) {
            self.drop_undecided();
            return self.skip(frame.records);
        }
        let Some(hitches) = &mut self.hitches else { return self.keep(frame) };
        let (dropped, kept) = hitches.sort(frame);
        dropped.into_iter().for_each(|frame| self.skip(frame.records));
        kept.into_iter().for_each(|frame| self.keep(frame));
    }

    fn keep(&mut self, frame: Frame) {
        let start_ns = frame.start_ns.unwrap_or(frame.end_ns);
        if !std::mem::replace(&mut self.follows_kept, true) {
            self.passed.push(Passed::resume(start_ns, &frame.records));
        }
        self.has_kept = true;
        self.samples.want(start_ns..frame.batches().filter_map(|it| it.end_ns).fold(frame.end_ns, u64::max));
        self.passed
            .extend(frame.records.into_iter().map(|(process, record)| Passed::Record(process, record)));
    }

    fn keep_held(&mut self, end_ns: u64) {
        let start_ns = self.last_end_ns.or(Some(self.launch_ns));
        let records = std::mem::take(&mut self.held);
        self.keep(Frame { number: 0, start_ns, end_ns, records });
    }

    /// Queue labels and builds pass all the same, because they may last into a frame that is kept.
    fn skip(&mut self, records: Vec<(Process, Record)>) {
        self.follows_kept = false;
        let lasting = |record| match record {
            Record::QueueLabel { .. } => Some(record),
            Record::Submit { batches, .. } => {
                let built: Vec<_> =
                    batches.into_iter().flat_map(|it| it.structure_builds).map(|it| it.1).collect();
                (!built.is_empty()).then_some(Record::StructureBuilds(built))
            }
            _ => None,
        };
        self.passed.extend(
            records.into_iter().filter_map(|(process, it)| Some(Passed::Record(process, lasting(it)?))),
        );
    }

    fn drop_undecided(&mut self) {
        let ring = self.hitches.as_mut().map(Hitches::clear).unwrap_or_default();
        let held = std::mem::take(&mut self.held);
        self.held_events = 0;
        self.skip(ring.into_iter().flat_map(|frame| frame.records).chain(held).collect());
    }

    /// The submits so far were not frames, but the start of frame 0.
    fn begin_true_frames(&mut self) {
        if std::mem::replace(&mut self.ends_frames, true) {
            return;
        }
        let has_closed = self.window.has_closed;
        if !self.window.restart() {
            return;
        }
        self.last_end_ns = None;
        if self.hitches.is_some() || self.window.state() != State::Recording {
            self.drop_undecided();
            self.hitches = self.hitches.as_ref().map(Hitches::anew);
            if std::mem::take(&mut self.has_kept) {
                self.passed.push(Passed::TakeBack);
            }
        } else if has_closed {
            let detail =
                "frame 0 began with more submits than --frames asks for, before the program had a swapchain";
            let notice = Record::Notice { kind: NoticeKind::Dropped, detail: detail.into(), count: 1 };
            self.passed.push(Passed::Record(Process::RECORDER, notice));
            self.follows_kept = self.has_kept;
        }
    }
}
