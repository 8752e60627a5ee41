//! What the recorder wants changed in the running program, and what a probe made of it.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use ergscope_model::experiment::Change;
use serde::{Deserialize, Serialize};

use crate::edits::Edit;

/// Set by `--live` and `--experiment`. Without it, a probe keeps nothing from which to make variants.
pub const STEERING_VARIABLE: &str = "ERGSCOPE_STEERING";

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Plan {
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
    /// How often snapshots have been asked for, and of what the last time.
    pub snapshots: (u32, ergscope_model::targets::Wish),
}

impl Plan {
    pub fn turns_per_round(&self) -> u32 {
        if self.baseline.is_some() { 2 } else { self.changes.len() as u32 + 1 }
    }

    pub fn change_in(&self, turn: u32) -> Option<Change> {
        self.changes.get(self.shuffled(turn).checked_sub(1)?).copied()
    }

    pub fn runs_baseline_in(&self, turn: u32) -> bool {
        self.baseline.is_some() && self.shuffled(turn) == 0
    }

    /// The first round begins without a change. The others are shuffled, so that neither the program's own rhythms
    /// nor the after-effects of one change keep falling on another.
    fn shuffled(&self, turn: u32) -> usize {
        let count = self.turns_per_round() as usize;
        let round = turn as usize / count;
        let mut position = turn as usize % count;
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
pub enum Fate {
    Untouched,
    Changed,
    /// With the reason.
    Missed(Arc<str>),
}

/// An erg that runs shaders, as the probe saw it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    /// The key of its program, and that of its program in its place among the passes.
    pub program: u64,
    pub place: u64,
    /// Of the plan under which it was recorded.
    pub generation: u32,
    /// `None` if it takes no part in an experiment.
    pub turn: Option<u32>,
    pub fate: Fate,
    /// Whether it may do transform feedback that its code does not show, as in OpenGL.
    pub feeds_back: bool,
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

/// The same in every process of one build.
pub fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
