//! Chooses among nested loops the one whose turns are steps.
//!
//! Layers repeat within a batch, batches within a step that accumulates gradients, and steps within an epoch. The tokens
//! of one such level occur about equally often.

use super::repetition::{self, Repetition};
use super::{Event, EventKind};

/// Tokens belong to one level unless one occurs this many times as often as another.
const MIN_LEVEL_RATIO: f64 = 1.6;
/// A loop around the layers has work of its own: an embedding, a loss. With fewer kernels, and fewer than a
/// layer has, it only logs.
const MIN_OWN_KERNELS: usize = 3;
/// No model has more layers than this, so a loop around more turns is an epoch.
const MAX_LAYERS: usize = 256;

/// One loop of the program.
pub struct Level {
    /// The positions of the first and of the last token that come once in every turn. Both lists are equally long.
    pub first: Vec<usize>,
    pub last: Vec<usize>,
    pub has_optimizer: bool,
    has_compiled_program: bool,
    covers_work: bool,
    own_kernels: usize,
    kernels_in_turn: usize,
    /// Whether a turn may be a layer: nothing names modules, and the CPU does not wait for the turn's result.
    may_be_layer: bool,
}

impl Level {
    fn new(events: &[Event], tokens: &[Repetition]) -> Option<Self> {
        // A few tokens also occur in the setup, or are missing from the first turn. Most give the true count.
        let by_count = tokens.chunk_by(|one, other| one.positions.len() == other.positions.len());
        let anchors = by_count.rev().max_by_key(|anchors| anchors.len())?;
        // An optimizer's range stops coming once the step is replayed as a graph, and its kernels do not.
        let has_work = anchors.iter().any(|anchor| anchor.kind != EventKind::OptimizerStep);
        let anchors: Vec<_> =
            anchors.iter().filter(|anchor| !has_work || anchor.kind != EventKind::OptimizerStep).collect();
        let middle = (anchors[0].positions.len() - 1) / 2;
        let first = anchors.iter().min_by_key(|anchor| anchor.positions[middle])?;
        let in_same_turn = |anchor: &&&Repetition| anchor.positions[middle] < first.positions[middle + 1];
        let last = anchors.iter().filter(in_same_turn).max_by_key(|anchor| anchor.positions[middle])?;
        let rules_out_layer = |event: &Event| {
            matches!(event.kind, EventKind::Wait | EventKind::Kernel { has_module: true, .. })
        };
        Some(Self {
            first: first.positions.clone(),
            last: last.positions.clone(),
            has_optimizer: tokens.iter().any(|token| token.kind == EventKind::OptimizerStep),
            has_compiled_program: tokens.iter().any(|token| token.kind == EventKind::CompiledProgram),
            covers_work: tokens.iter().any(|token| token.covers_work)
                && repetition::is_done_often_enough(events, first.usual_cycle.clone()),
            own_kernels: tokens.iter().filter(|token| matches!(token.kind, EventKind::Kernel { .. })).count(),
            kernels_in_turn: events[first.usual_cycle.clone()]
                .iter()
                .filter(|event| matches!(event.kind, EventKind::Kernel { .. }))
                .count(),
            may_be_layer: !events[first.usual_cycle.clone()].iter().any(rules_out_layer),
        })
    }

    fn turns(&self) -> usize {
        self.first.len()
    }
}

/// Whether an optimizer's last kernel goes on running after its ranges have ceased, as it does in a graph.
fn runs_on_unmarked(events: &[Event], optimizer: &Repetition) -> bool {
    let (marked, later) = events.split_at(optimizer.positions.last().copied().unwrap_or(0));
    let last_kernel = marked.iter().rfind(|event| matches!(event.kind, EventKind::Kernel { .. }));
    let later_runs =
        later.iter().filter(|event| last_kernel.is_some_and(|kernel| kernel.token == event.token));
    later_runs.count() >= optimizer.positions.len()
}

/// Returns the program's loops, the innermost first.
fn find_all(events: &[Event]) -> Vec<Level> {
    let mut tokens = repetition::find_all(events);
    // A loop in the setup may turn as often as the main loop, and must not be mixed into it.
    tokens.retain(|token| token.covers_work || token.kind == EventKind::OptimizerStep);
    tokens.retain(|token| token.kind != EventKind::OptimizerStep || !runs_on_unmarked(events, token));
    let same_level = |more: &Repetition, fewer: &Repetition| {
        (more.positions.len() as f64) < MIN_LEVEL_RATIO * fewer.positions.len() as f64
    };
    tokens.chunk_by(same_level).filter_map(|tokens| Level::new(events, tokens)).collect()
}

/// Returns the loop whose turns are steps, if there is one.
pub fn of_steps(events: &[Event]) -> Option<Level> {
    let mut levels = find_all(events);
    let marked = levels.iter().position(|level| level.has_optimizer);
    if let Some(position) = marked.or_else(|| levels.iter().position(|level| level.has_compiled_program)) {
        return Some(levels.swap_remove(position));
    }
    levels.into_iter().filter(|level| level.covers_work).reduce(|inner, outer| {
        let is_around_layers = inner.may_be_layer
            && outer.own_kernels >= MIN_OWN_KERNELS.min(inner.kernels_in_turn)
            && inner.turns() <= MAX_LAYERS * outer.turns();
        if is_around_layers { outer } else { inner }
    })
}
