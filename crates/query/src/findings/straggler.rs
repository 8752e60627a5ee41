//! Finds the rank that the others wait for.

use ergscope_api::findings::{Finding, FindingKind};
use ergscope_api::{Scope, Selection, Term, Terms};
use ergscope_index::SelectedErgs;

use super::{finding, measured};
use crate::Analysis;
use crate::idle::{Examined, Gpu, Tallies};
use crate::processes::{Straggler, straggler};

impl Analysis {
    pub(super) fn straggler_finding(&self, examined: &Examined, scope: &Scope) -> Option<Finding> {
        let index = &self.index;
        if index.catalog.processes.len() < 2 {
            return None;
        }
        let usual = SelectedErgs::whole(index, examined.usual.clone());
        let times = self.process_times(&usual);
        let Straggler { process, waiting_ns, whole_ns } = straggler(&times)?;
        let own = &times[&Some(process)];
        let evidence = vec![
            measured("Share of the others' time", 100.0 * waiting_ns as f64 / whole_ns as f64, "%"),
            measured("The others in collectives", (own.in_collectives_ns() + waiting_ns) as f64, "ns"),
            measured("This rank in collectives", own.in_collectives_ns() as f64, "ns"),
            measured("Its compute", own.compute_ns as f64, "ns"),
            measured("Its idle time", own.idle_ns as f64, "ns"),
        ];

        // A line is to blame only if the rank's idle time there explains most of the waiting.
        let mut idle = Tallies::default();
        for gpu in Gpu::all(index).iter().filter(|gpu| gpu.process == Some(process)) {
            self.walk_selected(gpu, &usual, |arrival| idle.add_gap(index, arrival.gap.iter().cloned(), None));
        }
        let largest = idle.by_line.iter().max_by_key(|(_, tally)| tally.ns);
        let line = largest.filter(|(_, tally)| 2 * tally.ns > waiting_ns).and_then(|((_, line), _)| *line);

        // Other findings add up the time of all ranks, and so does this one.
        let time_ns = waiting_ns * (times.len() as u64 - 1);
        let selection = Selection { scope: scope.clone(), terms: Terms::only(Term::Process(process)) };
        Some(Finding {
            caller: line.map(|line| index.call_tree().source_line(line)),
            ..finding(FindingKind::Straggler, index.process_name(process), time_ns, evidence, selection)
        })
    }
}
