//! What the recorder wants changed in the running program, and whose turn it is.
//!
//! The probe counts an experiment's turns itself, since an order would come frames too late. It marks each erg with
//! what it did, so the recorder goes by what ran.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, PoisonError, RwLock};

use ergscope_model::experiment::{Change, TURN_FRAMES};
use serde::{Deserialize, Serialize};

use crate::arming;
use crate::edits::Edit;
use crate::record::ObjectId;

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

static HAS_MET_INDIRECT: AtomicBool = AtomicBool::new(false);
/// Before this frame, a buffer may hold the results of ergs that were changed as if nothing were indirect.
static TRUSTED_FROM_FRAME: AtomicU64 = AtomicU64::new(0);

/// Notes a command that the program is about to issue, and returns whether it must be left out.
///
/// A program's first indirect command may come in the middle of an experiment, after its feeder has been changed. The
/// recorder would hear of that too late. So the probe stops changing ergs at once, and leaves indirect commands out
/// until their feeders have run as they were built.
pub fn holds_back(command: &str) -> bool {
    if !is_indirect(command) {
        return false;
    }
    if !HAS_MET_INDIRECT.load(Relaxed) {
        HAS_MET_INDIRECT.store(true, Relaxed);
    }
    arming::frame() < TRUSTED_FROM_FRAME.load(Relaxed)
}

/// Returns whether a plan that assumes no indirect command may change one more erg.
fn may_change_unguarded() -> bool {
    let may_change = !HAS_MET_INDIRECT.load(Relaxed);
    let trusted_from = arming::frame() + arming::LEAD_FRAMES;
    if may_change && TRUSTED_FROM_FRAME.load(Relaxed) < trusted_from {
        TRUSTED_FROM_FRAME.fetch_max(trusted_from, Relaxed);
    }
    may_change
}

/// With the frame in which its first turn began.
static CURRENT: LazyLock<RwLock<(Arc<Plan>, u64)>> = LazyLock::new(RwLock::default);

pub fn is_on() -> bool {
    static IS_ON: LazyLock<bool> = LazyLock::new(|| std::env::var_os(STEERING_VARIABLE).is_some());
    *IS_ON
}

pub(crate) fn adopt(plan: Plan) {
    crate::snapshots::ask(plan.snapshots.0, &plan.snapshots.1);
    let mut current = CURRENT.write().unwrap_or_else(PoisonError::into_inner);
    let start = if plan.generation == current.0.generation { current.1 } else { arming::frame() + 1 };
    *current = (Arc::new(plan), start);
}

/// The same in every process of one build.
pub fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// The plan, and the turn of the frame that is being made.
pub struct Now {
    pub plan: Arc<Plan>,
    pub turn: Option<u32>,
}

impl Now {
    /// `None` unless the probe is steered. Once the recorder has gone, the program runs as it was built.
    #[inline]
    pub fn get() -> Option<Self> {
        (is_on() && !arming::is_stopped()).then(|| {
            let (plan, start) = CURRENT.read().unwrap_or_else(PoisonError::into_inner).clone();
            let frames = arming::frame().checked_sub(start).filter(|_| plan.turns_per_round() > 1);
            Self { plan, turn: frames.map(|frames| (frames / TURN_FRAMES) as u32) }
        })
    }

    /// An erg's mark so far, and the change that it is to get. `place` stands for the passes around it.
    pub fn mark(&self, program: Option<ObjectId>, place: u64) -> (Mark, Option<Change>) {
        // Each probe of each process numbers its objects from 0.
        static OWNER: LazyLock<u64> =
            LazyLock::new(|| hash((std::process::id(), &raw const CURRENT as usize)));
        let program = hash((*OWNER, program));
        let place = hash((program, place));
        let Plan { generation, keys, .. } = &*self.plan;
        let is_wanted = keys.as_ref().is_none_or(|keys| keys.contains(&program) || keys.contains(&place));
        let change = self.turn.filter(|_| is_wanted).and_then(|turn| self.plan.change_in(turn));
        let change = change.filter(|_| !self.plan.assumes_no_indirect || may_change_unguarded());
        let mark = Mark {
            program,
            place,
            generation: *generation,
            turn: self.turn,
            fate: Fate::Untouched,
            feeds_back: false,
        };
        (mark, change)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_round_has_each_turn_once_in_an_order_of_its_own() {
        let plan = Plan { changes: Change::ALL.to_vec(), ..Plan::default() };
        let rounds: Vec<Vec<_>> =
            (0..10).map(|round| (0..6).map(|turn| plan.change_in(6 * round + turn)).collect()).collect();
        assert!(rounds[0][0].is_none() && rounds.iter().collect::<HashSet<_>>().len() > 7);
        assert!(rounds.iter().all(|round| round.iter().collect::<HashSet<_>>().len() == 6));
    }
}
