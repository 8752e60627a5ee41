//! What the recorder wants changed in the running program, and what a probe made of it.

use std::collections::HashSet;
use std::sync::Arc;

use ergscope_model::experiment::Change;
use serde::{Deserialize, Serialize};

use crate::edits::Edit;
use crate::hash;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct OverridePlan {
    /// It rises with any change but one of `keys`.
    pub generation: u32,
    /// By [`crate::variants::digest`]. Of several for one shader, the last that the driver takes runs.
    pub edits: Vec<(u64, Edit)>,
    /// While an edit is measured, these edits run in place of `edits` in one turn of each round.
    pub baseline: Option<Vec<(u64, Edit)>>,
    pub changes: Vec<Change>,
    /// Those of the ergs to change. `None` for all.
    pub keys: Option<HashSet<u64>>,
    /// Whether `keys` were chosen for a program that had issued no indirect command, and so may hold what feeds one.
    pub assumes_no_indirect: bool,
    /// How many times the user has requested snapshots.
    pub snapshot_requests: u32,
    /// What the latest of those requests was for.
    pub snapshot_request: ergscope_model::targets::Wish,
}

impl OverridePlan {
    pub fn trials_per_round(&self) -> u32 {
        if self.baseline.is_some() { 2 } else { self.changes.len() as u32 + 1 }
    }

    pub fn change_in(&self, trial: u32) -> Option<Change> {
        self.changes.get(self.shuffled(trial).checked_sub(1)?).copied()
    }

    pub fn runs_baseline_in(&self, trial: u32) -> bool {
        self.baseline.is_some() && self.shuffled(trial) == 0
    }

    /// The first round begins without a change. The others are shuffled, so that neither the program's own rhythms
    /// nor the after-effects of one change keep falling on another.
    fn shuffled(&self, trial: u32) -> usize {
        let count = self.trials_per_round() as usize;
        let round = trial as usize / count;
        let mut position = trial as usize % count;
        let mut dice = if round == 0 { 0 } else { hash(round) as usize };
        // Follows one position through Fisher and Yates's swaps.
        for first in 0..count {
            let other = first + dice % (count - first);
            dice /= count - first;
            position = if position == first {
                other
            } else if position == other {
                first
            } else {
                position
            };
        }
        position
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum OverrideResult {
    Untouched,
    Changed,
    /// With the reason.
    Failed(Arc<str>),
}

/// An erg that runs shaders, as the probe saw it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OverrideTag {
    /// The key of its program, and that of its program in its place among the passes.
    pub program_key: u64,
    pub pass_key: u64,
    /// Of the plan under which it was recorded.
    pub generation: u32,
    /// `None` if it takes no part in an experiment.
    pub trial: Option<u32>,
    pub result: OverrideResult,
    /// Whether it may do transform feedback that its code does not show, as in OpenGL.
    pub may_use_transform_feedback: bool,
}

/// Whether a command takes its arguments, or a count, from a buffer that the GPU may have written.
pub fn is_indirect(command: &str) -> bool {
    const PARTS: [&str; 6] = [
        "Indirect",
        "GeneratedCommands",
        "DispatchGraph",
        "DrawTransformFeedback",
        "DrawCommands",
        "CallCommandList",
    ];
    PARTS.iter().any(|part| command.contains(part))
}
