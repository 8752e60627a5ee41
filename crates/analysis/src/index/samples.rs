//! A counter's samples as the index holds them, and their sums.

use std::ops::{AddAssign, Range};

use bytemuck::{Pod, Zeroable};

pub const SUMMED_SAMPLES: usize = 64;

/// It starts where the record before it ends. A time without samples has a record too.
#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct SampleRecord {
    pub end_ns: u64,
    pub value: f32,
    /// Negative for a gap.
    pub weight: f32,
}

impl SampleRecord {
    pub fn gap(end_ns: u64) -> Self {
        Self { end_ns, value: 0.0, weight: -1.0 }
    }
}

/// A numerator and a denominator, each summed over samples.
#[derive(Debug, Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Tally {
    weighted: f64,
    weight: f64,
    pub ns: u64,
    pub count: u64,
}

impl Tally {
    /// The first of `samples` is a gap.
    pub fn of(samples: &[SampleRecord], positions: Range<usize>) -> Self {
        let mut sum = Self::default();
        for position in positions.filter(|&position| samples[position].weight >= 0.0) {
            let SampleRecord { end_ns, value, weight } = samples[position];
            let (weight, ns) = (f64::from(weight), end_ns - samples[position - 1].end_ns);
            sum += Self { weighted: f64::from(value) * weight, weight, ns, count: 1 };
        }
        sum
    }

    pub fn less(self, other: Self) -> Self {
        let (weighted, weight) = (self.weighted - other.weighted, self.weight - other.weight);
        Self { weighted, weight, ns: self.ns - other.ns, count: self.count - other.count }
    }

    pub fn value(self) -> Option<f64> {
        (self.weight > 0.0).then(|| self.weighted / self.weight)
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.weighted += other.weighted;
        self.weight += other.weight;
        self.ns += other.ns;
        self.count += other.count;
    }
}
