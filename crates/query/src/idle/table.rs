//! The table `idle`: the stretches of a selection, added up by cause and line.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use ergscope_api::idle::{IDLE, IdleCause, IdleRow};
use ergscope_api::table::Bases;
use ergscope_api::{Scope, Selection};
use ergscope_index::{Index, SelectedErgs};

use super::{Arrival, Gpu, Stretch, is_selected};
use crate::{Analysis, Result};

/// The idle time of one cause at one line.
#[derive(Debug, Clone)]
pub(crate) struct Tally {
    pub ns: u64,
    pub gaps: u64,
    pub longest: Stretch,
    /// The erg that came after the longest stretch.
    pub erg_after_longest: Option<u32>,
    /// The number of the last gap that was counted.
    last_gap: u64,
}

#[derive(Default)]
pub(crate) struct Tallies {
    /// The key is a cause, and the node of a line.
    pub by_line: BTreeMap<(IdleCause, Option<u32>), Tally>,
    gaps: u64,
}

impl Tallies {
    /// Adds some stretches of the gap before an erg.
    pub fn add_gap(&mut self, index: &Index, stretches: impl Iterator<Item = Stretch>, erg: Option<u32>) {
        self.gaps += 1;
        for stretch in stretches {
            let line = index.call_tree().attribution(stretch.reason.caller).line;
            let new =
                || Tally { ns: 0, gaps: 0, longest: stretch.clone(), erg_after_longest: erg, last_gap: 0 };
            let tally = self.by_line.entry((stretch.reason.cause, line)).or_insert_with(new);
            tally.ns += stretch.duration_ns();
            tally.gaps += u64::from(std::mem::replace(&mut tally.last_gap, self.gaps) != self.gaps);
            if stretch.duration_ns() > tally.longest.duration_ns() {
                tally.longest = stretch;
                tally.erg_after_longest = erg;
            }
        }
    }

    pub fn total_ns(&self) -> u64 {
        self.by_line.values().map(|tally| tally.ns).sum()
    }

    /// The tallies of a cause, each with its line.
    pub fn of(&self, cause: IdleCause) -> impl Iterator<Item = (Option<u32>, &Tally)> {
        self.by_line.range((cause, None)..=(cause, Some(u32::MAX))).map(|((_, line), tally)| (*line, tally))
    }

    pub fn ns_of(&self, cause: IdleCause) -> u64 {
        self.of(cause).map(|(_, tally)| tally.ns).sum()
    }
}

impl Analysis {
    /// A gap belongs to the erg that ends it. For a range of time, it is cut to that range.
    pub(crate) fn tally_idle(&self, gpus: &[&Gpu], selection: &Selection) -> Result<Tallies> {
        let index = &self.index;
        let mut tallies = Tallies::default();
        if let Scope::Time(ns) = &selection.scope {
            let selected = SelectedErgs::new(index, &Selection { scope: Scope::All, ..selection.clone() })?;
            for gpu in gpus {
                self.walk(gpu, ns, |Arrival { work, gap, .. }| {
                    if is_selected(index, &selected, &work) {
                        tallies.add_gap(index, gap.iter().filter_map(|stretch| stretch.within(ns)), work.erg);
                    }
                });
            }
        } else {
            let selected = SelectedErgs::new(index, selection)?;
            for gpu in gpus {
                self.walk_selected(gpu, &selected, |Arrival { work, gap, .. }| {
                    tallies.add_gap(index, gap.iter().cloned(), work.erg);
                });
            }
        }
        Ok(tallies)
    }

    /// The rows add up to the idle time, and the largest comes first.
    pub fn idle(&self, selection: &Selection) -> Result<Vec<IdleRow>> {
        let index = &self.index;
        let gpus = self.timed_gpus();
        let tallies = self.tally_idle(&Vec::from_iter(&gpus), selection)?;
        let total_ns = tallies.total_ns();
        let row = |((cause, line), tally): ((IdleCause, Option<u32>), Tally)| {
            let row = IdleRow {
                cause,
                time_ns: tally.ns,
                percent: 100.0 * tally.ns as f64 / total_ns as f64,
                gaps: tally.gaps,
                caller: line.map(|line| index.call_tree().source_line(line)),
                evidence: tally.longest.reason.evidence.map(|evidence| evidence.text(index)),
                longest_start_ns: tally.longest.ns.start,
                longest_ns: tally.longest.duration_ns(),
                basis: Bases::new(),
            };
            IdleRow { basis: IDLE.bases(&row), ..row }
        };
        let mut rows: Vec<_> = tallies.by_line.into_iter().map(row).collect();
        rows.sort_by_key(|row| Reverse(row.time_ns));
        Ok(rows)
    }

    /// The GPUs whose gaps are known. An import whose work was laid end to end has none.
    pub(crate) fn timed_gpus(&self) -> Vec<Gpu<'_>> {
        if self.capture.manifest().about.reconstructed { Vec::new() } else { Gpu::all(&self.index) }
    }
}
