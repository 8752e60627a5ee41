//! Finds the frames of a program that does not present, and needs several submits for one picture.
//!
//! Submits that share work are of one kind. Most kinds come once in each round of the program's loop, so a round lasts
//! from one submit of such a kind to the next.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use ergscope_index::{FrameRecord, Index};
use ergscope_model::PathId;
use ergscope_stats::rounded_median;

const MAX_EXAMINED_SUBMITS: usize = 4096;
const MAX_EXAMINED_ERGS: u32 = 1_000_000;
/// A kind with fewer submits is not part of the loop.
const MIN_SUBMITS_OF_A_KIND: usize = 3;
/// A submit that takes less than this share of the costliest kind's time is a mere upload, and begins no round.
const MIN_SHARE_OF_TIME: f64 = 0.01;
/// Two kinds come equally often if their counts lie within this share of each other.
pub const RATE_TOLERANCE: f64 = 0.1;

/// The submits outside any round, with those of the longest round, may be one in this many of all submits. In a short
/// capture they may be this many usual rounds. With more, the kinds follow each other as scenes do.
const IRREGULARITY_LIMIT: usize = 4;

/// The iterations of the program's loop.
#[derive(Default)]
pub struct Rounds {
    /// Each round, joined into one frame.
    pub frames: Vec<FrameRecord>,
    /// The median number of submits in a round, where that is more than one.
    pub submits_per_frame: Option<u32>,
    /// How often each kind of submit comes in a round.
    pub rates: BTreeMap<String, f64>,
}

/// Submits that share work, directly or through other submits.
#[derive(Default)]
struct SubmitKind {
    groups: BTreeSet<u32>,
    submits: usize,
    gpu_time_ns: u64,
}

impl SubmitKind {
    fn mean_ns(&self) -> f64 {
        self.gpu_time_ns as f64 / self.submits as f64
    }

    /// A name that is the same in every run: the pass, and the shader or command, of the kind's first work.
    fn name(&self, index: &Index) -> Option<String> {
        let group = &index.groups()[*self.groups.first()? as usize];
        let work = index.class_label(index.class(group)).name;
        Some(format!("{}: {work}", index.path_text(PathId(group.path))))
    }
}

/// The erg groups that tell a submit's kind. Submits that share only uploads or copies still do different things.
fn telling_groups(index: &Index, submit: &FrameRecord) -> BTreeSet<u32> {
    let keys = index.erg_prefix_sums().keys;
    let all: BTreeSet<_> = submit.ergs().map(|erg| keys[erg as usize]).collect();
    let runs_shaders =
        |group: &u32| !index.shaders_of(index.class(&index.groups()[*group as usize])).is_empty();
    if all.iter().any(runs_shaders) { all.into_iter().filter(runs_shaders).collect() } else { all }
}

/// The recurring kinds among the first submits, in the order in which the capture first had them.
fn recurring_kinds(index: &Index, submits: &[FrameRecord]) -> Vec<SubmitKind> {
    let first_erg = submits.first().map_or(0, |submit| submit.first_erg);
    let examined = submits.iter().take(MAX_EXAMINED_SUBMITS);
    let mut kinds: Vec<SubmitKind> = Vec::new();
    for submit in examined.take_while(|submit| submit.ergs().end - first_erg <= MAX_EXAMINED_ERGS) {
        let groups = telling_groups(index, submit);
        let mut kind = SubmitKind { groups, submits: 1, gpu_time_ns: submit.work.gpu_time_ns().unwrap_or(0) };
        let new_groups = kind.groups.clone();
        for mut overlapping in kinds.extract_if(.., |earlier| !earlier.groups.is_disjoint(&new_groups)) {
            kind.groups.append(&mut overlapping.groups);
            kind.submits += overlapping.submits;
            kind.gpu_time_ns += overlapping.gpu_time_ns;
        }
        if !kind.groups.is_empty() {
            kinds.push(kind);
        }
    }
    kinds.retain(|kind| kind.submits >= MIN_SUBMITS_OF_A_KIND);
    kinds.sort_by_key(|kind| kind.groups.first().copied());
    kinds
}

/// The kind that begins a round: one that comes as often as most others do, or else the commonest.
fn leading_kind(kinds: &[SubmitKind]) -> Option<&SubmitKind> {
    let costliest_ns = kinds.iter().map(SubmitKind::mean_ns).fold(0.0, f64::max);
    let candidates = kinds.iter().filter(|kind| kind.mean_ns() >= MIN_SHARE_OF_TIME * costliest_ns);
    candidates.min_by_key(|kind| {
        let tolerance = (RATE_TOLERANCE * kind.submits as f64).max(1.0) as usize;
        let as_often = kinds.iter().filter(|other| other.submits.abs_diff(kind.submits) <= tolerance);
        Reverse((as_often.count(), kind.submits))
    })
}

fn as_one_frame(submits: &[FrameRecord]) -> FrameRecord {
    submits[1..].iter().fold(submits[0], |mut frame, next| {
        frame.duration_ns += next.duration_ns;
        frame.work += next.work;
        frame.disturbed |= next.disturbed;
        frame
    })
}

/// Joins submits into rounds. The result is `None` where each submit is a frame: they are all of one kind, or the
/// kinds follow each other as scenes do.
pub fn find_rounds(index: &Index, submits: &[FrameRecord]) -> Option<Rounds> {
    let kinds = recurring_kinds(index, submits);
    let leader = leading_kind(&kinds).filter(|_| kinds.len() > 1)?;
    let keys = index.erg_prefix_sums().keys;
    let begins_a_round =
        |submit: &FrameRecord| submit.ergs().any(|erg| leader.groups.contains(&keys[erg as usize]));
    let starts: Vec<_> = (0..submits.len()).filter(|&position| begins_a_round(&submits[position])).collect();
    let lengths = || starts.windows(2).map(|pair| pair[1] - pair[0]);
    let usual_length = rounded_median(lengths().map(|length| length as u64))? as usize;
    let in_no_round = starts.first()? + submits.len() - starts.last()?;
    let max_irregular = (submits.len() / IRREGULARITY_LIMIT).max(IRREGULARITY_LIMIT * usual_length);
    if in_no_round + lengths().max()? > max_irregular {
        return None;
    }
    let rate = |kind: &SubmitKind| (100.0 * kind.submits as f64 / leader.submits as f64).round() / 100.0;
    Some(Rounds {
        frames: starts.windows(2).map(|pair| as_one_frame(&submits[pair[0]..pair[1]])).collect(),
        submits_per_frame: (usual_length > 1).then_some(usual_length as u32),
        rates: kinds.iter().filter_map(|kind| Some((kind.name(index)?, rate(kind)))).collect(),
    })
}
