//! Joins submits into frames, for a graphics program that never presents.
//!
//! Each submit is taken for a frame until enough have been seen. If they come in rounds, the frames so far are joined,
//! and later ones end with their round.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use ergscope_capture::pattern::StepEnd;
use ergscope_capture::pattern::rounds::{self, MAX_EXAMINED_SUBMITS, MIN_SUBMITS_OF_A_KIND, SubmitKind};
use ergscope_model::ErgKind;
use ergscope_protocol::record::{Call, Event, Marker, ObjectId};

use crate::items::{ConnectionId, Submit};

/// The search takes place after this many submits at the latest, however many of them only upload.
pub const MAX_JOINED_SUBMITS: usize = 50_000;
/// It also takes place after this many passes, because later ones could not be numbered again.
const MAX_JOINED_PASSES: usize = 100_000;
/// This many pieces of work, counted in each submit, end the wait too. That bounds the search's memory.
const MAX_LISTED_WORK: usize = 2_000_000;
/// Rounds are frames only if this share of them has more than one submit.
const MIN_SHARE_OF_LONG_ROUNDS: f64 = 0.75;
/// A round that is this many times as long as a usual one shows that the loop is over. Submits are then frames again.
const MAX_ROUND_FACTOR: usize = 32;

/// What tells one piece of work from another.
#[derive(PartialEq, Eq, Hash)]
struct WorkKey {
    connection: ConnectionId,
    command: Cow<'static, str>,
    program: Option<ObjectId>,
    /// The innermost name that the submit itself has opened.
    label: Option<Arc<str>>,
}

fn runs_shaders(submit: &Submit) -> bool {
    submit.events().any(|event| matches!(event, Event::Erg { call: Call { program: Some(_), .. }, .. }))
}

/// Returns the work that tells a submit's kind: what runs shaders, or else all.
fn telling_work(submit: &Submit) -> impl Iterator<Item = WorkKey> {
    let needs_program = runs_shaders(submit);
    let mut open: Vec<(Marker, Option<&Arc<str>>)> = Vec::new();
    submit.events().filter_map(move |event| {
        match event {
            Event::Begin { marker, name, .. } => open.push((*marker, name.as_ref())),
            Event::End { marker, .. } => {
                open.remove(open.iter().rposition(|(other, _)| other == marker)?);
            }
            Event::Erg { call, .. } if call.program.is_some() || !needs_program => {
                return Some(WorkKey {
                    connection: submit.queue.connection,
                    command: call.name.clone(),
                    program: call.program,
                    label: open.iter().rev().find_map(|(_, name)| name.cloned()),
                });
            }
            _ => {}
        }
        None
    })
}

fn gpu_time_ns(submit: &Submit) -> u64 {
    submit.batches.iter().filter_map(|batch| batch.end_ns?.checked_sub(batch.start_ns?)).sum()
}

struct SeenSubmit {
    work: BTreeSet<u32>,
    runs_shaders: bool,
    draws: bool,
    gpu_time_ns: u64,
}

/// The submits so far, each of which has ended a frame.
#[derive(Default)]
pub struct RoundSearch {
    /// Work is numbered in the order in which it first comes.
    numbers: HashMap<WorkKey, u32>,
    submits: Vec<SeenSubmit>,
    submits_with_shaders: usize,
    passes: usize,
    listed_work: usize,
}

impl RoundSearch {
    pub fn add(&mut self, submit: &Submit) {
        let number = |key| {
            let unused = self.numbers.len() as u32;
            *self.numbers.entry(key).or_insert(unused)
        };
        let work: BTreeSet<u32> = telling_work(submit).map(number).collect();
        let runs_shaders = runs_shaders(submit);
        self.listed_work += work.len();
        self.submits_with_shaders += usize::from(runs_shaders);
        self.passes += submit.batches.len();
        self.passes += submit.events().filter(|event| matches!(event, Event::Begin { .. })).count();
        let draws = submit
            .events()
            .any(|event| matches!(event, Event::Erg { call, .. } if call.kind == ErgKind::Draw));
        self.submits.push(SeenSubmit { work, runs_shaders, draws, gpu_time_ns: gpu_time_ns(submit) });
    }

    pub fn has_seen_enough(&self) -> bool {
        self.submits_with_shaders >= MAX_EXAMINED_SUBMITS
            || self.submits.len() >= MAX_JOINED_SUBMITS
            || self.passes >= MAX_JOINED_PASSES
            || self.listed_work >= MAX_LISTED_WORK
    }

    /// Returns the rounds if there are any, and for each submit so far whether a round ends with it.
    pub fn finish(mut self) -> Option<(Rounds, Vec<bool>)> {
        // The uploads before the first shader are loading, and may well outnumber all else.
        let loading = self.submits.iter().position(|submit| submit.runs_shaders)?;
        let single = |submit: &SeenSubmit| SubmitKind::of_one_submit(submit.work.clone(), submit.gpu_time_ns);
        let kinds = rounds::recurring_kinds(self.submits[loading..].iter().map(single));
        let mut kind_of_work = vec![None; self.numbers.len()];
        for (position, kind) in kinds.iter().enumerate() {
            for &work in &kind.work {
                kind_of_work[work as usize] = Some(position);
            }
        }
        let kind_of = |submit: &SeenSubmit| submit.work.iter().find_map(|&work| kind_of_work[work as usize]);
        let sequence: Vec<_> = self.submits.iter().map(kind_of).collect();
        // Where something is drawn again and again, the dispatches in between prepare that picture.
        let drawing = self.submits.iter().zip(&sequence).filter(|(submit, _)| submit.draws);
        let drawing_kinds: BTreeSet<_> = drawing.filter_map(|(_, kind)| *kind).collect();
        let leader =
            rounds::leading_kind(&kinds, |kind| drawing_kinds.is_empty() || drawing_kinds.contains(&kind))?;
        let may_be_picture =
            |submit: &SeenSubmit| if drawing_kinds.is_empty() { submit.runs_shaders } else { submit.draws };
        let may_be_picture: Vec<_> = self.submits.iter().map(may_be_picture).collect();
        let turn = find_turn(&sequence, &may_be_picture, loading, leader)?;

        let known_work =
            self.numbers.drain().filter_map(|(key, work)| Some((key, kind_of_work[work as usize]?)));
        let first_leader = sequence.iter().position(|&kind| kind == Some(leader))?.max(loading);
        let mut rounds = Rounds { kinds: known_work.collect(), turn, is_in_tail: false, length: 0 };
        let mut ends = vec![false; sequence.len()];
        for (position, &kind) in sequence.iter().enumerate().skip(first_leader) {
            match rounds.follow_kind(kind) {
                Some(StepEnd::Before) => ends[position - 1] = true,
                Some(StepEnd::After) => ends[position] = true,
                None => {}
            }
        }
        Some((rounds, ends))
    }
}

