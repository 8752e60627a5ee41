//! Which frames stand for a capture.

use std::ops::Range;

use crate::index::Index;
use crate::index::layout::FrameRecord;

/// A long capture is sampled: as many frames as hold this much work, within these limits.
const SAMPLED_ROWS: usize = 4_000_000;
const MIN_SAMPLED_FRAMES: usize = 30;
const MAX_SAMPLED_FRAMES: usize = 1000;
/// Its multiples scatter evenly between 0 and 1.
const GOLDEN_FRACTION: f64 = 0.618_033_988_75;

/// The frames with these ids, or an even sample of them. Each is `joined` of the capture's.
pub fn sample(index: &Index, ids: &Range<u32>, joined: usize) -> Vec<FrameRecord> {
    let frames = &index.frames()[ids.start as usize..ids.end as usize];
    let rows_per_frame =
        joined * (index.erg_count() as usize + index.passes().len()) / index.frames().len().max(1);
    let length = frames.len() / joined;
    let count = (SAMPLED_ROWS / rows_per_frame.max(1)).clamp(MIN_SAMPLED_FRAMES, MAX_SAMPLED_FRAMES);
    let count = count.min(length);
    let pick = |nth: usize| {
        let first = nth * length / count;
        let end = (nth + 1) * length / count;
        // A fixed stride would keep missing work that comes every few frames.
        let scatter = (nth as f64 * GOLDEN_FRACTION).fract();
        let chosen = first + (scatter * (end - first) as f64) as usize;
        super::cycle::joined(&frames[joined * chosen..][..joined])
    };
    (0..count).map(pick).filter(|frame| frame.disturbed == 0).collect()
}
