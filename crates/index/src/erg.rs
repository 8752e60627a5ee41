//! An erg's times, packed into 16 bytes, and the numbers that the ledger sums for it.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::layout::{Arrays, NO_ID, NO_TIME, optional_id, optional_time};

pub const MARKED_SHARES: usize = 64;

const START_BITS: u64 = (1 << 56) - 1;
const NO_START: u64 = 1 << 63;
/// `duration` then holds the pass.
const NO_DURATION: u64 = 1 << 62;
const NO_GPU_TIME: u64 = 1 << 61;
const LONG: u64 = 1 << 60;
const SAMPLED: u64 = 1 << 59;

#[derive(Debug, Clone, Copy)]
pub struct ErgRecord {
    /// For an erg without a duration, the start of the innermost pass that has one.
    pub start_ns: u64,
    pub duration_ns: u64,
    pub gpu_time_ns: u64,
    /// It is kept only for an erg without a duration.
    pub pass: u32,
    /// Whether it ran on the GPU whose counters were sampled.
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
    /// The time that its GPU time stands for.
    pub fn gpu_interval(&self) -> Option<Range<u64>> {
        let end_ns = self.start_ns.checked_add(optional_time(self.duration_ns)?)?;
        Some(end_ns - optional_time(self.gpu_time_ns)?.min(self.duration_ns)..end_ns)
    }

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

#[derive(Clone, Copy)]
pub struct Ergs<'a> {
    stored: &'a [StoredErg],
    long: &'a [LongErg],
}

impl Ergs<'_> {
    #[inline]
    pub fn get(&self, id: u32) -> ErgRecord {
        let StoredErg { start_and_flags: word, duration, gpu_time } = self.stored[id as usize];
        let unless = |flag: u64, value: u64| if word & flag == 0 { value } else { NO_TIME };
        let (duration_ns, gpu_time_ns) = if word & LONG == 0 {
            (unless(NO_DURATION, duration.into()), unless(NO_GPU_TIME, gpu_time.into()))
        } else {
            let long = &self.long[self.long.partition_point(|it| it.id < id.into())];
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

impl Arrays {
    #[inline]
    pub fn ergs(&self) -> Ergs<'_> {
        Ergs { stored: self.stored_ergs(), long: self.long_ergs() }
    }

    pub fn erg_count(&self) -> u32 {
        self.stored_ergs().len() as u32
    }

    pub fn pass_span(&self, pass: u32) -> Option<Range<u64>> {
        let pass = &self.passes()[pass as usize];
        Some(optional_time(pass.start_ns)?..pass.start_ns + optional_time(pass.duration_ns).unwrap_or(0))
    }

    /// An erg without a time is somewhere in its pass.
    #[inline]
    pub fn erg_span(&self, erg: &ErgRecord) -> Option<Range<u64>> {
        match optional_time(erg.duration_ns) {
            Some(duration_ns) => Some(erg.start_ns..erg.start_ns + duration_ns),
            None => self.pass_span(optional_id(erg.pass)?),
        }
    }

    /// Adds the GPU time and the shares of each erg to the sums of its cell.
    pub fn add_ergs(&self, ids: Range<u32>, sums: &mut [u64]) {
        let ergs = self.ergs();
        let groups = self.groups();
        let keys = self.erg_prefix_sums().keys;
        let first = ids.start as usize;
        let mark = ids.start as usize / MARKED_SHARES;
        let words_of = |&key: &u32| (groups[key as usize].shares * groups[key as usize].words) as usize;
        let skipped: usize = keys[mark * MARKED_SHARES..first].iter().map(words_of).sum();
        let mut words = &self.shares()[self.share_marks()[mark] as usize + skipped..];
        for id in ids {
            let group = &groups[keys[id as usize] as usize];
            let sums = &mut sums[group.first_sum as usize..][..1 + group.shares as usize];
            sums[0] = sums[0].wrapping_add(optional_time(ergs.get(id).gpu_time_ns).unwrap_or(0));
            for sum in &mut sums[1..] {
                let high = if group.words == 2 { u64::from(words[1]) << 32 } else { 0 };
                *sum = sum.wrapping_add(u64::from(words[0]) | high);
                words = &words[group.words as usize..];
            }
        }
    }

    /// Each path has two sums: the unattributed time of its runs, and the number of those that have none.
    pub fn add_passes(&self, ids: Range<u32>, sums: &mut [u64]) {
        for pass in &self.passes()[ids.start as usize..ids.end as usize] {
            let sums = &mut sums[2 * pass.path as usize..];
            sums[0] = sums[0].wrapping_add(optional_time(pass.unattributed_ns).unwrap_or(0));
            sums[1] = sums[1].wrapping_add((pass.unattributed_ns == NO_TIME).into());
        }
    }
}
