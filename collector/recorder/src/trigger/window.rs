//! Which frames `--frames`, `--delay`, `--duration` and `--on-key` ask for.

use std::ops::Range;
use std::time::Duration;

use ergscope_protocol::arming::{ArmingCommand, LEAD_FRAMES};

use super::{Frame, State, Trigger};

/// What one press of the key records, unless the user says otherwise.
const KEY_FRAMES: u64 = 60;
/// How long after the duration the window stays open for the frame that was running.
const LAST_FRAME_NS: u64 = 5_000_000_000;

#[derive(Clone, Copy)]
enum Phase {
    Delayed,
    AwaitsKey,
    /// The probe has been armed, but its frames may not be whole yet.
    Arming {
        since_ns: u64,
        skipped: u64,
    },
    /// `since_ns` is the start of the first frame that was wanted.
    Counting {
        next: u64,
        since_ns: Option<u64>,
    },
    Closed,
}

pub struct Window {
    trigger: Trigger,
    frames: Range<u64>,
    launch_ns: u64,
    opened_ns: u64,
    phase: Phase,
    pub has_closed: bool,
}

fn ns(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(u64::MAX)
}

impl Window {
    pub fn new(trigger: Trigger, launch_ns: u64) -> Self {
        let is_burst = trigger.on_key && trigger.duration.is_none();
        let frames = trigger.frames.clone().unwrap_or(0..if is_burst { KEY_FRAMES } else { u64::MAX });
        let phase = if trigger.counts_from_start() {
            Phase::Counting { next: 0, since_ns: None }
        } else {
            Phase::Delayed
        };
        Self { trigger, frames, launch_ns, opened_ns: launch_ns, phase, has_closed: false }
    }

    pub fn state(&self) -> State {
        match self.phase {
            Phase::Counting { next, .. } if self.frames.contains(&next) => State::Recording,
            Phase::Closed => State::Done,
            _ => State::Waiting,
        }
    }

    /// Whether the frame that is running may turn out to be wanted.
    pub fn is_open(&self) -> bool {
        matches!(self.phase, Phase::Arming { .. } | Phase::Counting { .. })
    }

    pub fn order(&self, ends_frames: bool) -> ArmingCommand {
        match self.phase {
            Phase::Closed if ends_frames || !self.counts_frames() => ArmingCommand::Stop,
            _ if self.is_open() && !self.trigger.counts_from_start() => ArmingCommand::Arm,
            _ => ArmingCommand::Wait,
        }
    }

    fn counts_frames(&self) -> bool {
        self.frames.end != u64::MAX
    }

    pub fn press(&mut self, now_ns: u64) {
        if matches!(self.phase, Phase::AwaitsKey) {
            self.arm(now_ns);
        }
    }

    fn arm(&mut self, now_ns: u64) {
        self.phase = Phase::Arming { since_ns: now_ns, skipped: 0 };
        self.opened_ns = now_ns;
    }

    pub fn tick(&mut self, now_ns: u64) {
        match self.phase {
            Phase::Delayed if now_ns.saturating_sub(self.launch_ns) >= self.trigger.delay.map_or(0, ns) => {
                if self.trigger.on_key {
                    self.phase = Phase::AwaitsKey
                } else {
                    self.arm(now_ns)
                }
            }
            Phase::Counting { since_ns: Some(since_ns), .. }
                if self.has_lasted(since_ns, now_ns.saturating_sub(LAST_FRAME_NS)) =>
            {
                self.close()
            }
            _ => {}
        }
    }

    fn has_lasted(&self, since_ns: u64, now_ns: u64) -> bool {
        self.trigger.duration.is_some_and(|duration| now_ns.saturating_sub(since_ns) >= ns(duration))
    }

    fn close(&mut self) {
        self.phase = if self.trigger.on_key { Phase::AwaitsKey } else { Phase::Closed };
        self.has_closed = true;
    }

    /// Counts from the first frame again. Returns false if the window has ended for good.
    pub fn restart(&mut self) -> bool {
        match self.phase {
            Phase::Closed if !self.counts_frames() => return false,
            _ if self.trigger.counts_from_start() => self.phase = Phase::Counting { next: 0, since_ns: None },
            Phase::Delayed | Phase::AwaitsKey => {}
            _ => self.arm(self.opened_ns),
        }
        self.has_closed = false;
        true
    }

    /// Takes each frame once, in order.
    pub fn wants(&mut self, frame: &Frame) -> bool {
        if let Phase::Arming { since_ns, skipped } = &mut self.phase {
            if frame.start_ns.is_none_or(|start_ns| start_ns < *since_ns) {
                return false;
            }
            if frame.lacks_ergs() && *skipped < LEAD_FRAMES {
                *skipped += 1;
                return false;
            }
            self.phase = Phase::Counting { next: 0, since_ns: None };
        }
        let Phase::Counting { next, since_ns } = self.phase else { return false };
        let position = if self.trigger.counts_from_start() { frame.number } else { next };
        let start_ns = frame.start_ns.filter(|_| self.frames.contains(&position));
        let since_ns = since_ns.or(start_ns);
        self.phase = Phase::Counting { next: position + 1, since_ns };
        if position + 1 >= self.frames.end
            || since_ns.is_some_and(|since_ns| self.has_lasted(since_ns, frame.end_ns))
        {
            self.close();
        }
        start_ns.is_some()
    }
}
