//! Follows the trials that the probes run under one plan, and finds the frames that have settled in theirs.
//!
//! A trial is a few frames with one change, or with none. A round has one trial of each.

use std::collections::HashSet;

use ergscope_model::experiment::{SETTLING_FRAMES, TURN_FRAMES};
use ergscope_platform::now_ns;
use ergscope_protocol::overrides::OverridePlan;

use crate::frame::{LiveFrame, TaggedErg};

/// If the target has run in this many frames and for this long without a trial, none will come.
const MAX_IDLE_FRAMES: u32 = 30;
const MAX_IDLE_NS: u64 = 2_000_000_000;
/// For a program that ends sooner, this long is enough to name it as the likely cause.
const SUSPICIOUS_IDLE_NS: u64 = MAX_IDLE_NS / 8;

pub struct Trials {
    pub plan: OverridePlan,
    plan_sent_ns: u64,
    current: Option<u32>,
    frames_in_current: u64,
    /// How many frames have run the target without a trial.
    idle_frames: u32,
    /// How long after the plan was sent the last of those frames began.
    idle_ns: u64,
}

impl Trials {
    /// Call this when the plan has just been sent.
    pub fn new(plan: OverridePlan) -> Self {
        Self { plan, plan_sent_ns: now_ns(), current: None, frames_in_current: 0, idle_frames: 0, idle_ns: 0 }
    }

    /// Returns the trial of a frame that lies in only one, and has settled in it. `target` are the ergs to be changed.
    pub fn settled_trial(&mut self, frame: &LiveFrame, target: &[&TaggedErg]) -> Option<u32> {
        let trial_of = |erg: &TaggedErg| erg.tag.trial.filter(|_| erg.tag.generation == self.plan.generation);
        if target.is_empty() && self.current.is_none() {
            return None;
        }
        if !target.is_empty() && target.iter().all(|erg| trial_of(erg).is_none()) {
            if self.current.is_none() {
                self.idle_frames += 1;
                self.idle_ns = frame.start_ns().saturating_sub(self.plan_sent_ns);
            }
            return None;
        }

        let trials: HashSet<_> = frame.tagged_ergs.iter().filter_map(trial_of).collect();
        // A frame of copies alone has no tags, and is taken to continue the trial.
        let continued = self.current.filter(|_| self.frames_in_current < TURN_FRAMES);
        let trial = trials.iter().copied().max().or(continued)?;
        if self.current.replace(trial) != Some(trial) {
            self.frames_in_current = 0;
        }
        self.frames_in_current += 1;

        let has_settled = trials.len() <= 1 && self.frames_in_current > SETTLING_FRAMES;
        (has_settled && !frame.has_lost_records()).then_some(trial)
    }

    /// Returns the round that is under way, counted from 0.
    pub fn round(&self) -> Option<u32> {
        Some(self.current? / self.plan.trials_per_round())
    }

    /// Whether the target runs but takes part in no trial, as in a command buffer that is recorded once.
    pub fn seem_stuck(&self) -> bool {
        self.current.is_none() && self.idle_frames >= MAX_IDLE_FRAMES && self.idle_ns > SUSPICIOUS_IDLE_NS
    }

    /// Whether that has lasted long enough to give up.
    pub fn are_stuck(&self) -> bool {
        self.seem_stuck() && self.idle_ns >= MAX_IDLE_NS
    }
}