/// How a usual round ends.
struct Turn {
    /// The last of the kinds that come once in every round.
    last_kind: usize,
    /// The kinds that follow that one within its round, however often.
    tail: BTreeSet<Option<usize>>,
    length: usize,
}

/// `sequence` has the kind of each submit, of which the first `loading` run no shaders.
fn find_turn(
    sequence: &[Option<usize>],
    may_be_picture: &[bool],
    loading: usize,
    leader: usize,
) -> Option<Turn> {
    let positions = |kind: usize| (loading..sequence.len()).filter(move |&at| sequence[at] == Some(kind));
    let starts: Vec<_> = positions(leader).map(|at| at - loading).collect();
    let length = rounds::usual_length(&starts, sequence.len() - loading)?;
    let long_rounds = starts.windows(2).filter(|pair| pair[1] - pair[0] > 1).count();
    if (long_rounds as f64) < MIN_SHARE_OF_LONG_ROUNDS * (starts.len() - 1) as f64 {
        return None;
    }

    // From the second round on, nothing is loading any more.
    let steady = loading + starts[1]..loading + starts[starts.len() - 1];
    let mut counts = HashMap::<usize, usize>::new();
    for &kind in sequence[steady.clone()].iter().flatten() {
        *counts.entry(kind).or_default() += 1;
    }
    let comes_once =
        |kind: usize| counts.get(&kind).is_some_and(|&count| rounds::is_as_often(counts[&leader], count));
    // Shaders that run in only some rounds may be the real picture, around an inner loop.
    let is_rarer =
        |kind: usize| (MIN_SUBMITS_OF_A_KIND..counts[&leader]).contains(&counts[&kind]) && !comes_once(kind);
    if steady.clone().any(|at| may_be_picture[at] && sequence[at].is_some_and(is_rarer)) {
        return None;
    }

    let cycles = starts.windows(2).map(|pair| loading + pair[0]..loading + pair[1]);
    let cycle = cycles.rev().min_by_key(|cycle| cycle.len().abs_diff(length))?;
    // What led up to the first leader in the same way as to a later one belongs to the next round.
    let pairs =
        runs(&sequence[..loading + starts[0]]).rev().zip(runs(&sequence[cycle.start + 1..cycle.end]).rev());
    let head: usize =
        pairs.take_while(|(first, later)| first[0] == later[0]).map(|(_, later)| later.len()).sum();
    let from_leader = &sequence[cycle.start..cycle.end - head];

    let is_single =
        |kind: usize| sequence[cycle.clone()].iter().filter(|other| **other == Some(kind)).count() == 1;
    let last =
        from_leader.iter().rposition(|kind| kind.is_some_and(|kind| comes_once(kind) && is_single(kind)))?;
    Some(Turn {
        last_kind: from_leader[last]?,
        tail: from_leader[last + 1..].iter().copied().collect(),
        length,
    })
}

/// Returns the runs of submits of one kind.
fn runs(kinds: &[Option<usize>]) -> impl DoubleEndedIterator<Item = &[Option<usize>]> {
    kinds.chunk_by(|one, next| one == next)
}

/// Follows the rounds that a [`RoundSearch`] has found.
pub struct Rounds {
    kinds: HashMap<WorkKey, usize>,
    turn: Turn,
    /// Whether the running round has had its last kind, and only waits for its tail to end.
    is_in_tail: bool,
    /// How many submits have come since that kind last did.
    length: usize,
}

impl Rounds {
    /// Says whether a round ends at this submit.
    pub fn follow(&mut self, submit: &Submit) -> Option<StepEnd> {
        self.follow_kind(telling_work(submit).find_map(|key| self.kinds.get(&key).copied()))
    }

    fn follow_kind(&mut self, kind: Option<usize>) -> Option<StepEnd> {
        let is_last = kind == Some(self.turn.last_kind);
        let has_left_tail = self.is_in_tail && !self.turn.tail.contains(&kind);
        self.is_in_tail = !self.turn.tail.is_empty() && (is_last || (self.is_in_tail && !has_left_tail));
        self.length = if is_last { 0 } else { self.length + 1 };
        let is_loop_over = self.length > MAX_ROUND_FACTOR * self.turn.length;
        self.is_in_tail &= !is_loop_over;
        if has_left_tail {
            Some(StepEnd::Before)
        } else {
            ((is_last && !self.is_in_tail) || is_loop_over).then_some(StepEnd::After)
        }
    }

    /// Whether the running round is all but complete, so that the program's end ends it.
    pub fn is_in_tail(&self) -> bool {
        self.is_in_tail
    }
}
