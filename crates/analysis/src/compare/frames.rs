//! Which frames stand for a capture, and the median over them.

use ergscope_model::compare::Estimate;

use crate::index::Index;
use crate::index::layout::FrameRecord;
use crate::report::median;

/// With fewer times than this, their spread says too little about their noise.
pub const ENOUGH_FRAMES: usize = 5;
const LONGEST_WARM_UP: usize = 300;
/// A long capture is sampled: as many frames as hold this much work, within these limits.
const SAMPLED_ROWS: usize = 4_000_000;
const SAMPLED_FRAMES: (usize, usize) = (30, 1000);

/// The first fifth of the frames, in which pipelines compile and clocks rise.
pub fn warm_up(index: &Index) -> usize {
    let frames = index.frames().len();
    frames.div_ceil(5).min(LONGEST_WARM_UP).min(frames.saturating_sub(1))
}

/// The frames after the warm-up, or an even sample of them. Each is `joined` of the capture's.
pub fn steady(index: &Index, joined: usize) -> Vec<FrameRecord> {
    let frames = &index.frames()[warm_up(index)..];
    let rows_per_frame =
        joined * (index.erg_count() as usize + index.passes().len()) / index.frames().len().max(1);
    let length = frames.len() / joined;
    let count = (SAMPLED_ROWS / rows_per_frame.max(1)).clamp(SAMPLED_FRAMES.0, SAMPLED_FRAMES.1);
    let count = count.min(length);
    let pick = |nth: usize| {
        let (first, end) = (nth * length / count, (nth + 1) * length / count);
        // A fixed stride would keep missing work that comes every few frames.
        let scatter = (nth as f64 * 0.618_033_988_75).fract();
        super::cycle::joined(
            &frames[joined * (first + (scatter * (end - first) as f64) as usize)..][..joined],
        )
    };
    (0..count).map(pick).filter(|frame| frame.disturbed == 0).collect()
}

/// The times of one thing, in the frames in which it ran and was timed.
#[derive(Default)]
pub struct Times(Vec<u64>);

impl Times {
    pub fn add(&mut self, ns: Option<u64>) {
        self.0.extend(ns);
    }

    /// `None` for what was timed in too few of the `frames` to have a usual time.
    pub fn estimate(mut self, frames: usize) -> Option<Estimate> {
        let count = self.0.len();
        if count < frames.min(ENOUGH_FRAMES) {
            return None;
        }
        self.0.sort_unstable();
        let median_ns = median(&self.0)?.round() as u64;
        // The sign test's interval, which assumes nothing about the distribution.
        let outside = ((count as f64 - 1.0) / 2.0 - 0.98 * (count as f64).sqrt()).max(0.0) as usize;
        Some(Estimate { median_ns, low_ns: self.0[outside], high_ns: self.0[count - 1 - outside] })
    }
}

impl FromIterator<Option<u64>> for Times {
    fn from_iter<I: IntoIterator<Item = Option<u64>>>(times: I) -> Self {
        Self(times.into_iter().flatten().collect())
    }
}
