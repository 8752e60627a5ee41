//! Finds and counts the ergs of a set of groups.
//!
//! A scan soon finds what is common, and the posting lists soon find what is rare. Which it will be is not known
//! beforehand, so a search scans for as long as reading the lists would take, and only then reads them.

use std::cell::Cell;
use std::ops::Range;
use std::rc::Rc;

use crate::index::Index;
use crate::layout::PrefixSums;

/// What a look into one group's posting list costs, in ergs that could be scanned instead.
const LIST_COST: usize = 64;

pub struct GroupFilter<'a> {
    prefix_sums: PrefixSums<'a>,
    /// For each group, whether it is wanted.
    wanted: Rc<[bool]>,
    /// The wanted groups whose posting lists are read.
    groups: Vec<u32>,
    /// The first and the end of some ids that are known to have no wanted erg.
    known_gap: Cell<(u32, u32)>,
    /// How many ergs have been scanned since the last one that was wanted.
    scanned_in_vain: Cell<usize>,
}

impl<'a> GroupFilter<'a> {
    /// `wanted` has an entry for each group.
    pub fn new(index: &'a Index, wanted: Rc<[bool]>) -> Self {
        let groups = (0..).zip(&*wanted).filter(|(_, wanted)| **wanted).map(|(group, _)| group).collect();
        Self {
            prefix_sums: index.erg_prefix_sums(),
            wanted,
            groups,
            known_gap: Cell::default(),
            scanned_in_vain: Cell::default(),
        }
    }

    /// A copy that may miss the ergs of the groups that `keeps` refuses, and is the quicker for it.
    pub fn narrowed(&self, keeps: impl Fn(u32) -> bool) -> Self {
        let wanted = Rc::clone(&self.wanted);
        let groups = self.groups.iter().copied().filter(|&group| keeps(group)).collect();
        Self {
            prefix_sums: self.prefix_sums,
            wanted,
            groups,
            known_gap: Cell::default(),
            scanned_in_vain: Cell::default(),
        }
    }

    pub fn wants_group(&self, group: u32) -> bool {
        self.wanted[group as usize]
    }

    pub fn wants_erg(&self, erg: u32) -> bool {
        self.wants_group(self.prefix_sums.keys[erg as usize])
    }

    pub fn first_in(&self, ids: Range<u32>) -> Option<u32> {
        let (gap_start, gap_end) = self.known_gap.get();
        let from = if (gap_start..gap_end).contains(&ids.start) { gap_end } else { ids.start };
        if from >= ids.end || self.groups.is_empty() {
            return None;
        }

        let scan_budget = (self.groups.len() * LIST_COST).saturating_sub(self.scanned_in_vain.take()).max(1);
        let to = ids.end.min(from.saturating_add(scan_budget.min(u32::MAX as usize) as u32));
        if let Some(offset) =
            self.prefix_sums.keys_in(from..to).iter().position(|&group| self.wants_group(group))
        {
            return Some(from + offset as u32);
        }
        if ((to - from) as usize) < scan_budget {
            self.scanned_in_vain.set(self.groups.len() * LIST_COST - scan_budget + (to - from) as usize);
            return None;
        }

        let next = self.groups.iter().filter_map(|&group| self.prefix_sums.next(group, to)).min();
        self.known_gap.set((ids.start, next.unwrap_or(u32::MAX)));
        next.filter(|&id| id < ids.end)
    }

    pub fn count(&self, ids: Range<u32>) -> u32 {
        if ids.len() <= 2 * self.groups.len() * LIST_COST {
            return self.prefix_sums.keys_in(ids).iter().filter(|&&group| self.wants_group(group)).count()
                as u32;
        }
        self.groups
            .iter()
            .map(|&group| self.prefix_sums.rank(group, ids.end) - self.prefix_sums.rank(group, ids.start))
            .sum()
    }
}
