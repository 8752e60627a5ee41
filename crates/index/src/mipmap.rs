//! Mipmaps: summaries of blocks of 64, 64², … values, so that a question about a range reads few of them.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

/// Each block sums up this many values, or this many blocks of the level below.
pub(crate) const BRANCHING: usize = 64;

/// The summary of some neighbouring values.
pub trait Block: Copy {
    fn join(self, other: Self) -> Self;
}

/// Builds the mipmap over `len` values, lowest level first. The last block of a level may be short.
pub(crate) fn build<B: Block>(len: usize, leaf: impl Fn(usize) -> B) -> Vec<B> {
    let lowest = |first: usize| (first..len.min(first + BRANCHING)).map(&leaf).reduce(B::join);
    let mut blocks: Vec<B> = (0..len).step_by(BRANCHING).filter_map(lowest).collect();
    let mut level = 0..blocks.len();
    while level.len() > 1 {
        let above =
            blocks[level.clone()].chunks(BRANCHING).filter_map(|chunk| chunk.iter().copied().reduce(B::join));
        blocks.extend(above.collect::<Vec<_>>());
        level = level.end..blocks.len();
    }
    blocks
}

/// Splits a mipmap into its levels, lowest first. The highest level has one block.
pub(crate) fn levels<B>(mut blocks: &[B], mut len: usize) -> impl Iterator<Item = &[B]> {
    std::iter::from_fn(move || {
        len = len.div_ceil(BRANCHING);
        blocks.split_off(..len).filter(|level| !level.is_empty())
    })
}

/// The summary of a range. It equals `range.map(leaf).reduce(join)`, for a `join` to which order does not matter.
pub fn query<B: Block>(
    blocks: &[B],
    len: usize,
    mut range: Range<usize>,
    leaf: impl Fn(usize) -> B,
) -> Option<B> {
    let mut levels = levels(blocks, len);
    let mut level = None::<&[B]>;
    let mut total = None;
    loop {
        let whole = range.start.div_ceil(BRANCHING)..range.end / BRANCHING;
        let ends = if whole.is_empty() {
            [range, 0..0]
        } else {
            [range.start..whole.start * BRANCHING, whole.end * BRANCHING..range.end]
        };
        let ends = ends.into_iter().flatten().map(|at| level.map_or_else(|| leaf(at), |level| level[at]));
        total = total.into_iter().chain(ends).reduce(B::join);
        if whole.is_empty() {
            return total;
        }
        level = levels.next();
        range = whole;
    }
}

/// The largest value of a block.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Maximum {
    pub value: u64,
    /// The position of the first value that large.
    pub position: u64,
}

impl Block for Maximum {
    fn join(self, other: Self) -> Self {
        if (other.value, self.position) > (self.value, other.position) { other } else { self }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ergscope_harness::proptest_config(256))]

        #[test]
        fn equals_a_plain_scan(values in prop::collection::vec(0..5000u64, 0..10_000), a in 0..=100usize, b in 0..=100usize) {
            let range = values.len() * a.min(b) / 100..values.len() * a.max(b) / 100;
            let leaf = |at: usize| Maximum { value: values[at], position: at as u64 };
            let plain = range.clone().rev().map(leaf).max_by_key(|block| block.value);
            prop_assert_eq!(query(&build(values.len(), leaf), values.len(), range, leaf), plain);
        }
    }
}
