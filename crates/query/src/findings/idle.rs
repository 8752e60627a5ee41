//! Names the causes that keep a GPU with kernels idle, each with its line.

use ergscope_api::findings::{self, Finding, FindingKind};
use ergscope_api::idle::{Bound, IdleCause};
use ergscope_api::{CallerMatch, Scope, Selection, Term, Terms};
use ergscope_index::{Index, SelectedErgs, TimeSum, optional_id};

use super::{finding, measured};
use crate::Analysis;
use crate::idle::{Call, Evidence, Examined, Role, SteadyIdle, Tally};

/// A cause below this share of the time is not worth a finding.
const MIN_PERCENT_OF_TIME: u64 = 10;
/// Compiling is worth a finding once it stops the program for this long, however long the rest of the run is.
const MIN_NOTICEABLE_COMPILE_NS: u64 = 200_000_000;
const ADVICE_FOR_GRAPHS: &str = "The kernels are replayed as a CUDA graph already, but are so short that the time between them counts. Fuse them with torch.compile, or use larger batches.";

/// Without steps, nothing shows that the warm-up is over.
const TITLE_FOR_FIRST_RUN: &str = "Kernels are compiled or loaded";
const ADVICE_FOR_FIRST_RUN: &str = "A kernel is compiled or loaded when it first runs. To see what the work costs afterwards, run it a few times in one process.";

const fn kind_of(cause: IdleCause) -> Option<FindingKind> {
    Some(match cause {
        IdleCause::Input => FindingKind::IdleInput,
        IdleCause::Synchronisation => FindingKind::IdleSynchronisation,
        IdleCause::Launches => FindingKind::IdleLaunches,
        IdleCause::Compile => FindingKind::IdleCompile,
        IdleCause::Allocation => FindingKind::IdleAllocation,
        IdleCause::Upload => FindingKind::IdleUpload,
        IdleCause::OtherQueue => FindingKind::IdleOtherQueue,
        IdleCause::Collective => FindingKind::IdleCollective,
        IdleCause::Host => FindingKind::IdleHost,
        IdleCause::Display | IdleCause::Profiler | IdleCause::Unknown => return None,
    })
}

/// The copies from pageable memory. They count as busy time, but compute nothing.
#[derive(Default)]
struct Uploads {
    ergs: TimeSum,
    /// The time and the line of the costliest group.
    costliest: (u64, Option<u32>),
}

struct Judge<'a> {
    analysis: &'a Analysis,
    index: &'a Index,
    examined: &'a Examined,
    idle: &'a SteadyIdle,
    scope: &'a Scope,
    usual_ergs: TimeSum,
    uploads: Uploads,
    /// The largest cause, if the CPU is what limits the program.
    bounding_cause: Option<IdleCause>,
}

