//! The largest value and the sum of any range, in logarithmic time.
//!
//! A query equals `values[range].iter().max()` and `.sum()`. It reads whole blocks of 64, 64², … values
//! from the pyramid, and only the ragged ends from the level below.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

const FAN: usize = 64;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Block {
    pub sum: u64,
    pub largest: u64,
    /// The position of the first value that large.
    pub at: u64,
}

impl Block {
    fn join(self, other: Self) -> Self {
        let first = if (other.largest, self.at) > (self.largest, other.at) { other } else { self };
        Self { sum: self.sum + other.sum, ..first }
    }
}

fn leaf(at: usize, value: &impl Fn(usize) -> u64) -> Block {
    let value = value(at);
    Block { sum: value, largest: value, at: at as u64 }
}

/// Appends the pyramid over `len` values to `blocks`, lowest level first, and returns where it lies.
pub fn build(blocks: &mut Vec<Block>, len: usize, value: impl Fn(usize) -> u64) -> Range<usize> {
    let start = blocks.len();
    let leaves =
        |block: usize| (block * FAN..(block + 1) * FAN).map(|at| leaf(at, &value)).reduce(Block::join);
    blocks.extend((0..len / FAN).filter_map(leaves));
    let mut level = start..blocks.len();
    while level.len() >= FAN {
        let above = blocks[level.clone()]
            .chunks_exact(FAN)
            .filter_map(|chunk| chunk.iter().copied().reduce(Block::join));
        blocks.extend(above.collect::<Vec<_>>());
        level = level.end..blocks.len();
    }
    start..blocks.len()
}

/// `None` for an empty range.
pub fn query(
    mut blocks: &[Block],
    len: usize,
    mut range: Range<usize>,
    value: impl Fn(usize) -> u64,
) -> Option<Block> {
    let (mut level, mut level_len): (Option<&[Block]>, _) = (None, len);
    let mut total = None;
    loop {
        let whole = range.start.div_ceil(FAN)..range.end / FAN;
        let ends = if whole.is_empty() {
            [range, 0..0]
        } else {
            [range.start..whole.start * FAN, whole.end * FAN..range.end]
        };
        let ends =
            ends.into_iter().flatten().map(|at| level.map_or_else(|| leaf(at, &value), |level| level[at]));
        total = total.into_iter().chain(ends).reduce(Block::join);
        if whole.is_empty() {
            return total;
        }
        level_len /= FAN;
        level = blocks.split_off(..level_len);
        range = whole;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn equals_a_plain_scan(values in prop::collection::vec(0..5000u64, 0..10_000), a in 0..=100usize, b in 0..=100usize) {
            let range = values.len() * a.min(b) / 100..values.len() * a.max(b) / 100;
            let mut blocks = Vec::new();
            build(&mut blocks, values.len(), |at| values[at]);
            let plain = values[range.clone()].iter().max().map(|&largest| Block {
                sum: values[range.clone()].iter().sum(),
                largest,
                at: range.clone().find(|&at| values[at] == largest).unwrap() as u64,
            });
            prop_assert_eq!(query(&blocks, values.len(), range, |at| values[at]), plain);
        }
    }
}
