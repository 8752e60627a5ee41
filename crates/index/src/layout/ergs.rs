//! An erg's times, packed into 16 bytes.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::records::{NO_ID, NO_TIME, optional_time};

/// The start and the flags share one word. These bits hold the start, and the flags lie above them.
const START_BITS: u64 = (1 << 56) - 1;
const NO_START: u64 = 1 << 63;
/// With this flag, the field `duration` holds the erg's pass.
const NO_DURATION: u64 = 1 << 62;
const NO_GPU_TIME: u64 = 1 << 61;
/// With this flag, the erg's times do not fit 32 bits, and are in a [`LongErg`].
const LONG: u64 = 1 << 60;
const SAMPLED: u64 = 1 << 59;

/// An erg's times, unpacked. A time that was not measured is `NO_TIME`.
#[derive(Debug, Clone, Copy)]
pub struct ErgRecord {
    /// An erg without a duration has the start of the innermost pass that has one.
    pub start_ns: u64,
    pub duration_ns: u64,
    pub gpu_time_ns: u64,
    /// The run of a pass that the erg lies in. It is kept only for an erg without a duration.
    pub pass: u32,
    /// Whether the erg ran on the GPU whose counters were sampled.
    pub is_sampled: bool,
}

#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct StoredErg {
    start_and_flags: u64,
    duration: u32,
    gpu_time: u32,
}

/// The times of an erg that takes more than four seconds.
#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct LongErg {
    id: u64,
    duration_ns: u64,
    gpu_time_ns: u64,
}

impl ErgRecord {
    /// The time that the erg's GPU time stands for: the end of its duration, which no earlier erg overlaps.
    #[inline]
    pub fn gpu_interval(&self) -> Option<Range<u64>> {
        let end_ns = self.start_ns.checked_add(optional_time(self.duration_ns)?)?;
        Some(end_ns - optional_time(self.gpu_time_ns)?.min(self.duration_ns)..end_ns)
    }

    /// Packs the erg, and appends its times to `long` if they do not fit.
    #[inline]
    pub fn pack(&self, id: u32, long: &mut Vec<LongErg>) -> StoredErg {
        let Self { start_ns, duration_ns, gpu_time_ns, pass, is_sampled } = *self;
        let is_long = [duration_ns, gpu_time_ns].iter().any(|&ns| ns != NO_TIME && ns > u32::MAX.into());
        if is_long {
            long.push(LongErg { id: id.into(), duration_ns, gpu_time_ns });
        }
        let flag = |holds: bool, bit: u64| if holds { bit } else { 0 };
        StoredErg {
            start_and_flags: optional_time(start_ns).unwrap_or(NO_START)
                | flag(duration_ns == NO_TIME, NO_DURATION)
                | flag(gpu_time_ns == NO_TIME, NO_GPU_TIME)
                | flag(is_long, LONG)
                | flag(is_sampled, SAMPLED),
            duration: optional_time(duration_ns).map_or(pass, |ns| ns as u32),
            gpu_time: gpu_time_ns as u32,
        }
    }
}

/// Reads the ergs by their ids.
#[derive(Clone, Copy)]
pub struct Ergs<'a> {
    stored: &'a [StoredErg],
    long: &'a [LongErg],
}

impl<'a> Ergs<'a> {
    #[inline]
    pub(super) fn new(stored: &'a [StoredErg], long: &'a [LongErg]) -> Self {
        Self { stored, long }
    }

    #[inline]
    pub fn get(&self, id: u32) -> ErgRecord {
        let StoredErg { start_and_flags: word, duration, gpu_time } = self.stored[id as usize];
        let unless = |flag: u64, value: u64| if word & flag == 0 { value } else { NO_TIME };
        let (duration_ns, gpu_time_ns) = if word & LONG == 0 {
            (unless(NO_DURATION, duration.into()), unless(NO_GPU_TIME, gpu_time.into()))
        } else {
            let long = &self.long[self.long.partition_point(|long| long.id < id.into())];
            (long.duration_ns, long.gpu_time_ns)
        };
        ErgRecord {
            start_ns: unless(NO_START, word & START_BITS),
            duration_ns,
            gpu_time_ns,
            pass: if word & NO_DURATION == 0 { NO_ID } else { duration },
            is_sampled: word & SAMPLED != 0,
        }
    }
}
