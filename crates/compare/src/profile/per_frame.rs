//! Small sums that the passes and the shaders of a profile share.

use std::ops::Range;

use ergscope_index::{ErgGroup, Index, TimeSum, optional_time};

/// Profiles are stored as text, so they keep no more digits than matter.
pub fn round_to_hundredths(value: f64) -> f64 {
    (100.0 * value).round() / 100.0
}

/// The mean of a count over some frames.
pub fn per_frame(count: u64, frames: usize) -> Option<f64> {
    (frames > 0).then(|| (100.0 * count as f64 / frames as f64).round() / 100.0)
}

/// Sums up the GPU time of each stretch of neighbouring ergs that are in the same group.
pub fn sum_by_group(index: &Index, mut ids: Range<u32>) -> impl Iterator<Item = (&ErgGroup, TimeSum)> {
    let ergs = index.ergs();
    let groups = index.erg_prefix_sums().keys;
    let groups = &groups[ids.start as usize..ids.end as usize];
    groups.chunk_by(|a, b| a == b).map(move |stretch| {
        let times = ids.by_ref().take(stretch.len()).map(|id| optional_time(ergs.get(id).gpu_time_ns));
        (&index.groups()[stretch[0] as usize], times.map(TimeSum::one).sum())
    })
}
