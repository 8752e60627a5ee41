//! Finds ergs and passes by their times. Ids run in submit order, which on several queues is not that of time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::layout::{Arrays, NO_TIME};
use super::mipmap::{self, Block, FAN};
use crate::ranges::Ranges;

/// Of some neighbouring rows.
#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Times {
    first_start_ns: u64,
    last_start_ns: u64,
    last_end_ns: u64,
}

impl Times {
    #[inline]
    pub fn of(span: Option<Range<u64>>) -> Self {
        let ns = span.unwrap_or(Range { start: NO_TIME, end: 0 });
        Self { first_start_ns: ns.start, last_start_ns: ns.start, last_end_ns: ns.end }
    }
}

impl Block for Times {
    #[inline]
    fn join(self, other: Self) -> Self {
        Self {
            first_start_ns: self.first_start_ns.min(other.first_start_ns),
            last_start_ns: self.last_start_ns.max(other.last_start_ns),
            last_end_ns: self.last_end_ns.max(other.last_end_ns),
        }
    }
}

/// A height above the rows, and a position at that height.
type Node = (usize, usize);

pub struct Tree<'a, L> {
    levels: Vec<&'a [Times]>,
    len: usize,
    leaf: L,
}

impl Arrays {
    pub fn ergs_by_time(&self) -> Tree<'_, impl Fn(usize) -> Times> {
        let ergs = self.ergs();
        let len = self.erg_count() as usize;
        let leaf = move |id: usize| Times::of(self.erg_span(&ergs.get(id as u32)));
        Tree { levels: mipmap::levels(self.erg_times(), len).collect(), len, leaf }
    }

    pub fn passes_by_time(&self) -> Tree<'_, impl Fn(usize) -> Times> {
        let len = self.passes().len();
        let leaf = |id: usize| Times::of(self.pass_span(id as u32));
        Tree { levels: mipmap::levels(self.pass_times(), len).collect(), len, leaf }
    }
}

impl<L: Fn(usize) -> Times> Tree<'_, L> {
    pub fn build(&self) -> Vec<Times> {
        mipmap::build(self.len, &self.leaf)
    }

    fn root(&self) -> Option<Node> {
        (self.len > 0).then_some((self.levels.len(), 0))
    }

    fn times(&self, (height, at): Node) -> Times {
        height.checked_sub(1).map_or_else(|| (self.leaf)(at), |level| self.levels[level][at])
    }

    fn rows(&self, (height, at): Node) -> Range<u32> {
        let size = FAN.pow(height as u32);
        (at * size) as u32..self.len.min((at + 1) * size) as u32
    }

    fn children(&self, (height, at): Node) -> impl DoubleEndedIterator<Item = Node> + use<L> {
        let below = height.checked_sub(2).map_or(self.len, |level| self.levels[level].len());
        (at * FAN..below.min((at + 1) * FAN)).map(move |at| (height - 1, at))
    }

    /// The rows that start in `ns` and have ended by `until_ns`.
    pub fn starting_in(&self, ns: &Range<u64>, until_ns: u64) -> Ranges {
        let mut found = Ranges::default();
        let mut stack = Vec::from_iter(self.root());
        while let Some(node) = stack.pop() {
            let Times { first_start_ns, last_start_ns, last_end_ns } = self.times(node);
            if first_start_ns >= ns.start && last_start_ns < ns.end && last_end_ns <= until_ns {
                found.push(self.rows(node));
            } else if node.0 > 0 && first_start_ns < ns.end && last_start_ns >= ns.start {
                stack.extend(self.children(node).rev());
            }
        }
        found
    }

    /// From the first start to the last end of some rows. `any` says whether a range of rows has one of them.
    pub fn span(&self, any: impl Fn(Range<u32>) -> bool) -> Option<Range<u64>> {
        let start_ns = self.best(&any, |it| !it.first_start_ns)?.first_start_ns;
        (start_ns != NO_TIME).then_some(start_ns..self.best(&any, |it| it.last_end_ns)?.last_end_ns)
    }

    /// No row scores higher than its block, so the first that comes off the heap is the best.
    fn best(&self, any: impl Fn(Range<u32>) -> bool, score: fn(Times) -> u64) -> Option<Times> {
        let entry = |node: Node| (score(self.times(node)), Reverse(node));
        let mut heap: BinaryHeap<_> = self.root().into_iter().map(entry).collect();
        while let Some((_, Reverse(node))) = heap.pop() {
            match node.0 {
                _ if !any(self.rows(node)) => {}
                0 => return Some(self.times(node)),
                _ => heap.extend(self.children(node).map(entry)),
            }
        }
        None
    }
}
