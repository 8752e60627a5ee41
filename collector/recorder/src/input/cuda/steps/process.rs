//! Looks for the pattern of one process, and then counts its steps.

use std::ops::Range;

use ergscope_capture::pattern::{Event, MAX_EVENTS, Pattern, StepEnd};

use super::events::{Observed, OptimizerTurns};

/// After this many steps of an optimizer, more events would change nothing.
const CONCLUSIVE_OPTIMIZER_STEPS: usize = 8;
/// A search that fails is tried again once the events have grown by this factor.
const RETRY_GROWTH: f64 = 1.5;
/// The steps so far are in doubt once this many events, and more than they hold, have come without a further step.
const MIN_EVENTS_TO_DOUBT: u64 = 1000;

/// A step that has ended.
pub struct Step {
    pub number: u64,
    pub times_ns: Range<u64>,
}

#[derive(Default)]
pub struct ProcessSteps {
    pub rank: Option<u32>,
    /// Whether XLA runs in the process.
    pub uses_xla: bool,
    pub optimizer_turns: OptimizerTurns,
    pattern: Option<Pattern>,
    /// The events that the next search looks at. None are gathered while a pattern holds.
    history: Vec<Event>,
    history_since_ns: u64,
    optimizer_steps: usize,
    retry_at_events: usize,
    /// How many of the latest events have been added and not yet followed.
    held_events: usize,
    steps: u64,
    events_in_steps: u64,
    events_in_running_step: u64,
    /// When the running step began, and the latest end of its work so far.
    running_ns: Option<Range<u64>>,
}

impl ProcessSteps {
    pub fn has_pattern(&self) -> bool {
        self.pattern.is_some()
    }

    pub fn has_searched(&self) -> bool {
        self.retry_at_events > 0 || self.has_pattern()
    }

    /// Whether there is no pattern, or its loop has long been over. One that loads weights may have passed for steps.
    fn lacks_pattern(&self) -> bool {
        self.pattern.is_none() || self.events_in_running_step > self.events_in_steps.max(MIN_EVENTS_TO_DOUBT)
    }

    /// The steps of an optimizer replace any others, and are never replaced.
    pub fn is_searching(&self) -> bool {
        !self.pattern.as_ref().is_some_and(Pattern::has_optimizer)
            && (self.lacks_pattern() || self.optimizer_steps > 0)
    }

    pub fn add(&mut self, at_ns: u64, observed: &Observed) {
        self.held_events += observed.events.len();
        self.optimizer_steps += usize::from(observed.is_optimizer_step);
        if !self.is_searching() {
            self.history = Vec::new();
            return;
        }
        if self.history.len() + observed.events.len() > MAX_EVENTS {
            self.history.drain(..self.history.len() / 2);
            self.retry_at_events /= 2;
        }
        if self.history.is_empty() {
            self.history_since_ns = at_ns;
        }
        self.history.extend(&observed.events);
    }

    /// Forgets the first events like these, which have been added and not yet followed.
    pub fn take_back(&mut self, observed: &Observed) {
        self.held_events -= observed.events.len();
        for event in &observed.events {
            if let Some(position) = self.history.iter().position(|other| other == event) {
                self.history.remove(position);
            }
        }
    }

    /// Searches if the events reach back to `mature_ns`, or are conclusive. Returns whether it has found a new pattern.
    pub fn search(&mut self, mature_ns: u64, is_last_chance: bool) -> bool {
        let is_mature = self.history_since_ns <= mature_ns || self.history.len() >= MAX_EVENTS / 2;
        let is_due = (is_mature || self.optimizer_steps >= CONCLUSIVE_OPTIMIZER_STEPS)
            && self.history.len() >= self.retry_at_events;
        if self.history.is_empty() || !(is_due || is_last_chance) {
            return false;
        }
        self.retry_at_events =
            ((self.history.len() as f64 * RETRY_GROWTH).ceil() as usize).min(MAX_EVENTS * 3 / 4);
        let is_convincing = |pattern: &Pattern| {
            pattern.has_optimizer() || (self.lacks_pattern() && (is_mature || is_last_chance))
        };
        let Some(mut pattern) = Pattern::find(&self.history).filter(is_convincing) else { return false };

        // The steps whose work has been passed on already are lost to the capture, but later ones keep their numbers.
        let history = std::mem::take(&mut self.history);
        let passed = &history[..history.len().saturating_sub(self.held_events)];
        self.steps = passed.iter().filter_map(|event| pattern.follow(event)).count() as u64;
        self.pattern = Some(pattern);
        self.optimizer_steps = 0;
        self.retry_at_events = 0;
        self.events_in_steps = history.len() as u64;
        self.events_in_running_step = 0;
        true
    }

    /// Takes the next piece of work in its turn. Returns the steps that end before it and after it.
    pub fn follow(&mut self, at_ns: u64, observed: &Observed) -> (Option<Step>, Option<Step>) {
        self.held_events -= observed.events.len();
        // The kernels of a graph are one launch, so a step that ends among them ends with all of them.
        let follow = |event: &Event| self.pattern.as_mut()?.follow(event);
        let ends: Vec<Option<StepEnd>> = observed.events.iter().map(follow).collect();
        let ends_before = ends.first() == Some(&Some(StepEnd::Before));
        let ends_after = ends.iter().skip(ends_before.into()).any(Option::is_some);

        let before = ends_before.then(|| self.end_step()).flatten();
        let running_ns = self.running_ns.get_or_insert(at_ns..at_ns);
        running_ns.end = running_ns.end.max(observed.end_ns);
        self.events_in_running_step += observed.events.len() as u64;
        (before, ends_after.then(|| self.end_step()).flatten())
    }

    /// Returns the last step, if the end of the process has completed it.
    pub fn finish(&mut self) -> Option<Step> {
        self.pattern.as_ref().is_some_and(Pattern::is_in_tail).then(|| self.end_step()).flatten()
    }

    fn end_step(&mut self) -> Option<Step> {
        let times_ns = self.running_ns.clone()?;
        self.running_ns = Some(times_ns.end..times_ns.end);
        self.events_in_steps += std::mem::take(&mut self.events_in_running_step);
        self.steps += 1;
        Some(Step { number: self.steps - 1, times_ns })
    }
}
