//! A counter's samples as the index holds them, and their sums.

use std::ops::{AddAssign, Range};

use bytemuck::{Pod, Zeroable};

use super::layout::{Arrays, CounterEntry};

pub const SUMMED_SAMPLES: usize = 64;

/// It starts where the record before it ends. A time without samples has a record too.
#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct SampleRecord {
    pub end_ns: u64,
    pub value: f64,
    /// Negative for a gap.
    pub weight: f64,
}

impl SampleRecord {
    pub fn gap(end_ns: u64) -> Self {
        Self { end_ns, value: 0.0, weight: -1.0 }
    }
}

/// A numerator and a denominator, each summed over samples.
#[derive(Debug, Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct SampleSum {
    pub weighted: f64,
    weight: f64,
    pub ns: u64,
    pub count: u64,
}

impl SampleSum {
    /// The first of `samples` is a gap.
    pub fn of(samples: &[SampleRecord], positions: Range<usize>) -> Self {
        let mut sum = Self::default();
        for position in positions.filter(|&position| samples[position].weight >= 0.0) {
            let SampleRecord { end_ns, value, weight } = samples[position];
            let ns = end_ns - samples[position - 1].end_ns;
            sum += Self { weighted: value * weight, weight, ns, count: 1 };
        }
        sum
    }

    pub fn less(self, other: Self) -> Self {
        let weighted = self.weighted - other.weighted;
        let weight = self.weight - other.weight;
        Self { weighted, weight, ns: self.ns - other.ns, count: self.count - other.count }
    }

    pub fn value(self) -> Option<f64> {
        (self.weight > 0.0).then(|| self.weighted / self.weight)
    }
}

impl AddAssign for SampleSum {
    fn add_assign(&mut self, other: Self) {
        self.weighted += other.weighted;
        self.weight += other.weight;
        self.ns += other.ns;
        self.count += other.count;
    }
}

/// The samples of one counter. Each starts where the one before it ends, and the first is a gap.
pub struct CounterSeries<'a> {
    samples: &'a [SampleRecord],
    sums: &'a [SampleSum],
}

impl Arrays {
    pub fn counter_series(&self, counter: &CounterEntry) -> CounterSeries<'_> {
        CounterSeries {
            samples: &self.samples()[counter.samples.clone()],
            sums: &self.sample_sums()[counter.sums.clone()],
        }
    }
}

impl CounterSeries<'_> {
    pub fn end_ns(&self, position: usize) -> u64 {
        self.samples[position].end_ns
    }

    fn ended_before(&self, ns: u64) -> usize {
        self.samples.partition_point(|sample| sample.end_ns < ns)
    }

    pub fn wholly_in(&self, ns: &Range<u64>) -> Range<usize> {
        self.ended_before(ns.start) + 1..self.ended_before(ns.end.saturating_add(1))
    }

    pub fn overlapping(&self, ns: &Range<u64>) -> Range<usize> {
        self.ended_before(ns.start.saturating_add(1))..self.samples.len().min(self.ended_before(ns.end) + 1)
    }

    /// How much of a time has samples.
    pub fn covered_ns(&self, ns: &Range<u64>) -> u64 {
        let sampled = self.overlapping(ns).filter(|&at| self.samples[at].weight >= 0.0);
        sampled
            .map(|at| {
                self.samples[at].end_ns.min(ns.end).saturating_sub(self.samples[at - 1].end_ns.max(ns.start))
            })
            .sum()
    }

    /// It equals `SampleSum::of` over the same positions.
    pub fn sum(&self, positions: Range<usize>) -> SampleSum {
        let first = positions.start.div_ceil(SUMMED_SAMPLES);
        let last = positions.end / SUMMED_SAMPLES;
        if first >= last {
            return SampleSum::of(self.samples, positions);
        }
        let mut sum = self.sums[last].less(self.sums[first]);
        sum += SampleSum::of(self.samples, positions.start..first * SUMMED_SAMPLES);
        sum += SampleSum::of(self.samples, last * SUMMED_SAMPLES..positions.end);
        sum
    }
}
