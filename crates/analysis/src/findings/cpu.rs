//! Finds where the CPU holds the GPU up: work that is handed in late, and compiles inside frames.

use std::cmp::Reverse;
use std::ops::Range;

use ergscope_model::findings::{Evidence, Finding, FindingKind};
use ergscope_model::{Basis, NoticeKind, Scope, Selection, Term, Terms};

use super::finding;
use crate::index::Index;
use crate::index::layout::SpanRecord;
use crate::select::Scoped;

const LEAST_IDLE_PERCENT: u64 = 20;
/// A call that hands work in takes no longer than this, unless it waits for the GPU.
const LONGEST_SUBMIT_NS: u64 = 1_000_000;
const LEAST_COMPILE_NS: u64 = 100_000;
const LISTED_COMPILES: usize = 3;

fn measured(name: &str, value: f64, unit: &str) -> Evidence {
    Evidence { name: name.to_owned(), value, unit: unit.to_owned(), basis: Basis::Measured }
}

fn spans_starting(index: &Index, ns: Range<u64>) -> impl Iterator<Item = (&SpanRecord, &str)> {
    let after = &index.spans()[index.spans().partition_point(|span| span.start_ns < ns.start)..];
    let spans = after.iter().take_while(move |span| span.start_ns < ns.end);
    spans.map(|span| (span, index.catalog.span_names[span.name as usize].as_str()))
}

/// The frames of the scope after the start-up, which ends with the first frame of about the usual work.
fn running_frames(index: &Index, scoped: &Scoped) -> Option<Range<u32>> {
    let usual_ergs = index.frames()[index.catalog.typical_frame? as usize].work.ergs.count;
    let first_full = index.frames().iter().position(|frame| frame.work.ergs.count * 2 >= usual_ergs)? as u32;
    let frames = scoped.frames.as_ref()?;
    Some(frames.start.max(first_full + 1)..frames.end).filter(|frames| !frames.is_empty())
}

/// The time of a pass or an erg, and the first erg in it.
type Busy = (Range<u64>, Option<u32>);

fn work_of<'a>(index: &'a Index, scoped: &'a Scoped) -> impl Iterator<Item = Busy> + 'a {
    let passes = scoped.passes.ids().map(|id| &index.passes()[id as usize]).filter(|pass| pass.is_range == 0);
    let (passes, ergs) = (passes.filter_map(|pass| Some((pass.span()?, pass.ergs().next()))), index.ergs());
    passes.chain(scoped.ergs.ids().filter_map(move |id| Some((ergs.get(id).own_time()?, Some(id)))))
}

fn work_in_order<'a>(index: &'a Index, scoped: &'a Scoped) -> impl Iterator<Item = Busy> + 'a {
    let mut waiting = Vec::new();
    scoped.slices(index).flat_map(move |(slice, end_ns)| {
        waiting.extend(work_of(index, &slice));
        waiting.sort_by_key(|(ns, _)| ns.start);
        // An erg's own time may begin after the slice in which the erg does.
        let later = waiting.split_off(waiting.partition_point(|(ns, _)| ns.start < end_ns));
        std::mem::replace(&mut waiting, later)
    })
}

/// Idle time counts where work was handed in during it: until then, the GPU had nothing to do.
pub fn idle(index: &Index, scoped: &Scoped, scope: &Scope) -> Option<Finding> {
    // Stall sampling makes the program wait after every launch.
    // Work that snapshots slowed has no times, and would look like idleness.
    if index
        .catalog
        .notices
        .iter()
        .any(|it| matches!(it.kind(), Some(NoticeKind::Serialised | NoticeKind::SnapshotFrames)))
    {
        return None;
    }
    let (own, before_ns) = match &scoped.frames {
        Some(frames) if !frames.is_empty() => {
            let frames = running_frames(index, scoped)?;
            let [before, own] = [frames.start - 1..frames.start, frames]
                .map(|it| Scoped::new(index, &Scope::Frames(it)).ok());
            (own?, work_of(index, &before?).map(|(ns, _)| ns.end).max())
        }
        _ => (scoped.clone(), None),
    };
    let mut work = work_in_order(index, &own).peekable();
    let start_ns = before_ns.unwrap_or(work.peek()?.0.start);
    // The longest wait, and the longest before an erg.
    let (mut busy_until_ns, mut waits, mut idle_ns, mut longest_ns, mut worst) =
        (start_ns, 0u64, 0, 0, (0, None));
    for (ns, erg) in work {
        let hands_in = |(span, name): (&SpanRecord, &str)| {
            (span.erg_count > 0 || name.contains("QueueSubmit"))
                && span.start_ns + span.duration_ns > busy_until_ns
        };
        let wait_ns = ns.start.saturating_sub(busy_until_ns);
        if wait_ns > 0
            && spans_starting(index, busy_until_ns.saturating_sub(LONGEST_SUBMIT_NS)..ns.start).any(hands_in)
        {
            (waits, idle_ns, longest_ns) = (waits + 1, idle_ns + wait_ns, wait_ns.max(longest_ns));
            worst = if erg.is_some() && wait_ns > worst.0 { (wait_ns, erg) } else { worst };
        }
        busy_until_ns = busy_until_ns.max(ns.end);
    }
    let all_ns = busy_until_ns - start_ns;
    if idle_ns == 0 || idle_ns < all_ns / 100 * LEAST_IDLE_PERCENT {
        return None;
    }
    let evidence = vec![
        measured("Idle", 100.0 * idle_ns as f64 / all_ns as f64, "%"),
        measured("Waits", waits as f64, ""),
        measured("Longest wait", longest_ns as f64, "ns"),
    ];
    let after = worst.1;
    let scope = after.and_then(|erg| index.frame_of(erg)).map_or_else(|| scope.clone(), Scope::frame);
    let selection =
        Selection { scope, terms: after.map(|erg| Terms::only(Term::erg(erg))).unwrap_or_default() };
    Some(finding(
        FindingKind::WaitsForCpu,
        "The erg after the longest wait".to_owned(),
        idle_ns,
        evidence,
        selection,
    ))
}

pub fn compiles(index: &Index, scoped: &Scoped) -> Vec<Finding> {
    let is_compile = |name: &str| {
        (name.starts_with("vkCreate") && name.contains("Pipelines"))
            || name.starts_with("cuModuleLoad")
            || name.starts_with("cuLibraryLoad")
    };
    let in_frame = |id: u32| {
        let frame = &index.frames()[id as usize];
        let spans = spans_starting(index, frame.start_ns..frame.start_ns + frame.duration_ns);
        let times: Vec<_> =
            spans.filter(|(_, name)| is_compile(name)).map(|(span, _)| span.duration_ns).collect();
        let ns = Some(times.iter().sum::<u64>()).filter(|&ns| ns >= LEAST_COMPILE_NS)?;
        let evidence = vec![
            measured("Compiles", times.len() as f64, ""),
            measured("Compiling", ns as f64, "ns"),
            measured("This frame", frame.duration_ns as f64, "ns"),
            measured("Median frame", index.catalog.median_frame_ns? as f64, "ns"),
        ];
        Some(finding(
            FindingKind::CompileInFrame,
            format!("Frame {id}"),
            ns,
            evidence,
            Selection::of(Scope::frame(id)),
        ))
    };
    let mut findings: Vec<_> =
        running_frames(index, scoped).into_iter().flatten().filter_map(in_frame).collect();
    findings.sort_by_key(|finding| Reverse(finding.time_ns));
    findings.truncate(LISTED_COMPILES);
    findings
}
