//! Divides one gap into stretches, each with its cause. `docs/numbers.md` gives the rules.

use std::collections::BinaryHeap;
use std::ops::Range;

use ergscope_api::idle::IdleCause;
use ergscope_index::{Index, SpanRecord, optional_id};
use ergscope_model::SpanKind;

use super::gpus::Work;
use super::host::Host;
use super::signs::{Call, Role, Signs};
use super::{Evidence, Reason, Stretch};

/// The GPU takes no longer than this to go from one piece of queued work to the next.
const MAX_NS_BETWEEN_QUEUED_WORK: u64 = 20_000;
/// Work that is launched to an idle GPU starts within this time.
const MAX_LAUNCH_LATENCY_NS: u64 = 100_000;
/// A framework takes no longer than this from one launch to the next, unless it does other work.
const MAX_LAUNCH_OVERHEAD_NS: u64 = 250_000;
/// A thread is first sampled when it has not launched for this long. A gap that is shorter counts as short.
const SAMPLING_DELAY_NS: u64 = 1_000_000;
/// Samples grow rarer in a long pause, and the last may lie up to one part in this many before its end.
const MAX_UNSAMPLED_PART: u64 = 12;

pub struct Gap {
    /// The work that ended last before the gap, and that which ends the gap.
    pub previous: Work,
    pub next: Work,
}

/// Where clues overlap, the first of these causes counts.
const PRECEDENCE: [IdleCause; 10] = [
    IdleCause::Profiler,
    IdleCause::Compile,
    IdleCause::Upload,
    IdleCause::Allocation,
    IdleCause::Synchronisation,
    IdleCause::Display,
    IdleCause::Input,
    IdleCause::Collective,
    IdleCause::Launches,
    IdleCause::Host,
];

/// A time for which something speaks for a cause.
struct Clue {
    ns: Range<u64>,
    reason: Reason,
    /// Of the clues at one time, the one with the highest weight counts, and of those the innermost.
    weight: usize,
}

impl Clue {
    fn new(ns: Range<u64>, reason: Reason) -> Self {
        let rank = PRECEDENCE.iter().rev().position(|&cause| cause == reason.cause);
        Self { ns, reason, weight: 2 * (1 + rank.unwrap_or(0)) }
    }
}

pub struct Explainer<'a> {
    index: &'a Index,
    signs: &'a Signs,
    host: Host<'a>,
    /// The stretches of the last gap, in order.
    pub stretches: Vec<Stretch>,
    clues: Vec<Clue>,
    /// The stretches of the last gap as its clues have them.
    observed: Vec<Stretch>,
    /// The weight and the position of each clue that has begun.
    open_clues: BinaryHeap<(usize, usize)>,
}

impl<'a> Explainer<'a> {
    pub fn new(index: &'a Index, signs: &'a Signs, host: Host<'a>) -> Self {
        Self {
            index,
            signs,
            host,
            stretches: Vec::new(),
            clues: Vec::new(),
            observed: Vec::new(),
            open_clues: BinaryHeap::new(),
        }
    }

