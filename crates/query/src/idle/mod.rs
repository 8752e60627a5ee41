//! Why the GPU was idle. Every gap between its work is divided into stretches, each with a cause and a caller.
//!
//! `gpus` lists the work, `host` follows the launching threads, `signs` reads their names, and `explain` decides.

mod explain;
mod gpus;
mod host;
mod signs;
mod steady;
mod table;
mod timeline;

use std::collections::VecDeque;
use std::ops::Range;

use ergscope_api::idle::IdleCause;
use ergscope_index::{Index, SelectedErgs, hull};
use ergscope_model::NoticeKind;
use explain::{Explainer, Gap};
pub(crate) use gpus::{Gpu, Work};
use host::Host;
pub(crate) use signs::{Call, Role, Signs};
pub(crate) use steady::{Examined, SteadyIdle};
pub(crate) use table::{Tallies, Tally};

use crate::Analysis;

/// A driver queues about this many launches. So a lead that the CPU lost longer ago would be gone in any case.
const MAX_QUEUED_LAUNCHES: usize = 1024;

/// What shows a cause.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Evidence {
    /// A position in the catalog's `span_names`.
    Span(u32),
    /// A node of the call tree.
    Level(u32),
}

impl Evidence {
    pub fn text(self, index: &Index) -> String {
        match self {
            Self::Span(name) => index.catalog.span_names[name as usize].clone(),
            Self::Level(level) => index.call_tree().source_line(level).to_string(),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Reason {
    pub cause: IdleCause,
    /// A node of the call tree.
    pub caller: Option<u32>,
    pub evidence: Option<Evidence>,
}

impl Reason {
    const UNKNOWN: Self = Self { cause: IdleCause::Unknown, caller: None, evidence: None };
}

/// A part of a gap.
#[derive(Debug, Clone)]
pub(crate) struct Stretch {
    pub ns: Range<u64>,
    pub reason: Reason,
}

impl Stretch {
    pub fn duration_ns(&self) -> u64 {
        self.ns.end - self.ns.start
    }

    fn within(&self, ns: &Range<u64>) -> Option<Self> {
        let ns = self.ns.start.max(ns.start)..self.ns.end.min(ns.end);
        (!ns.is_empty()).then_some(Self { ns, reason: self.reason })
    }
}

/// A piece of work, with the gap that it ends.
pub(crate) struct Arrival<'a> {
    pub work: Work,
    /// The time by which the work lengthens the GPU's busy time.
    pub busy_ns: u64,
    pub gap: &'a [Stretch],
}

/// Whether the recording itself held up the program, so that its gaps say nothing about it.
pub(crate) fn is_distorted(index: &Index) -> bool {
    let mut notices = index.catalog.notices.iter();
    notices.any(|notice| matches!(notice.kind(), Some(NoticeKind::Serialised | NoticeKind::SnapshotFrames)))
}

pub(crate) fn is_selected(index: &Index, selected: &SelectedErgs, work: &Work) -> bool {
    match work.pass {
        None => work.erg.is_some_and(|erg| selected.contains(erg)),
        Some(pass) if selected.chosen_passes.is_none() => selected.scope.passes.contains(pass),
        Some(pass) => selected.first_in(index.passes()[pass as usize].ergs()).is_some(),
    }
}

/// The time from the first selected work to the last.
pub(crate) fn time_of(index: &Index, selected: &SelectedErgs) -> Range<u64> {
    let passes_ns = index.passes_by_time().span(|ids| selected.scope.passes.within(ids).next().is_some());
    hull(selected.span_ns().into_iter().chain(passes_ns)).map_or(0..0, |ns| ns.start..ns.end + 1)
}

impl Analysis {
    pub(crate) fn signs(&self) -> &Signs {
        self.signs.get_or_init(|| Signs::new(&self.index))
    }

    /// Visits the work that starts in a time, and the first work after it. The causes of a gap do not depend on that
    /// time, because the walk begins early enough to see every call that could be billed.
    pub(crate) fn walk(&self, gpu: &Gpu, ns: &Range<u64>, mut visit: impl FnMut(Arrival)) {
        let index = &self.index;
        let signs = self.signs();
        let can_explain = !is_distorted(index);
        let from_ns = gpu.look_back(ns.start, MAX_QUEUED_LAUNCHES + 1);
        let mut explainer =
            Explainer::new(index, signs, Host::starting_at(index, signs, gpu.process, from_ns));
        let mut recent_starts_ns = VecDeque::new();
        let mut last = gpu.last_before(from_ns);
        for work in gpu.work_from(from_ns) {
            let busy_until_ns = last.map_or(work.start_ns, |last| last.end_ns);
            explainer.stretches.clear();
            match last.filter(|_| busy_until_ns < work.start_ns).map(|previous| Gap { previous, next: work })
            {
                Some(gap) if can_explain => {
                    let is_full = recent_starts_ns.len() == MAX_QUEUED_LAUNCHES;
                    let oldest_ns = recent_starts_ns.front().copied().filter(|_| is_full);
                    explainer.explain(&gap, oldest_ns.unwrap_or(0));
                }
                Some(gap) => explainer.leave_unexplained(&gap),
                None => {}
            }
            if work.start_ns >= ns.start {
                let busy_ns = work.end_ns.saturating_sub(busy_until_ns.max(work.start_ns));
                visit(Arrival { work, busy_ns, gap: &explainer.stretches });
            }
            if work.start_ns >= ns.end {
                break;
            }
            last = Some(last.filter(|last| last.end_ns > work.end_ns).unwrap_or(work));
            if recent_starts_ns.len() == MAX_QUEUED_LAUNCHES {
                recent_starts_ns.pop_front();
            }
            recent_starts_ns.push_back(work.start_ns);
        }
    }

    /// Visits the selected work of one GPU, each piece with the gap before it.
    pub(crate) fn walk_selected(&self, gpu: &Gpu, selected: &SelectedErgs, mut visit: impl FnMut(Arrival)) {
        self.walk(gpu, &time_of(&self.index, selected), |arrival| {
            if is_selected(&self.index, selected, &arrival.work) {
                visit(arrival);
            }
        });
    }
}
