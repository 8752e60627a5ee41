//! What the recorder wants changed in the running program, and whose turn it is.
//!
//! The probe counts an experiment's turns itself, since an order would come frames too late. It marks each erg with
//! what it did, so the recorder goes by what ran.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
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
    pub changes: Vec<Change>,
    /// Those of the ergs to change. `None` for all.
    pub keys: Option<HashSet<u64>>,
    /// How often snapshots have been asked for, and of what the last time.
    pub snapshots: (u32, ergscope_model::targets::Wish),
}

impl Plan {
    /// The first round begins without a change. The others are shuffled, so that neither the program's own rhythms
    /// nor the after-effects of one change keep falling on another.
    pub fn change_in(&self, turn: u32) -> Option<Change> {
        let count = self.changes.len() + 1;
        let (round, mut position) = (turn as usize / count, turn as usize % count);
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
        Some(self.changes[position.checked_sub(1)?])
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
            let frames = arming::frame().checked_sub(start).filter(|_| !plan.changes.is_empty());
            Self { plan, turn: frames.map(|frames| (frames / TURN_FRAMES) as u32) }
        })
    }

    /// An erg's mark so far, and the change that it is to get. `place` stands for the passes around it.
    pub fn mark(&self, program: Option<ObjectId>, place: u64) -> (Mark, Option<Change>) {
        // Each probe of each process numbers its objects from 0.
        static OWNER: LazyLock<u64> =
            LazyLock::new(|| hash((std::process::id(), &raw const CURRENT as usize)));
        let program = hash((*OWNER, program));
        let (place, Plan { generation, keys, .. }) = (hash((program, place)), &*self.plan);
        let is_wanted = keys.as_ref().is_none_or(|keys| keys.contains(&program) || keys.contains(&place));
        let change = self.turn.filter(|_| is_wanted).and_then(|turn| self.plan.change_in(turn));
        (Mark { program, place, generation: *generation, turn: self.turn, fate: Fate::Untouched }, change)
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
