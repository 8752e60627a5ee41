//! Finds ergs and passes by their times. Ids run in submit order, which on several queues is not that of time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::records::NO_TIME;
use crate::mipmap::{self, BRANCHING, Block};
use crate::ranges::Ranges;

/// The earliest and the latest times of some neighbouring rows.
#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct TimeBounds {
    first_start_ns: u64,
    last_start_ns: u64,
    last_end_ns: u64,
}

impl TimeBounds {
    #[inline]
    pub fn of(span: Option<Range<u64>>) -> Self {
        let ns = span.unwrap_or(Range { start: NO_TIME, end: 0 });
        Self { first_start_ns: ns.start, last_start_ns: ns.start, last_end_ns: ns.end }
    }
}

impl Block for TimeBounds {
    #[inline]
    fn join(self, other: Self) -> Self {
        Self {
            first_start_ns: self.first_start_ns.min(other.first_start_ns),
            last_start_ns: self.last_start_ns.max(other.last_start_ns),
            last_end_ns: self.last_end_ns.max(other.last_end_ns),
        }
    }
}

/// A row or a block of the mipmap. Nodes sort by their height first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Node {
    /// The height is 0 for a row.
    height: usize,
    position: usize,
}

/// Searches a mipmap of times from the top down. `leaf` gives the times of one of the `len` rows.
pub struct TimeTree<'a, L> {
    levels: Vec<&'a [TimeBounds]>,
    len: usize,
    leaf: L,
}

impl<'a, L: Fn(usize) -> TimeBounds> TimeTree<'a, L> {
    pub(super) fn new(blocks: &'a [TimeBounds], len: usize, leaf: L) -> Self {
        Self { levels: mipmap::levels(blocks, len).collect(), len, leaf }
    }

    /// Builds the mipmap from the rows.
    pub(crate) fn build(&self) -> Vec<TimeBounds> {
        mipmap::build(self.len, &self.leaf)
    }

    fn root(&self) -> Option<Node> {
        (self.len > 0).then_some(Node { height: self.levels.len(), position: 0 })
    }

    fn times(&self, Node { height, position }: Node) -> TimeBounds {
        height.checked_sub(1).map_or_else(|| (self.leaf)(position), |level| self.levels[level][position])
    }

    fn rows(&self, Node { height, position }: Node) -> Range<u32> {
        let size = BRANCHING.pow(height as u32);
        (position * size) as u32..self.len.min((position + 1) * size) as u32
    }

    fn children(&self, Node { height, position }: Node) -> impl DoubleEndedIterator<Item = Node> + use<L> {
        let below = height.checked_sub(2).map_or(self.len, |level| self.levels[level].len());
        (position * BRANCHING..below.min((position + 1) * BRANCHING))
            .map(move |position| Node { height: height - 1, position })
    }

    /// The rows that start in `ns` and have ended by `until_ns`.
    pub fn starting_in(&self, ns: &Range<u64>, until_ns: u64) -> Ranges {
        let mut found = Ranges::default();
        let mut stack = Vec::from_iter(self.root());
        while let Some(node) = stack.pop() {
            let TimeBounds { first_start_ns, last_start_ns, last_end_ns } = self.times(node);
            if first_start_ns >= ns.start && last_start_ns < ns.end && last_end_ns <= until_ns {
                found.push(self.rows(node));
            } else if node.height > 0 && first_start_ns < ns.end && last_start_ns >= ns.start {
                stack.extend(self.children(node).rev());
            }
        }
        found
    }

    /// The time from the first start to the last end of the wanted rows. `any` says whether a range of rows has a
    /// wanted one.
    pub fn span(&self, any: impl Fn(Range<u32>) -> bool) -> Option<Range<u64>> {
        let start_ns = self.best(&any, |bounds| !bounds.first_start_ns)?.first_start_ns;
        (start_ns != NO_TIME).then_some(start_ns..self.best(&any, |bounds| bounds.last_end_ns)?.last_end_ns)
    }

    /// The times of the wanted row with the highest score. No row scores higher than its block, so the first row
    /// that comes off the heap is the best.
    fn best(&self, any: impl Fn(Range<u32>) -> bool, score: fn(TimeBounds) -> u64) -> Option<TimeBounds> {
        let entry = |node: Node| (score(self.times(node)), Reverse(node));
        let mut heap: BinaryHeap<_> = self.root().into_iter().map(entry).collect();
        while let Some((_, Reverse(node))) = heap.pop() {
            match node.height {
                _ if !any(self.rows(node)) => {}
                0 => return Some(self.times(node)),
                _ => heap.extend(self.children(node).map(entry)),
            }
        }
        None
    }
}
