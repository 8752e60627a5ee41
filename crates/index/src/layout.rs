//! The large part of the index: arrays of plain records, which are read through a memory map.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use memmap2::Mmap;
use serde::{Deserialize, Serialize};

use super::buckets::BucketSummary;
pub use super::catalog::*;
pub use super::erg::{ErgRecord, LongErg, StoredErg};
use super::mipmap::Maximum;
pub use super::samples::{SUMMED_SAMPLES, SampleRecord, SampleSum};
use super::times::Times;
use crate::sum::Work;

/// Stands for a time that was not measured.
pub const NO_TIME: u64 = u64::MAX;
pub const NO_ID: u32 = u32::MAX;

pub fn optional_time(stored: u64) -> Option<u64> {
    (stored != NO_TIME).then_some(stored)
}

pub fn optional_id(stored: u32) -> Option<u32> {
    (stored != NO_ID).then_some(stored)
}

/// The ergs of one class that lie directly in one path. Every term but a range of ids is a set of cells.
#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct ErgGroup {
    /// A bit for each lane that its ergs lie in. Beyond 64 lanes, several share a bit.
    pub lanes: u64,
    pub path: u32,
    pub class: u32,
    /// Where its sums begin in a row of the ledger: that of GPU time, then one for each of the `shares`.
    pub first_sum: u32,
    /// How many numbers each erg has in the array `shares`: the invocations of each shader, and then, if it is
    /// split, the time of each but the last.
    pub shares: u32,
    /// How many words each of those numbers takes: 1 or 2.
    pub words: u32,
    pub ergs: u32,
}

#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct PassRecord {
    /// As for ergs.
    pub start_ns: u64,
    pub duration_ns: u64,
    /// The part of the duration that no erg and no timed pass within it explains.
    pub unattributed_ns: u64,
    pub first_erg: u32,
    pub erg_count: u32,
    /// A submit has the path of what it lies in.
    pub path: u32,
    /// The innermost pass with a duration that it is or lies in.
    pub timed: u32,
    pub is_submit: u16,
    /// Whether it is laid over its ergs, and has no stamps of its own.
    pub is_range: u16,
    /// Whether it ran on the GPU whose counters were sampled.
    pub is_sampled: u32,
}

impl PassRecord {
    pub fn span(&self) -> Option<Range<u64>> {
        optional_time(self.duration_ns).map(|duration_ns| self.start_ns..self.start_ns + duration_ns)
    }

    pub fn ergs(&self) -> Range<u32> {
        self.first_erg..self.first_erg + self.erg_count
    }
}

#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct SpanRecord {
    pub start_ns: u64,
    pub duration_ns: u64,
    pub name: u32,
    pub track: u32,
    /// The ergs that it launched.
    pub first_erg: u32,
    pub erg_count: u32,
    pub is_barrier: u32,
    pub compiles: u32,
}

#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct FrameRecord {
    pub start_ns: u64,
    pub duration_ns: u64,
    pub work: Work,
    /// How much of the time of its work has samples of the first set of counters.
    pub sampled_percent: u64,
    pub program_frame: u64,
    /// The calls that compiled shaders during it.
    pub compiles: u64,
    /// Those of all earlier frames.
    pub compiles_before: u64,
    /// 1 if snapshots slowed it, and how many earlier frames they did.
    pub disturbed: u32,
    pub disturbed_before: u32,
    pub first_erg: u32,
    pub first_pass: u32,
}

impl FrameRecord {
    pub fn ergs(&self) -> Range<u32> {
        self.first_erg..self.first_erg + self.work.ergs.count
    }

    pub fn passes(&self) -> Range<u32> {
        self.first_pass..self.first_pass + self.work.unattributed.count
    }
}

#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct StallRecord {
    /// This and the offset may be `NO_ID`.
    pub erg: u32,
    pub shader: u32,
    pub offset: u32,
    pub reason: u32,
    pub samples: u32,
}

/// Where the arrays of a [`PrefixSums`](super::prefix_sums::Ledger) lie.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct PrefixSumOffsets {
    pub keys: Range<usize>,
    pub postings: Range<usize>,
    pub marks: Range<usize>,
    pub sums: Range<usize>,
    pub key_count: usize,
    pub sum_count: usize,
}

pub struct Arrays {
    pub(super) map: Mmap,
    pub(super) offsets: Offsets,
}

impl Arrays {
    #[inline]
    pub(super) fn at<T: Pod>(&self, bytes: &Range<usize>) -> &[T] {
        bytemuck::cast_slice(&self.map[bytes.clone()])
    }
}

macro_rules! arrays {
    ($($(#[$meta:meta])* $name:ident: $type:ty,)+) => {
        /// The bytes of each array in the file.
        #[derive(Clone, Default, Serialize, Deserialize)]
        pub struct Offsets {
            $(pub $name: Range<usize>,)+
            pub erg_prefix_sums: PrefixSumOffsets,
            pub pass_prefix_sums: PrefixSumOffsets,
        }

        impl Arrays {$(
            $(#[$meta])*
            #[inline]
            pub fn $name(&self) -> &[$type] {
                self.at(&self.offsets.$name)
            }
        )+}
    };
}

arrays! {
    stored_ergs: StoredErg,
    long_ergs: LongErg,
    groups: ErgGroup,
    /// See [`ErgGroup::shares`].
    shares: u32,
    /// Where the shares of every `MARKED_SHARES`th erg begin.
    share_marks: u64,
    passes: PassRecord,
    /// By start.
    spans: SpanRecord,
    frames: FrameRecord,
    lane_events: u32,
    buckets: BucketSummary,
    erg_times: Times,
    pass_times: Times,
    /// A pyramid over the GPU time of ergs.
    erg_gpu_time_mipmap: Maximum,
    /// A pyramid over the duration of frames.
    frame_duration_mipmap: Maximum,
    /// The samples of each counter.
    samples: SampleRecord,
    /// Their sums up to every `SUMMED_SAMPLES`th.
    sample_sums: SampleSum,
    /// The times in which several queues of the sampled GPU were at work.
    queue_overlaps: [u64; 2],
    /// By erg.
    stalls: StallRecord,
}
