//! Sums of times, some of which may not have been measured.

use std::ops::AddAssign;

use bytemuck::{Pod, Zeroable};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct TimeSum {
    /// The sum of the times that were measured.
    pub ns: u64,
    /// How many ergs or passes were added, with a time or without one.
    pub count: u32,
    /// How many of them have no time.
    pub untimed: u32,
}

impl TimeSum {
    pub fn one(ns: Option<u64>) -> Self {
        Self { ns: ns.unwrap_or(0), count: 1, untimed: ns.is_none().into() }
    }

    pub fn any_timed(self) -> bool {
        self.untimed < self.count
    }

    /// The sum, or `None` where there was something to time and nothing was timed.
    pub fn measured_ns(self) -> Option<u64> {
        (self.count == 0 || self.any_timed()).then_some(self.ns)
    }
}

impl AddAssign for TimeSum {
    fn add_assign(&mut self, other: Self) {
        self.ns += other.ns;
        self.count = self.count.saturating_add(other.count);
        self.untimed = self.untimed.saturating_add(other.untimed);
    }
}

impl std::iter::Sum for TimeSum {
    fn sum<I: Iterator<Item = Self>>(sums: I) -> Self {
        sums.fold(Self::default(), |mut total, sum| {
            total += sum;
            total
        })
    }
}

/// GPU work: the time of ergs, and the time that passes took beyond their ergs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Work {
    pub ergs: TimeSum,
    pub unattributed: TimeSum,
}

impl Work {
    pub fn gpu_time_ns(self) -> Option<u64> {
        let mut both = self.ergs;
        both += self.unattributed;
        // A pass that has only the time of its ergs counts as timed, with nothing of its own.
        both.measured_ns().filter(|&ns| ns > 0 || self.ergs.measured_ns().is_some())
    }
}

impl AddAssign for Work {
    fn add_assign(&mut self, other: Self) {
        self.ergs += other.ergs;
        self.unattributed += other.unattributed;
    }
}
