//! Finds the steps of a program that marks none, as the repetition in what it launches.
//!
//! Recordings and imports follow the same rules. They turn one process's work into [`Event`]s in the order of the
//! launches, let [`Pattern::find`] look at some of them, and then show all of them to [`Pattern::follow`].

mod levels;
mod repetition;
pub mod rounds;

use std::hash::{DefaultHasher, Hash, Hasher};

use levels::Level;

/// [`Pattern::find`] should be given this many events at most. It needs 300 bytes for each.
pub const MAX_EVENTS: usize = 200_000;

/// Something that a process did. Compiling and autotuning are best left out, because they repeat and are no steps.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Event {
    /// A hash that is equal for events that do the same.
    token: u64,
    kind: EventKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum EventKind {
    Kernel { duration_ns: u64, has_module: bool },
    Transfer,
    Wait,
    OptimizerStep,
    CompiledProgram,
}

impl Event {
    fn new(kind: EventKind, identity: impl Hash) -> Self {
        let mut hasher = DefaultHasher::new();
        (std::mem::discriminant(&kind), identity).hash(&mut hasher);
        Self { token: hasher.finish(), kind }
    }

    /// A kernel, a dispatch or a draw. Its module tells a model's layers apart, which would else look like steps.
    pub fn kernel(name: impl Hash, module: Option<impl Hash>, duration_ns: u64) -> Self {
        Self::new(EventKind::Kernel { duration_ns, has_module: module.is_some() }, (name, module))
    }

    /// A copy or a memset.
    pub fn transfer(name: impl Hash) -> Self {
        Self::new(EventKind::Transfer, name)
    }

    /// A call in which the CPU waited for the GPU.
    pub fn wait() -> Self {
        Self::new(EventKind::Wait, ())
    }

    /// The end of a range, if a framework ends such a range in every step: that of PyTorch's optimizer, or that of one
    /// of XLA's programs.
    pub fn range_end(name: &str) -> Option<Self> {
        if name.starts_with("Optimizer.step#") {
            Some(Self::new(EventKind::OptimizerStep, name))
        } else {
            name.contains("XlaModule:").then(|| Self::compiled_program(name))
        }
    }

    /// The end of one run of a program that XLA has compiled.
    pub fn compiled_program(name: impl Hash) -> Self {
        Self::new(EventKind::CompiledProgram, name)
    }
}

/// Where a step ends, as seen from one event.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StepEnd {
    Before,
    After,
}

/// The repetition in a process's events, and how far the running step has got.
#[derive(Debug, Clone)]
pub struct Pattern {
    /// The tokens of the first and of the last event that come once in every step.
    first_token: u64,
    last_token: u64,
    /// How many events follow the last of those within its step.
    tail_length: usize,
    has_optimizer: bool,
    /// How many events of the tail are still to come, once the running step has got that far.
    remaining_tail: Option<usize>,
}

impl Pattern {
    /// Returns `None` if the events do not repeat. It places the steps' ends best if they begin at the program's start.
    pub fn find(events: &[Event]) -> Option<Self> {
        let level = levels::of_steps(events)?;
        let Level { first, last, has_optimizer, .. } = &level;
        // A step from the middle is past the warm-up.
        let step = (first.len() - 1) / 2;
        let between = first[step + 1].saturating_sub(last[step] + 1);
        // What led up to the first step's first token in the same way as to a later step's belongs to the step.
        let leading_up_to = |position: usize| events[..position].iter().rev().map(|event| event.token);
        let pairs = leading_up_to(first[0]).zip(leading_up_to(first[step + 1]));
        let head_length = pairs.take(between).take_while(|(at_start, later)| at_start == later).count();
        Some(Self {
            first_token: events[first[0]].token,
            last_token: events[last[0]].token,
            tail_length: between - head_length,
            has_optimizer: *has_optimizer,
            remaining_tail: None,
        })
    }

    /// Whether these are the steps of an optimizer, which leaves no doubt that they are the program's main loop.
    pub fn has_optimizer(&self) -> bool {
        self.has_optimizer
    }

    /// Says whether a step ends at this event. Call it for every event, in order.
    pub fn follow(&mut self, event: &Event) -> Option<StepEnd> {
        let begins_step = event.token == self.first_token || event.token == self.last_token;
        let was_cut_short = begins_step && self.remaining_tail.take().is_some();
        self.remaining_tail = match self.remaining_tail {
            _ if event.token == self.last_token => Some(self.tail_length),
            remaining => remaining.map(|events| events - 1),
        };
        if was_cut_short {
            Some(StepEnd::Before)
        } else {
            self.remaining_tail.take_if(|events| *events == 0).map(|_| StepEnd::After)
        }
    }

    /// Whether the running step is all but complete, so that the end of the events ends it.
    pub fn is_in_tail(&self) -> bool {
        self.remaining_tail.is_some()
    }
}
