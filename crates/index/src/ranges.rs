//! Sets of ids, held as sorted ranges.

use std::ops::Range;

/// A set of ids. Its ranges are sorted and not empty, and neither overlap nor touch.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Ranges(Vec<Range<u32>>);

impl FromIterator<Range<u32>> for Ranges {
    fn from_iter<I: IntoIterator<Item = Range<u32>>>(ranges: I) -> Self {
        let mut sorted: Vec<_> = ranges.into_iter().filter(|range| !range.is_empty()).collect();
        sorted.sort_by_key(|range| range.start);
        sorted.dedup_by(|next, kept| {
            let touches = next.start <= kept.end;
            if touches {
                kept.end = kept.end.max(next.end);
            }
            touches
        });
        Self(sorted)
    }
}

impl From<Range<u32>> for Ranges {
    fn from(range: Range<u32>) -> Self {
        std::iter::once(range).collect()
    }
}

impl Ranges {
    /// Adds a range that lies after all the others.
    pub fn push(&mut self, range: Range<u32>) {
        match self.0.last_mut() {
            Some(last) if last.end == range.start => last.end = range.end,
            _ => self.0.push(range),
        }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = Range<u32>> + '_ {
        self.0.iter().cloned()
    }

    pub fn ids(&self) -> impl Iterator<Item = u32> + '_ {
        self.iter().flatten()
    }

    pub fn count(&self) -> u32 {
        self.iter().map(|range| range.end - range.start).sum()
    }

    /// The range from the first id to the end of the last.
    pub fn hull(&self) -> Option<Range<u32>> {
        Some(self.0.first()?.start..self.0.last()?.end)
    }

    pub fn contains(&self, id: u32) -> bool {
        self.0.get(self.0.partition_point(|range| range.end <= id)).is_some_and(|range| range.start <= id)
    }

    /// The parts of the ranges that lie in `window`.
    pub fn within(&self, window: Range<u32>) -> impl Iterator<Item = Range<u32>> + '_ {
        let first = self.0.partition_point(|range| range.end <= window.start);
        let clipped =
            self.0[first..].iter().map(move |range| range.start.max(window.start)..range.end.min(window.end));
        clipped.take_while(|range| !range.is_empty())
    }

    pub fn intersect(&self, other: &Self) -> Self {
        other.iter().flat_map(|window| self.within(window)).collect()
    }

    pub fn subtract(&self, other: &Self) -> Self {
        let starts = std::iter::once(0).chain(other.iter().map(|range| range.end));
        let ends = other.iter().map(|range| range.start).chain([u32::MAX]);
        starts.zip(ends).flat_map(|(start, end)| self.within(start..end)).collect()
    }
}

/// The range from the earliest start to the latest end.
pub fn hull<T: Ord>(ranges: impl Iterator<Item = Range<T>>) -> Option<Range<T>> {
    ranges.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
}
