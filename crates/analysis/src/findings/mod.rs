//! A short ranked list of what limits a selection. `docs/counters.md` gives each rule.

mod cpu;
mod limits;

use std::cmp::Reverse;

use ergscope_model::findings::{Evidence, Finding, FindingKind, Findings};
use ergscope_model::{Scope, Selection};

pub use limits::reading;

use crate::select::Selected;
use crate::{Analysis, Filter, Result};

const MOST_FINDINGS: usize = 10;

pub(crate) fn finding(
    kind: FindingKind,
    subject: String,
    time_ns: u64,
    evidence: Vec<Evidence>,
    selection: Selection,
) -> Finding {
    let (title, advice) = (kind.title().to_owned(), kind.advice().to_owned());
    Finding { kind, title, subject, shader: None, time_ns, evidence, advice, selection }
}

impl Analysis {
    pub fn findings(&self, selection: &Selection) -> Result<Findings> {
        self.findings_of(&Selected::new(&self.index, selection)?, &selection.scope)
    }

    pub fn finding_rows(&self, filter: &Filter) -> Result<Findings> {
        self.findings_of(&self.filtered(filter)?, &filter.scope())
    }

    fn findings_of(&self, selected: &Selected, scope: &Scope) -> Result<Findings> {
        let mut findings = limits::find(&self.index, selected, scope);
        // What the CPU does is about frames, not about chosen ergs.
        if selected.chosen_passes.is_none() {
            findings.rows.extend(cpu::idle(&self.index, &selected.scope, scope));
            findings.rows.extend(cpu::compiles(&self.index, &selected.scope));
        }
        findings.rows.extend(self.ray_findings(selected, scope)?);
        findings.rows.sort_by_key(|finding| Reverse(finding.time_ns));
        findings.rows.truncate(MOST_FINDINGS);
        Ok(findings)
    }
}
