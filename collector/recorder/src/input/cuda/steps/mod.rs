//! Ends steps in a program that marks none.
//!
//! A pattern shows only after several steps, and what has been passed on cannot be cut any more. So the work of a
//! process waits here until it has a pattern, or has waited too long. Each process has its own steps, and those of the
//! first rank are the capture's frames.

mod events;
mod process;

use std::collections::{BTreeMap, VecDeque};

use ergscope_model::SpanKind;
use events::{Observed, STEPS_THAT_SHOW_TURNS};
use process::{ProcessSteps, Step};

use super::CudaEvent;
use super::objects::CudaObjects;
use crate::frames::Consumer;
use crate::items::{ConnectionId, CpuSpan, Work};

/// Bounds the memory for the work that waits.
const MAX_HELD_ITEMS: usize = 300_000;

/// How long the work of a process is looked at, before a pattern without an optimizer is believed.
fn patience_ns(consumer: Consumer) -> u64 {
    match consumer {
        Consumer::WholeRun => 60_000_000_000,
        // Somebody is waiting for these frames.
        Consumer::FrameFilter | Consumer::TimeFilter => 3_000_000_000,
    }
}

struct Held {
    connection: ConnectionId,
    at_ns: u64,
    event: CudaEvent,
    observed: Observed,
}

pub struct StepFinder {
    consumer: Consumer,
    is_wanted: bool,
    processes: BTreeMap<ConnectionId, ProcessSteps>,
    /// The process whose steps are the frames.
    leader: Option<ConnectionId>,
    held: VecDeque<Held>,
    held_ergs: u64,
}

fn erg_count(event: &CudaEvent) -> u64 {
    if let CudaEvent::Work(Work::Launch(launch)) = event { launch.ergs.len() as u64 } else { 0 }
}

impl StepFinder {
    pub fn new(consumer: Consumer, is_wanted: bool) -> Self {
        Self {
            consumer,
            is_wanted,
            processes: BTreeMap::new(),
            leader: None,
            held: VecDeque::new(),
            held_ergs: 0,
        }
    }

    /// The program has frames of a better kind.
    pub fn give_up(&mut self) {
        self.is_wanted = false;
        self.processes.clear();
    }

    pub fn set_rank(&mut self, connection: ConnectionId, rank: u32) {
        self.processes.entry(connection).or_default().rank = Some(rank);
    }

    pub fn held_ergs(&self) -> u64 {
        self.held_ergs
    }

    pub fn held_since_ns(&self) -> Option<u64> {
        self.held.front().map(|held| held.at_ns)
    }

    pub fn add(&mut self, connection: ConnectionId, at_ns: u64, event: CudaEvent) {
        let mut observed = Observed::default();
        match &event {
            CudaEvent::FrameRangeBegin => self.give_up(),
            CudaEvent::Work(work) if self.is_wanted => {
                let process = self.processes.entry(connection).or_default();
                process.uses_xla |= events::is_of_xla(work);
                observed = events::observe(work, process.uses_xla);
                if observed.is_optimizer_step && process.optimizer_turns.is_first_of_two(work) {
                    observed = Observed::default();
                    // The very first step was one of these too, which could not be known then.
                    if process.optimizer_turns.count == STEPS_THAT_SHOW_TURNS {
                        let own = self.held.iter_mut().filter(|held| held.connection == connection);
                        let mut steps = own.filter(|held| held.observed.is_optimizer_step);
                        if let Some((first, _second)) = steps.next().zip(steps.next()) {
                            process.take_back(&std::mem::take(&mut first.observed));
                        }
                    }
                }
                process.add(at_ns, &observed);
            }
            _ => {}
        }
        self.held_ergs += erg_count(&event);
        self.held.push_back(Held { connection, at_ns, event, observed });
    }

    /// Returns what need not wait any longer, with the ends of steps in it. Everything up to `known_until_ns` has been
    /// added, which is `u64::MAX` at the end.
    pub fn release(&mut self, known_until_ns: u64, objects: &mut CudaObjects) -> Vec<CudaEvent> {
        let is_end = known_until_ns == u64::MAX;
        let is_full = self.held.len() > MAX_HELD_ITEMS;
        let mature_ns =
            if is_full { known_until_ns } else { known_until_ns.saturating_sub(patience_ns(self.consumer)) };
        let mut output = Vec::new();
        self.search(mature_ns, is_end, &mut output);

        while let Some(held) = self.held.front() {
            let is_overdue = is_end
                || held.at_ns + patience_ns(self.consumer) <= known_until_ns
                || self.held.len() > MAX_HELD_ITEMS;
            if !is_overdue && self.must_wait(held) {
                break;
            }
            if let Some(held) = self.held.pop_front() {
                self.pass(held, objects, &mut output);
            }
        }
        if is_end {
            let last_steps: Vec<_> = self
                .processes
                .iter_mut()
                .map(|(&connection, process)| (connection, process.finish()))
                .collect();
            for (connection, step) in last_steps {
                self.end_step(connection, step, objects, &mut output);
            }
        }
        output
    }

    fn search(&mut self, mature_ns: u64, is_end: bool, output: &mut Vec<CudaEvent>) {
        let found: Vec<_> = (self.processes.iter_mut())
            .filter_map(|(&connection, process)| {
                process.search(mature_ns, is_end).then_some((process.rank, connection))
            })
            .collect();
        let first = found.iter().min_by_key(|(rank, connection)| (rank.unwrap_or(u32::MAX), *connection));
        if let Some(&(_, connection)) = first
            && self.leader.is_none_or(|leader| found.iter().any(|&(_, connection)| connection == leader))
        {
            self.leader.get_or_insert(connection);
            output.push(CudaEvent::PatternFound);
        }
    }

    fn must_wait(&self, held: &Held) -> bool {
        let process = self.processes.get(&held.connection).filter(|_| !held.observed.events.is_empty());
        // A filter that goes by time has no use for late steps, and must not lag for ever.
        let has_had_its_chance =
            |process: &ProcessSteps| self.consumer == Consumer::TimeFilter && process.has_searched();
        process.is_some_and(|process| process.is_searching() && !has_had_its_chance(process))
    }

    fn pass(&mut self, held: Held, objects: &mut CudaObjects, output: &mut Vec<CudaEvent>) {
        self.held_ergs -= erg_count(&held.event);
        let process = self.processes.get_mut(&held.connection).filter(|_| !held.observed.events.is_empty());
        let (before, after) =
            process.map_or((None, None), |process| process.follow(held.at_ns, &held.observed));
        self.end_step(held.connection, before, objects, output);
        output.push(held.event);
        self.end_step(held.connection, after, objects, output);
    }

    fn end_step(
        &self,
        connection: ConnectionId,
        step: Option<Step>,
        objects: &mut CudaObjects,
        output: &mut Vec<CudaEvent>,
    ) {
        let Some(Step { number, times_ns }) = step else { return };
        if self.processes.values().filter(|process| process.has_pattern()).count() > 1 {
            let span = CpuSpan {
                thread: objects.steps(connection),
                name: format!("Step {number}").into(),
                kind: SpanKind::Step,
                start_ns: times_ns.start,
                end_ns: times_ns.end,
                submit: None,
                caller: None,
            };
            output.extend(objects.new_definitions.drain(..).map(CudaEvent::Definition));
            output.push(CudaEvent::Work(Work::Span(span)));
        }
        if self.leader == Some(connection) {
            output.push(CudaEvent::StepEnd { connection, number, at_ns: times_ns.end });
        }
    }
}
