//! Finds the frames of a program that does not present, and needs several submits for one picture.

use std::collections::BTreeSet;

use crate::index::Index;
use crate::index::layout::FrameRecord;

const LONGEST: usize = 16;
const EXAMINED_SUBMITS: usize = 192;
const EXAMINED_ERGS: u32 = 1_000_000;

/// After how many submits the work repeats. It is 1 unless they have no work in common, and several take a twentieth of
/// the time: else each is a frame, or a mere upload.
pub fn length(index: &Index, submits: &[FrameRecord]) -> usize {
    let first_erg = submits.first().map_or(0, |it| it.first_erg);
    let examined =
        submits.iter().take(EXAMINED_SUBMITS).take_while(|it| it.ergs().end - first_erg <= EXAMINED_ERGS);
    let keys = index.erg_ledger().keys;
    let cells: Vec<BTreeSet<_>> =
        examined.map(|it| it.ergs().map(|id| keys[id as usize]).collect()).collect();
    let repeats = |&length: &usize| {
        let alike = cells.iter().zip(&cells[length..]).filter(|(a, b)| a == b).count();
        alike * 10 >= (cells.len() - length) * 9
    };
    let Some(length) = (1..=LONGEST.min(cells.len() / 3)).find(repeats) else { return 1 };
    let mut times_ns = vec![0; length];
    for (at, submit) in submits[..cells.len()].iter().enumerate() {
        times_ns[at % length] += u128::from(submit.work.gpu_time_ns().unwrap_or(0));
    }
    let all_ns: u128 = times_ns.iter().sum();
    let costly: Vec<_> =
        cells.iter().zip(times_ns).filter(|&(_, ns)| ns * 20 > all_ns).map(|it| it.0).collect();
    // Submits that share only uploads or copies still do different things.
    let runs_shaders = |cell: usize| !index.shaders_of(index.class(&index.cells()[cell])).is_empty();
    let is_common = |cell| costly.iter().all(|it| it.contains(cell));
    let shares = costly.iter().copied().flatten().any(|cell| runs_shaders(*cell as usize) && is_common(cell));
    if costly.len() > 1 && !shares { length } else { 1 }
}

/// As one frame.
pub fn joined(submits: &[FrameRecord]) -> FrameRecord {
    submits[1..].iter().fold(submits[0], |mut frame, next| {
        frame.duration_ns += next.duration_ns;
        frame.work += next.work;
        frame.disturbed |= next.disturbed;
        frame
    })
}