    fn launch_of(&self, work: &Work) -> Option<&'a SpanRecord> {
        Some(&self.index.spans()[self.index.launch_of(work.erg?)? as usize])
    }

    fn add(&mut self, ns: Range<u64>, reason: Reason) {
        let tree = self.index.call_tree();
        let line_of = |reason: Reason| tree.attribution(reason.caller).line;
        match self.stretches.last_mut() {
            _ if ns.is_empty() => {}
            Some(last) if last.reason.cause == reason.cause && line_of(last.reason) == line_of(reason) => {
                last.ns.end = ns.end;
            }
            _ => self.stretches.push(Stretch { ns, reason }),
        }
    }

    pub fn leave_unexplained(&mut self, gap: &Gap) {
        self.stretches.clear();
        self.add(gap.previous.end_ns..gap.next.start_ns, Reason::UNKNOWN);
    }

    /// Fills `stretches`, which cover the gap exactly. Gaps must come in the order of time. Nothing is billed to
    /// a call that returned before `oldest_ns`.
    pub fn explain(&mut self, gap: &Gap, oldest_ns: u64) {
        let Some(launch) = self.launch_of(&gap.next) else { return self.leave_unexplained(gap) };
        self.stretches.clear();
        let ns = gap.previous.end_ns..gap.next.start_ns;
        let launched_ns = match launch.end_ns() {
            end_ns if end_ns <= ns.start => ns.start,
            end_ns if end_ns + MAX_LAUNCH_LATENCY_NS >= ns.end => ns.end,
            end_ns => end_ns,
        };
        if launched_ns > ns.start {
            self.host.advance_to(&(ns.start..launched_ns));
            self.host.forget_lost_leads_before(oldest_ns);
            self.explain_late_launch(gap, launch, ns.start..launched_ns);
        }
        if launched_ns < ns.end {
            let cause = self.cause_of_late_start(gap, ns.end - launched_ns);
            let caller = launch.caller().or_else(|| self.caller_of(&gap.next));
            let evidence = (cause == IdleCause::Launches).then_some(Evidence::Span(launch.name));
            self.add(launched_ns..ns.end, Reason { cause, caller, evidence });
        }
    }

    fn caller_of(&self, work: &Work) -> Option<u32> {
        optional_id(self.index.group_of(work.erg?).caller)
    }

    /// Why work that had been launched did not start for some time.
    fn cause_of_late_start(&self, gap: &Gap, wait_ns: u64) -> IdleCause {
        let is_collective =
            |work: &Work| work.erg.is_some_and(|erg| self.signs.role(self.index, erg) == Role::Collective);
        if wait_ns <= MAX_NS_BETWEEN_QUEUED_WORK {
            IdleCause::Launches
        } else if is_collective(&gap.previous) || is_collective(&gap.next) {
            IdleCause::Collective
        } else if gap.previous.track != gap.next.track && wait_ns == gap.next.start_ns - gap.previous.end_ns {
            IdleCause::OtherQueue
        } else {
            IdleCause::Unknown
        }
    }

    /// Explains the time in which the GPU was idle and the next work had not been launched.
    fn explain_late_launch(&mut self, gap: &Gap, launch: &SpanRecord, ns: Range<u64>) {
        let caller = launch.caller().or_else(|| self.caller_of(&gap.next));
        let launching =
            Reason { cause: IdleCause::Launches, caller, evidence: Some(Evidence::Span(launch.name)) };
        self.gather_clues(gap, launch, launching, &ns);
        self.observe(&ns, Reason { cause: IdleCause::Host, caller, evidence: None });

        let observed = std::mem::take(&mut self.observed);
        let other_work = observed.iter().filter(|stretch| stretch.reason.cause == IdleCause::Host);
        let other_work_ns: u64 = other_work.map(|stretch| stretch.ns.end - stretch.ns.start).sum();
        for Stretch { ns, reason } in observed.iter().cloned() {
            match reason.cause {
                IdleCause::Launches => self.add_after_lost_lead(ns, reason),
                IdleCause::Host if other_work_ns <= MAX_LAUNCH_OVERHEAD_NS => {
                    self.add_after_lost_lead(ns, launching)
                }
                IdleCause::Host if other_work_ns < SAMPLING_DELAY_NS => self.add_after_lost_lead(ns, reason),
                IdleCause::Synchronisation | IdleCause::Upload | IdleCause::Profiler => {
                    // The idle time within a waiting call must not be billed to it again afterwards.
                    self.host.bill_to_lost_lead(ns.end - ns.start);
                    self.add(ns, reason);
                }
                _ => self.add(ns, reason),
            }
        }
        self.observed = observed;
    }

    /// Adds a short stretch. As far as a waiting call has used up the CPU's lead, the stretch is that call's doing.
    fn add_after_lost_lead(&mut self, mut ns: Range<u64>, reason: Reason) {
        while !ns.is_empty()
            && let Some((billed_ns, waiting_call)) = self.host.bill_to_lost_lead(ns.end - ns.start)
        {
            self.add(ns.start..ns.start + billed_ns, waiting_call);
            ns.start += billed_ns;
        }
        self.add(ns, reason);
    }

    fn gather_clues(&mut self, gap: &Gap, launch: &SpanRecord, launching: Reason, ns: &Range<u64>) {
        // One thread may hand over to another in a gap, as PyTorch's main thread does to that of the backward pass.
        let earlier_thread = self.launch_of(&gap.previous).map(|launch| launch.track);
        let is_long = ns.end - ns.start > MAX_LAUNCH_OVERHEAD_NS;
        self.clues.clear();
        for activity in &self.host.activities {
            let span = activity.span;
            let is_involved = activity.thread == launch.track || Some(activity.thread) == earlier_thread;
            let tells = activity.reason.cause != IdleCause::Host || (is_long && span.caller().is_some());
            if !is_involved || !tells {
                continue;
            }
            // A sample knows the line within a loader, and the loader's range only the line that asks for a batch.
            let mut clue = Clue::new(span.start_ns..span.end_ns(), activity.reason);
            clue.weight +=
                usize::from(span.kind() == SpanKind::Sample && activity.reason.cause == IdleCause::Input);
            self.clues.push(clue);
            if span.kind() == SpanKind::Sample {
                // Where nothing else is known of the time around a sample, the thread was doing the same.
                let after_ns = span.end_ns().saturating_sub(ns.start) / MAX_UNSAMPLED_PART;
                let around_ns = span.start_ns.saturating_sub(SAMPLING_DELAY_NS)..span.end_ns() + after_ns;
                self.clues.push(Clue { ns: around_ns, reason: activity.reason, weight: 0 });
            }
        }
        if is_long {
            self.add_awaited_collectives(launching.caller, ns);
        }
        // A plain launch that takes very long does more than launching.
        let is_graph = self.signs.calls[launch.name as usize] == Call::LaunchesGraph;
        let start_ns = if is_graph || launch.duration_ns < SAMPLING_DELAY_NS {
            launch.start_ns
        } else {
            launch.end_ns()
        };
        self.clues.push(Clue::new(start_ns..ns.end, launching));
        self.clues.sort_by_key(|clue| clue.ns.start);
    }

    /// A collective may run on a thread of its own. If the launch follows right on its end, the launching thread was
    /// waiting for it, at whatever line its samples show.
    fn add_awaited_collectives(&mut self, launch_caller: Option<u32>, ns: &Range<u64>) {
        let ends_gap = |span: &&SpanRecord| span.end_ns().abs_diff(ns.end) < SAMPLING_DELAY_NS;
        if !self.host.collectives.iter().any(ends_gap) {
            return;
        }
        let other_work = self.clues.iter().filter(|clue| clue.reason.cause == IdleCause::Host);
        let other_work = other_work.map(|clue| (clue.ns.clone(), clue.reason.caller));
        let places: Vec<_> = [(0..ns.end, launch_caller)].into_iter().chain(other_work).collect();
        for span in &self.host.collectives {
            let evidence = Some(Evidence::Span(span.name));
            for (place_ns, caller) in &places {
                let both_ns = place_ns.start.max(span.start_ns)..place_ns.end.min(span.end_ns());
                let reason = Reason { cause: IdleCause::Collective, caller: *caller, evidence };
                self.clues.extend((!both_ns.is_empty()).then(|| Clue::new(both_ns, reason)));
            }
        }
    }

    /// Fills `observed` with the weightiest clue at each moment.
    fn observe(&mut self, ns: &Range<u64>, without_clue: Reason) {
        let Self { clues, open_clues, observed, .. } = self;
        observed.clear();
        open_clues.clear();
        let mut begun = 0;
        let mut now_ns = ns.start;
        while now_ns < ns.end {
            while let Some(clue) = clues.get(begun).filter(|clue| clue.ns.start <= now_ns) {
                open_clues.push((clue.weight, begun));
                begun += 1;
            }
            while open_clues.peek().is_some_and(|&(_, position)| clues[position].ns.end <= now_ns) {
                open_clues.pop();
            }
            let current = open_clues.peek().map(|&(_, position)| &clues[position]);
            let changes_ns = [current.map(|clue| clue.ns.end), clues.get(begun).map(|clue| clue.ns.start)];
            let end_ns = changes_ns.into_iter().flatten().fold(ns.end, u64::min);
            observed.push(Stretch {
                ns: now_ns..end_ns,
                reason: current.map_or(without_clue, |clue| clue.reason),
            });
            now_ns = end_ns;
        }
    }
}