impl Judge<'_> {
    fn judge(&self, cause: IdleCause) -> Option<Finding> {
        let kind = kind_of(cause)?;
        let is_compile = cause == IdleCause::Compile && self.examined.usual_frames.is_some();
        let tallies = if is_compile { &self.idle.compiling } else { &self.idle.usual };
        let (time_ns, whole_ns) = match cause {
            _ if is_compile => (tallies.ns_of(cause), self.idle.all_ns),
            IdleCause::Upload => (tallies.ns_of(cause) + self.uploads.ergs.ns, self.idle.whole_ns()),
            _ => (tallies.ns_of(cause), self.idle.whole_ns()),
        };
        let is_noticeable = is_compile && time_ns >= MIN_NOTICEABLE_COMPILE_NS;
        let is_large = time_ns >= whole_ns / 100 * MIN_PERCENT_OF_TIME;
        if time_ns == 0 || !(is_large || is_noticeable || self.bounding_cause == Some(cause)) {
            return None;
        }

        let largest = tallies.of(cause).max_by_key(|(line, tally)| (tally.ns, line.is_some()));
        let (copy_ns, copy_line) = self.uploads.costliest;
        let line = match largest {
            Some((line, tally)) if cause != IdleCause::Upload || tally.ns >= copy_ns => line,
            _ => copy_line,
        };
        let tally = largest.map(|(_, tally)| tally);
        // Copies on a stream of their own overlap other work, so their time may exceed the whole.
        let mut evidence =
            vec![measured("Share of the time", 100.0 * time_ns.min(whole_ns) as f64 / whole_ns as f64, "%")];
        if let Some(frames) = self.examined.usual_frames.filter(|_| !is_compile) {
            evidence.push(measured("In a step", time_ns as f64 / f64::from(frames) / self.gpu_count(), "ns"));
        }
        evidence.extend(self.details(cause, tallies.of(cause).map(|(_, tally)| tally)));

        let caller = line.map(|line| self.index.call_tree().source_line(line));
        let mut found = Finding {
            caller,
            ..finding(kind, self.subject(cause, tally), time_ns, evidence, self.selection(cause, line, tally))
        };
        if cause == IdleCause::Compile && !is_compile {
            TITLE_FOR_FIRST_RUN.clone_into(&mut found.title);
            ADVICE_FOR_FIRST_RUN.clone_into(&mut found.advice);
        }
        if cause == IdleCause::Launches && self.is_in_graphs(tally) {
            ADVICE_FOR_GRAPHS.clone_into(&mut found.advice);
        }
        Some(found)
    }

    fn gpu_count(&self) -> f64 {
        self.analysis.timed_gpus().len().max(1) as f64
    }

    fn details<'t>(
        &self,
        cause: IdleCause,
        tallies: impl Iterator<Item = &'t Tally>,
    ) -> Vec<findings::Evidence> {
        let TimeSum { ns, count, .. } = self.usual_ergs;
        match cause {
            IdleCause::Launches => vec![
                measured("Kernels and copies", count.into(), ""),
                measured("Their mean time", ns as f64 / f64::from(count.max(1)), "ns"),
            ],
            IdleCause::Upload => vec![
                measured("Copies", self.uploads.ergs.count.into(), ""),
                measured("Copying", self.uploads.ergs.ns as f64, "ns"),
            ],
            _ => {
                let (gaps, longest_ns) = tallies.fold((0, 0), |(gaps, longest_ns), tally| {
                    (gaps + tally.gaps, tally.longest.duration_ns().max(longest_ns))
                });
                vec![measured("Gaps", gaps as f64, ""), measured("Longest", longest_ns as f64, "ns")]
            }
        }
    }

    /// The call or the function that shows the cause, with the operator that made the call.
    fn subject(&self, cause: IdleCause, tally: Option<&Tally>) -> String {
        // No single call stands for the thousands that launch.
        if cause == IdleCause::Launches {
            return "The time between kernels".to_owned();
        }
        let tree = self.index.call_tree();
        let reason = tally.map(|tally| tally.longest.reason);
        let shown_by = reason.and_then(|reason| reason.evidence).map(|evidence| evidence.text(self.index));
        let operator = reason.and_then(|reason| tree.attribution(reason.caller).operator);
        let is_a_call =
            matches!(cause, IdleCause::Synchronisation | IdleCause::Upload | IdleCause::Allocation);
        match (shown_by, operator.filter(|_| is_a_call)) {
            (Some(call), Some(operator)) => format!("{call} in {}", tree.name(operator)),
            (Some(call), None) => call,
            (None, _) => cause.title().to_owned(),
        }
    }

    fn is_in_graphs(&self, tally: Option<&Tally>) -> bool {
        let evidence = tally.and_then(|tally| tally.longest.reason.evidence);
        matches!(evidence, Some(Evidence::Span(name)) if self.analysis.signs().calls[name as usize] == Call::LaunchesGraph)
    }

    /// The copies themselves, or else the erg after the longest gap.
    fn selection(&self, cause: IdleCause, line: Option<u32>, tally: Option<&Tally>) -> Selection {
        let scope = self.scope.clone();
        match (line, tally.and_then(|tally| tally.erg_after_longest)) {
            (Some(line), _) if cause == IdleCause::Upload => {
                Selection { scope, terms: Terms::only(Term::Caller(CallerMatch::Line, line)) }
            }
            (_, Some(erg)) => Selection {
                scope: self.index.frame_of(erg).map_or(scope, Scope::frame),
                terms: Terms::only(Term::erg(erg)),
            },
            (_, None) => Selection::of(scope),
        }
    }
}

impl Analysis {
    pub(super) fn idle_findings(
        &self,
        examined: &Examined,
        idle: &SteadyIdle,
        scope: &Scope,
    ) -> Vec<Finding> {
        let index = &self.index;
        let mut usual_ergs = TimeSum::default();
        let mut uploads = Uploads::default();
        SelectedErgs::whole(index, examined.usual.clone()).for_each_group(|total| {
            usual_ergs += total.ergs;
            if self.signs().roles[total.group.class as usize] == Role::PageableUpload {
                let line = index.call_tree().attribution(optional_id(total.group.caller)).line;
                uploads.ergs += total.ergs;
                uploads.costliest = uploads.costliest.max((total.ergs.ns, line));
            }
        });
        if idle.whole_ns() == 0 {
            return Vec::new();
        }
        let causes = IdleCause::ALL.iter().copied().filter(|&cause| kind_of(cause).is_some());
        let largest = causes.max_by_key(|&cause| idle.usual.ns_of(cause));
        let bounding_cause = largest.filter(|_| idle.bound() == Some(Bound::Cpu));
        let judge =
            Judge { analysis: self, index, examined, idle, scope, usual_ergs, uploads, bounding_cause };
        IdleCause::ALL.iter().filter_map(|&cause| judge.judge(cause)).collect()
    }
}
