//! Follows the turns that the probes take under one plan, and finds the frames that have settled in theirs.

use std::collections::HashSet;

use ergscope_model::NoticeKind;
use ergscope_model::experiment::{SETTLING_FRAMES, TURN_FRAMES};
use ergscope_platform::now_ns;
use ergscope_protocol::overrides::OverridePlan;
use ergscope_protocol::record::Record;

use super::frames::{Frame, Marked};

/// Without a turn in so many frames and so much time, none will come.
const MAX_IDLE_FRAMES: u32 = 30;
const MAX_IDLE_NS: u64 = 2_000_000_000;

pub struct Turns {
    pub plan: OverridePlan,
    sent_ns: u64,
    current: Option<u32>,
    frames_in_current: u64,
    /// How many frames ran the target without a turn, and how long after the plan the last of them began.
    idle_frames: u32,
    idle_ns: u64,
}

impl Turns {
    /// The plan has just been sent.
    pub fn new(plan: OverridePlan) -> Self {
        Self { plan, sent_ns: now_ns(), current: None, frames_in_current: 0, idle_frames: 0, idle_ns: 0 }
    }

    /// The turn of a frame that had one alone, and has settled in it. `target` are the ergs that are to change.
    pub fn settled(&mut self, frame: &Frame, target: &[&Marked]) -> Option<u32> {
        let turn_of = |erg: &Marked| erg.mark.trial.filter(|_| erg.mark.generation == self.plan.generation);
        if target.is_empty() {
            self.current?;
        } else if !target.iter().any(|erg| turn_of(erg).is_some()) {
            if self.current.is_none() {
                self.idle_frames += 1;
                self.idle_ns = frame.start_ns.saturating_sub(self.sent_ns);
            }
            return None;
        }
        let turns: HashSet<_> = frame.marked.iter().filter_map(turn_of).collect();
        // A frame of copies alone has no marks.
        let going_on = self.current.filter(|_| self.frames_in_current < TURN_FRAMES);
        let turn = turns.iter().copied().max().or(going_on)?;
        if self.current.replace(turn) != Some(turn) {
            self.frames_in_current = 0;
        }
        self.frames_in_current += 1;
        let is_loss = |record: &Record| matches!(record, Record::Notice { kind: NoticeKind::Dropped, .. });
        let has_lost = frame.records.iter().any(|(_, record)| is_loss(record));
        (turns.len() <= 1 && self.frames_in_current > SETTLING_FRAMES && !has_lost).then_some(turn)
    }

    /// The round that is under way, counted from 0.
    pub fn round(&self) -> Option<u32> {
        Some(self.current? / self.plan.trials_per_round())
    }

    /// Whether the target runs but takes no turns, as in a command buffer that is recorded once.
    pub fn seem_stuck(&self) -> bool {
        self.current.is_none() && self.idle_frames >= MAX_IDLE_FRAMES && self.idle_ns > MAX_IDLE_NS / 8
    }

    /// Whether that has lasted long enough to give up.
    pub fn are_stuck(&self) -> bool {
        self.seem_stuck() && self.idle_ns >= MAX_IDLE_NS
    }
}
