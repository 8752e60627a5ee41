//! A short ranked list of what limits a selection. `docs/counters.md` gives each rule.

mod compiles;
mod hitches;
mod idle;
mod limits;

use std::cmp::Reverse;
use std::ops::Range;

use ergscope_api::findings::{Evidence, Finding, FindingKind, Findings};
use ergscope_api::{Scope, Selection};
use ergscope_index::{Index, SelectedErgs, SpanRecord};
use ergscope_model::Basis;
pub use limits::reading;

use crate::{Analysis, Result};

const MAX_FINDINGS: usize = 10;

pub(crate) fn finding(
    kind: FindingKind,
    subject: String,
    time_ns: u64,
    evidence: Vec<Evidence>,
    selection: Selection,
) -> Finding {
    let title = kind.title().to_owned();
    let advice = kind.advice().to_owned();
    Finding { kind, title, subject, caller: None, shader: None, time_ns, evidence, advice, selection }
}

pub(crate) fn measured(name: &str, value: f64, unit: &str) -> Evidence {
    Evidence { name: name.to_owned(), value, unit: unit.to_owned(), basis: Basis::Measured }
}

/// The CPU spans that start in a range of time, each with its name.
fn spans_starting(index: &Index, ns: Range<u64>) -> impl Iterator<Item = (&SpanRecord, &str)> {
    let after = &index.spans()[index.spans().partition_point(|span| span.start_ns < ns.start)..];
    let spans = after.iter().take_while(move |span| span.start_ns < ns.end);
    spans.map(|span| (span, index.catalog.span_names[span.name as usize].as_str()))
}

impl Analysis {
    pub fn findings(&self, selection: &Selection) -> Result<Findings> {
        self.findings_of(&SelectedErgs::new(&self.index, selection)?, &selection.scope)
    }

    fn findings_of(&self, selected: &SelectedErgs, scope: &Scope) -> Result<Findings> {
        let mut findings = limits::find(&self.index, selected, scope);
        // Waits, compiles and hitches are about frames, not about chosen ergs.
        if selected.chosen_passes.is_none() {
            findings.rows.extend(idle::find(&self.index, &selected.scope, scope));
            findings.rows.extend(compiles::find(&self.index, &selected.scope));
            findings.rows.extend(hitches::on_the_gpu(&self.index, &selected.scope));
        }
        findings.rows.extend(self.ray_findings(selected, scope)?);
        findings.rows.sort_by_key(|finding| Reverse(finding.time_ns));
        findings.rows.truncate(MAX_FINDINGS);
        Ok(findings)
    }
}
