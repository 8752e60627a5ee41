//! Finds the frames of a program that does not present, and needs several submits for one picture.
//!
//! Submits that share work are of one kind. Most kinds come once in each round of the program's loop, so a round lasts
//! from one submit of such a kind to the next.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use ergscope_index::stats::median;
use ergscope_index::{FrameRecord, Index};

const MAX_EXAMINED_SUBMITS: usize = 4096;
const MAX_EXAMINED_ERGS: u32 = 1_000_000;
/// A kind with fewer submits is not part of the loop.
const MIN_SUBMITS_OF_A_KIND: usize = 3;
/// A submit that takes less than this share of the costliest kind's time is a mere upload, and begins no round.
const MIN_SHARE_OF_TIME: f64 = 0.01;
/// Two kinds come equally often if their counts lie within this share of each other.
pub const RATE_TOLERANCE: f64 = 0.1;

#[derive(Default)]
pub struct Rounds {
    /// Each round as one frame.
    pub frames: Vec<FrameRecord>,
    /// The median number of submits in a round, where that is more than one.
    pub submits_per_frame: Option<u32>,
    /// How often each kind of submit comes in a round.
    pub rates: BTreeMap<String, f64>,
}

#[derive(Default)]
struct Kind {
    cells: BTreeSet<u32>,
    submits: usize,
    gpu_time_ns: u64,
}

impl Kind {
    fn mean_ns(&self) -> f64 {
        self.gpu_time_ns as f64 / self.submits as f64
    }

    /// A name that is the same in every run: the pass and the shader or command of its first work.
    fn name(&self, index: &Index) -> Option<String> {
        let cell = &index.groups()[*self.cells.first()? as usize];
        let work = index.class_label(index.class(cell)).name;
        Some(format!("{}: {work}", index.path_text(ergscope_model::PathId(cell.path))))
    }
}

/// The cells that tell a submit's kind. Submits that share only uploads or copies still do different things.
fn telling_cells(index: &Index, submit: &FrameRecord) -> BTreeSet<u32> {
    let keys = index.erg_prefix_sums().keys;
    let all: BTreeSet<_> = submit.ergs().map(|erg| keys[erg as usize]).collect();
    let runs_shaders =
        |cell: &u32| !index.shaders_of(index.class(&index.groups()[*cell as usize])).is_empty();
    if all.iter().any(runs_shaders) { all.into_iter().filter(runs_shaders).collect() } else { all }
}

/// The recurring kinds among the first submits, in the order in which the capture first had them.
fn kinds(index: &Index, submits: &[FrameRecord]) -> Vec<Kind> {
    let first_erg = submits.first().map_or(0, |submit| submit.first_erg);
    let examined = submits.iter().take(MAX_EXAMINED_SUBMITS);
    let mut kinds: Vec<Kind> = Vec::new();
    for submit in examined.take_while(|submit| submit.ergs().end - first_erg <= MAX_EXAMINED_ERGS) {
        let cells = telling_cells(index, submit);
        let mut kind = Kind { cells, submits: 1, gpu_time_ns: submit.work.gpu_time_ns().unwrap_or(0) };
        let own_cells = kind.cells.clone();
        for mut alike in kinds.extract_if(.., |known| !known.cells.is_disjoint(&own_cells)) {
            kind.cells.append(&mut alike.cells);
            kind.submits += alike.submits;
            kind.gpu_time_ns += alike.gpu_time_ns;
        }
        kinds.extend(Some(kind).filter(|kind| !kind.cells.is_empty()));
    }
    kinds.retain(|kind| kind.submits >= MIN_SUBMITS_OF_A_KIND);
    kinds.sort_by_key(|kind| kind.cells.first().copied());
    kinds
}

/// The kind that begins a round: one that comes as often as most others do, or else the commonest.
fn leading(kinds: &[Kind]) -> Option<&Kind> {
    let costliest_ns = kinds.iter().map(Kind::mean_ns).fold(0.0, f64::max);
    let candidates = kinds.iter().filter(|kind| kind.mean_ns() >= MIN_SHARE_OF_TIME * costliest_ns);
    candidates.min_by_key(|kind| {
        let tolerance = (RATE_TOLERANCE * kind.submits as f64).max(1.0) as usize;
        let as_often = kinds.iter().filter(|other| other.submits.abs_diff(kind.submits) <= tolerance);
        Reverse((as_often.count(), kind.submits))
    })
}

fn joined(submits: &[FrameRecord]) -> FrameRecord {
    submits[1..].iter().fold(submits[0], |mut frame, next| {
        frame.duration_ns += next.duration_ns;
        frame.work += next.work;
        frame.disturbed |= next.disturbed;
        frame
    })
}

/// `None` where each submit is a frame: they are all of one kind, or the kinds follow each other as scenes do.
pub fn find(index: &Index, submits: &[FrameRecord]) -> Option<Rounds> {
    let kinds = kinds(index, submits);
    let leader = leading(&kinds).filter(|_| kinds.len() > 1)?;
    let keys = index.erg_prefix_sums().keys;
    let begins_a_round =
        |submit: &FrameRecord| submit.ergs().any(|erg| leader.cells.contains(&keys[erg as usize]));
    let starts: Vec<_> = (0..submits.len()).filter(|&position| begins_a_round(&submits[position])).collect();
    let mut lengths: Vec<_> = starts.windows(2).map(|pair| (pair[1] - pair[0]) as u64).collect();
    lengths.sort_unstable();
    let usual_length = median(&lengths)?.round() as usize;
    let in_no_round = starts.first()? + submits.len() - starts.last()?;
    if in_no_round + *lengths.last()? as usize > (submits.len() / 4).max(4 * usual_length) {
        return None;
    }
    let rate = |kind: &Kind| (100.0 * kind.submits as f64 / leader.submits as f64).round() / 100.0;
    Some(Rounds {
        frames: starts.windows(2).map(|pair| joined(&submits[pair[0]..pair[1]])).collect(),
        submits_per_frame: (usual_length > 1).then_some(usual_length as u32),
        rates: kinds.iter().filter_map(|kind| Some((kind.name(index)?, rate(kind)))).collect(),
    })
}
