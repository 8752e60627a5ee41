//! Finds and counts the ergs of a set of cells.
//!
//! A scan soon finds what is common, and the ledger's lists what is rare. Neither is known beforehand, so a search
//! scans for as long as asking the lists would take, and asks them only then.

use std::cell::Cell;
use std::ops::Range;
use std::rc::Rc;

use crate::Index;
use crate::prefix_sums::PrefixSums;

/// What a look into one cell's list costs, in ergs that could be scanned instead.
const LIST_COST: usize = 64;

pub struct GroupFilter<'a> {
    prefix_sums: PrefixSums<'a>,
    wanted: Rc<[bool]>,
    groups: Vec<u32>,
    /// The first and the end of some ids that are known to have no wanted erg.
    barren: Cell<(u32, u32)>,
    /// How many ergs have been scanned since the last one that was wanted.
    wasted: Cell<usize>,
}

impl<'a> GroupFilter<'a> {
    /// `wanted` is by cell.
    pub fn new(index: &'a Index, wanted: Rc<[bool]>) -> Self {
        let groups = (0..).zip(&*wanted).filter(|(_, wanted)| **wanted).map(|(group, _)| group).collect();
        Self {
            prefix_sums: index.erg_prefix_sums(),
            wanted,
            groups,
            barren: Cell::default(),
            wasted: Cell::default(),
        }
    }

    /// One that may miss the ergs of cells that `keeps` refuses, and is the quicker for it.
    pub fn narrowed(&self, keeps: impl Fn(u32) -> bool) -> Self {
        let wanted = Rc::clone(&self.wanted);
        let groups = self.groups.iter().copied().filter(|&it| keeps(it)).collect();
        Self {
            prefix_sums: self.prefix_sums,
            wanted,
            groups,
            barren: Cell::default(),
            wasted: Cell::default(),
        }
    }

    pub fn wants_cell(&self, group: u32) -> bool {
        self.wanted[group as usize]
    }

    pub fn wants(&self, erg: u32) -> bool {
        self.wants_cell(self.prefix_sums.keys[erg as usize])
    }

    pub fn first_in(&self, ids: Range<u32>) -> Option<u32> {
        let barren = self.barren.get();
        let from = if (barren.0..barren.1).contains(&ids.start) { barren.1 } else { ids.start };
        if from >= ids.end || self.groups.is_empty() {
            return None;
        }
        let patience = (self.groups.len() * LIST_COST).saturating_sub(self.wasted.take()).max(1);
        let to = ids.end.min(from.saturating_add(patience.min(u32::MAX as usize) as u32));
        if let Some(offset) =
            self.prefix_sums.keys_in(from..to).iter().position(|&group| self.wants_cell(group))
        {
            return Some(from + offset as u32);
        }
        if ((to - from) as usize) < patience {
            self.wasted.set(self.groups.len() * LIST_COST - patience + (to - from) as usize);
            return None;
        }
        let next = self.groups.iter().filter_map(|&group| self.prefix_sums.next(group, to)).min();
        self.barren.set((ids.start, next.unwrap_or(u32::MAX)));
        next.filter(|&id| id < ids.end)
    }

    pub fn count(&self, ids: Range<u32>) -> u32 {
        if ids.len() <= 2 * self.groups.len() * LIST_COST {
            return self.prefix_sums.keys_in(ids).iter().filter(|&&group| self.wants_cell(group)).count()
                as u32;
        }
        self.groups
            .iter()
            .map(|&group| self.prefix_sums.rank(group, ids.end) - self.prefix_sums.rank(group, ids.start))
            .sum()
    }
}
