//! Overrides: what the recorder wants changed in the running program, and what a probe did about it.
//!
//! An override is a user's edit of a shader, or one of an experiment's changes. To measure them, time is cut into
//! trials of a few frames. A round of trials has one for each change, and one without any.

use std::collections::HashSet;
use std::sync::Arc;

use ergscope_model::experiment::Change;
use serde::{Deserialize, Serialize};

use crate::edits::Edit;
use crate::hash;

/// All the overrides that are to be in effect.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct OverridePlan {
    /// A number that rises whenever anything but `keys` changes.
    pub generation: u32,
    /// Each edit, with the [`crate::variants::digest`] of the shader that it replaces. Of several edits for one
    /// shader, the last that the driver takes runs.
    pub edits: Vec<(u64, Edit)>,
    /// While an edit is measured, these edits run in place of `edits` in one trial of each round.
    pub baseline: Option<Vec<(u64, Edit)>>,
    /// The changes that an experiment tries.
    pub changes: Vec<Change>,
    /// The `program_key`s and `pass_key`s of the ergs to change, or `None` to change all ergs.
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

    /// Returns which of its round's alternatives a trial runs, where 0 is the one without a change.
    ///
    /// The first round is in order. The others are shuffled, so that neither the program's own rhythms nor the
    /// after-effects of one change keep falling on another.
    fn shuffled(&self, trial: u32) -> usize {
        let count = self.trials_per_round() as usize;
        let round = trial as usize / count;
        let mut position = trial as usize % count;
        let mut random = if round == 0 { 0 } else { hash(round) as usize };
        // Follows one position through Fisher and Yates's swaps.
        for first in 0..count {
            let other = first + random % (count - first);
            random /= count - first;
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

/// What an override did to an erg.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum OverrideResult {
    Untouched,
    Changed,
    /// The erg should have been changed, but could not be, for this reason.
    Failed(Arc<str>),
}

/// What a probe notes about each erg that runs shaders, while overrides are enabled.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OverrideTag {
    /// A key for the erg's program that differs between processes.
    pub program_key: u64,
    /// A key for that program within the passes around the erg.
    pub pass_key: u64,
    /// The generation of the plan under which the erg was recorded.
    pub generation: u32,
    /// The number of the erg's trial, or `None` if it takes no part in an experiment.
    pub trial: Option<u32>,
    pub result: OverrideResult,
    /// Whether the erg may do transform feedback that its code does not show, as in OpenGL.
    pub may_use_transform_feedback: bool,
}

/// Whether a command takes its arguments, or a count, from a buffer that the GPU may have written.
pub fn is_indirect(command: &str) -> bool {
    const NAME_FRAGMENTS: [&str; 6] = [
        "Indirect",
        "GeneratedCommands",
        "DispatchGraph",
        "DrawTransformFeedback",
        "DrawCommands",
        "CallCommandList",
    ];
    NAME_FRAGMENTS.iter().any(|fragment| command.contains(fragment))
}
