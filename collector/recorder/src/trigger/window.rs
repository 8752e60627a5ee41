//! Follows which frames `--frames`, `--delay`, `--duration` and `--on-key` ask for.

use std::ops::Range;
use std::time::Duration;

use ergscope_model::{FrameSource, NoticeKind};
use ergscope_protocol::arming::{ArmingCommand, LEAD_FRAMES};

use crate::frames::Frame;
use crate::options::Trigger;
use crate::outcome::RecordingState;

/// How many frames one press of the key records, unless the user says otherwise.
const FRAMES_PER_KEY_PRESS: u64 = 60;
/// How long after its duration the window stays open for the frame that was running.
const LAST_FRAME_TIMEOUT_NS: u64 = 5_000_000_000;

#[derive(Clone, Copy)]
enum Phase {
    Delayed,
    AwaitingKey,
    /// The probe has been told to record, but its frames may not be whole yet.
    Arming {
        since_ns: u64,
        skipped_frames: u64,
    },
    /// Frames are being counted. Those in the window's range are wanted, and `since_ns` is the start of the first.
    Counting {
        next_position: u64,
        since_ns: Option<u64>,
    },
    Closed,
}

const START_COUNTING: Phase = Phase::Counting { next_position: 0, since_ns: None };

pub struct Window {
    trigger: Trigger,
    /// The positions of the wanted frames, counted from the program's start, the delay's end or the key.
    positions: Range<u64>,
    launch_ns: u64,
    armed_ns: u64,
    phase: Phase,
    has_closed: bool,
    /// Whether the program itself, or the user, has marked the frames. Submits and time slices are only a guess.
    has_marked_frames: bool,
}

fn nanoseconds(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(u64::MAX)
}

/// Whether some command buffers of the frame were recorded before the probe was armed.
fn lacks_ergs(frame: &Frame) -> bool {
    frame.batches().flat_map(|batch| &batch.losses).any(|loss| loss.kind == NoticeKind::BeforeTrigger)
}

impl Window {
    pub fn new(trigger: Trigger, launch_ns: u64) -> Self {
        let is_burst = trigger.on_key && trigger.duration.is_none();
        let default_end = if is_burst { FRAMES_PER_KEY_PRESS } else { u64::MAX };
        Self {
            positions: trigger.frames.clone().unwrap_or(0..default_end),
            launch_ns,
            armed_ns: launch_ns,
            phase: if trigger.counts_from_start() { START_COUNTING } else { Phase::Delayed },
            has_closed: false,
            has_marked_frames: false,
            trigger,
        }
    }

    pub fn state(&self) -> RecordingState {
        match self.phase {
            Phase::Counting { next_position, .. } if self.positions.contains(&next_position) => {
                RecordingState::Recording
            }
            Phase::Closed => RecordingState::Done,
            _ => RecordingState::Waiting,
        }
    }

    /// Whether the frame that is running may turn out to be wanted.
    pub fn is_open(&self) -> bool {
        matches!(self.phase, Phase::Arming { .. } | Phase::Counting { .. })
    }

    /// Whether the window has closed at least once. With `--on-key` it may open again.
    pub fn has_closed(&self) -> bool {
        self.has_closed
    }

    /// A window that has counted mere submits may have to start again, once the program shows its true frames.
    fn is_closed_for_good(&self) -> bool {
        let counts_frames = self.positions.end != u64::MAX;
        matches!(self.phase, Phase::Closed) && (self.has_marked_frames || !counts_frames)
    }

    pub fn arming_command(&self) -> ArmingCommand {
        if self.is_closed_for_good() {
            ArmingCommand::Stop
        } else if self.is_open() && !self.trigger.counts_from_start() {
            ArmingCommand::Arm
        } else {
            ArmingCommand::Wait
        }
    }

    pub fn press_key(&mut self, now_ns: u64) {
        if matches!(self.phase, Phase::AwaitingKey) {
            self.arm(now_ns);
        }
    }

    fn arm(&mut self, now_ns: u64) {
        self.phase = Phase::Arming { since_ns: now_ns, skipped_frames: 0 };
        self.armed_ns = now_ns;
    }

    fn close(&mut self) {
        self.phase = if self.trigger.on_key { Phase::AwaitingKey } else { Phase::Closed };
        self.has_closed = true;
    }

    fn has_lasted(&self, since_ns: u64, until_ns: u64) -> bool {
        self.trigger
            .duration
            .is_some_and(|duration| until_ns.saturating_sub(since_ns) >= nanoseconds(duration))
    }

    /// Ends the delay, and gives up on a last frame that does not end. Frames are known up to `known_until_ns`.
    pub fn tick(&mut self, now_ns: u64, known_until_ns: u64) {
        let has_waited = now_ns.saturating_sub(self.launch_ns) >= self.trigger.delay.map_or(0, nanoseconds);
        match self.phase {
            Phase::Delayed if has_waited && self.trigger.on_key => self.phase = Phase::AwaitingKey,
            Phase::Delayed if has_waited => self.arm(now_ns),
            Phase::Counting { since_ns: Some(since_ns), .. }
                if self.has_lasted(since_ns, known_until_ns.saturating_sub(LAST_FRAME_TIMEOUT_NS)) =>
            {
                self.close();
            }
            _ => {}
        }
    }

    /// Counts from the first frame again, now that frames end at `source`. Returns false if it is too late for that.
    pub fn restart(&mut self, source: FrameSource) -> bool {
        if self.is_closed_for_good() {
            return false;
        }
        match self.phase {
            _ if self.trigger.counts_from_start() => self.phase = START_COUNTING,
            Phase::Delayed | Phase::AwaitingKey => {}
            Phase::Arming { .. } | Phase::Counting { .. } | Phase::Closed => self.arm(self.armed_ns),
        }
        self.has_closed = false;
        self.has_marked_frames = source != FrameSource::Submits;
        true
    }

    /// Whether the frame is to be kept. Call it once for each frame, in order.
    pub fn wants(&mut self, frame: &Frame) -> bool {
        let bounds = &frame.bounds;
        self.has_marked_frames |= bounds.source.is_some_and(|source| source != FrameSource::Submits);
        if let Phase::Arming { since_ns, skipped_frames } = &mut self.phase {
            if bounds.start_ns.is_none_or(|start_ns| start_ns < *since_ns) {
                return false;
            }
            if lacks_ergs(frame) && *skipped_frames < LEAD_FRAMES {
                *skipped_frames += 1;
                return false;
            }
            self.phase = START_COUNTING;
        }
        let Phase::Counting { next_position, since_ns } = self.phase else { return false };

        let position = if self.trigger.counts_from_start() { bounds.number } else { next_position };
        let wanted_start_ns = bounds.start_ns.filter(|_| self.positions.contains(&position));
        let since_ns = since_ns.or(wanted_start_ns);
        self.phase = Phase::Counting { next_position: position + 1, since_ns };

        let has_its_frames = position + 1 >= self.positions.end;
        if has_its_frames || since_ns.is_some_and(|since_ns| self.has_lasted(since_ns, bounds.end_ns)) {
            self.close();
        }
        wanted_start_ns.is_some()
    }
}
