//! Finds the loop of a graphics program that does not present, and needs several submits for one picture.
//!
//! Submits that share work are of one kind. Most kinds come once in each round of the program's loop, so a round lasts
//! from one submit of such a kind to the next.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use ergscope_stats::rounded_median;

/// This many submits show a program's loop, if it has one.
pub const MAX_EXAMINED_SUBMITS: usize = 4096;
/// A kind with fewer submits is not part of the loop.
pub const MIN_SUBMITS_OF_A_KIND: usize = 3;
/// Two kinds come equally often if their counts lie within this share of each other.
pub const RATE_TOLERANCE: f64 = 0.1;
/// A submit that takes less than this share of the costliest kind's time is a mere upload, and begins no round.
const MIN_SHARE_OF_TIME: f64 = 0.01;
/// The submits outside any round, with those of the longest round, may be one in this many of all submits. In a short
/// capture they may be this many usual rounds. With more, the kinds follow each other as scenes do.
const IRREGULARITY_LIMIT: usize = 4;

/// Submits that share work, directly or through other submits.
pub struct SubmitKind {
    /// A number for each command, program and pass, in the order in which the program first had them. A submit that
    /// runs shaders lists only those, because submits that share only uploads still do different things.
    pub work: BTreeSet<u32>,
    pub submits: usize,
    gpu_time_ns: u64,
}

impl SubmitKind {
    pub fn of_one_submit(work: BTreeSet<u32>, gpu_time_ns: u64) -> Self {
        Self { work, submits: 1, gpu_time_ns }
    }

    fn mean_ns(&self) -> f64 {
        self.gpu_time_ns as f64 / self.submits as f64
    }
}

/// Whether something that comes `other` times comes as often as something that comes `count` times.
pub fn is_as_often(count: usize, other: usize) -> bool {
    count.abs_diff(other) <= (RATE_TOLERANCE * count as f64).max(1.0) as usize
}

/// Returns the kinds that recur among single submits, in the order in which the program first had them.
pub fn recurring_kinds(submits: impl Iterator<Item = SubmitKind>) -> Vec<SubmitKind> {
    let mut kinds: Vec<SubmitKind> = Vec::new();
    for mut kind in submits.filter(|submit| !submit.work.is_empty()) {
        let own_work = kind.work.clone();
        for mut overlapping in kinds.extract_if(.., |earlier| !earlier.work.is_disjoint(&own_work)) {
            kind.work.append(&mut overlapping.work);
            kind.submits += overlapping.submits;
            kind.gpu_time_ns += overlapping.gpu_time_ns;
        }
        kinds.push(kind);
    }
    kinds.retain(|kind| kind.submits >= MIN_SUBMITS_OF_A_KIND);
    kinds.sort_by_key(|kind| kind.work.first().copied());
    kinds
}

/// Returns the position of the kind that leads a round: one that comes as often as most others do, or else the
/// commonest. A single kind makes no rounds.
pub fn leading_kind(kinds: &[SubmitKind], may_lead: impl Fn(usize) -> bool) -> Option<usize> {
    let candidates = kinds.iter().enumerate().filter(|&(position, _)| may_lead(position));
    let costliest_ns = candidates.clone().map(|(_, kind)| kind.mean_ns()).fold(0.0, f64::max);
    let candidates = candidates.filter(|(_, kind)| kind.mean_ns() >= MIN_SHARE_OF_TIME * costliest_ns);
    let (position, _) = candidates.min_by_key(|(_, kind)| {
        let as_often = kinds.iter().filter(|other| is_as_often(kind.submits, other.submits));
        Reverse((as_often.count(), kind.submits))
    })?;
    (kinds.len() > 1).then_some(position)
}

/// Returns how many submits a usual round has, unless the kinds follow each other as scenes do. `starts` are the
/// positions of the leading kind among all `submits`.
pub fn usual_length(starts: &[usize], submits: usize) -> Option<usize> {
    let lengths = || starts.windows(2).map(|pair| pair[1] - pair[0]);
    let usual_length = rounded_median(lengths().map(|length| length as u64))? as usize;
    let in_no_round = starts.first()? + submits - starts.last()?;
    let max_irregular = (submits / IRREGULARITY_LIMIT).max(IRREGULARITY_LIMIT * usual_length);
    (in_no_round + lengths().max()? <= max_irregular).then_some(usual_length)
}
