//! Measures how regularly each token comes back.
//!
//! The events from one occurrence of a token to the next are a cycle. A token of the main loop has cycles that resemble
//! each other and hold most of the work.

use std::collections::HashMap;
use std::ops::Range;

use super::{Event, EventKind};

/// Two cycles could be chance, so a token must occur this often.
const MIN_OCCURRENCES: usize = 3;
/// Cycles resemble each other if their sketches have this cosine at least. It leaves room for kernels that are chosen
/// by the length of the input. Unrelated cycles have 0, give or take an eighth.
const MIN_COSINE: f64 = 0.7;
/// The shorter of two cycles that resemble each other is at least this part of the longer.
const MIN_LENGTH_RATIO: f64 = 0.7;
/// The share of the kernels, or of their time, that a main loop holds. The layers of one backward pass hold less.
const MIN_COVERAGE: f64 = 0.75;
/// A sketch has one sum for each bit of a token.
const SKETCH_SIZE: usize = u64::BITS as usize;

/// A token whose cycles mostly resemble each other.
pub struct Repetition {
    pub kind: EventKind,
    /// The positions of its events.
    pub positions: Vec<usize>,
    /// Whether its cycles hold most of the work.
    pub covers_work: bool,
    /// The events of a usual cycle.
    pub usual_cycle: Range<usize>,
}

/// The sums over all events before some position. The difference of two describes the events between them.
#[derive(Clone, Copy)]
struct Sums {
    /// Each event adds 1 or -1 to each sum, by the bits of its token. The cosine of two such sketches estimates that
    /// of the counts of all tokens.
    sketch: [i32; SKETCH_SIZE],
    kernels: u64,
    kernel_ns: u64,
}

fn prefix_sums(events: &[Event]) -> Vec<Sums> {
    let mut sums = Sums { sketch: [0; SKETCH_SIZE], kernels: 0, kernel_ns: 0 };
    let mut all = Vec::with_capacity(events.len() + 1);
    all.push(sums);
    for event in events {
        for (bit, sum) in sums.sketch.iter_mut().enumerate() {
            *sum += if event.token >> bit & 1 == 1 { 1 } else { -1 };
        }
        if let EventKind::Kernel { duration_ns, .. } = event.kind {
            sums.kernels += 1;
            sums.kernel_ns = sums.kernel_ns.saturating_add(duration_ns);
        }
        all.push(sums);
    }
    all
}

fn resemble(sums: &[Sums], one: &Range<usize>, other: &Range<usize>) -> bool {
    if (one.len().min(other.len()) as f64) < MIN_LENGTH_RATIO * one.len().max(other.len()) as f64 {
        return false;
    }
    let sketch = |cycle: &Range<usize>| -> [f64; SKETCH_SIZE] {
        std::array::from_fn(|bit| (sums[cycle.end].sketch[bit] - sums[cycle.start].sketch[bit]).into())
    };
    let dot = |left: &[f64], right: &[f64]| left.iter().zip(right).map(|(a, b)| a * b).sum::<f64>();
    let one = sketch(one);
    let other = sketch(other);
    dot(&one, &other) >= MIN_COSINE * (dot(&one, &one) * dot(&other, &other)).sqrt()
}

fn measure(events: &[Event], sums: &[Sums], positions: Vec<usize>) -> Option<Repetition> {
    let mut cycles: Vec<_> = positions.windows(2).map(|pair| pair[0]..pair[1]).collect();
    let cycle_count = cycles.len();
    // Among cycles of the median length, a late one is past the warm-up.
    let middle = (cycle_count - 1) / 2;
    let usual_cycle = cycles.select_nth_unstable_by_key(middle, |cycle| (cycle.len(), cycle.start)).1.clone();
    cycles.retain(|cycle| resemble(sums, cycle, &usual_cycle));
    if cycles.len() < MIN_OCCURRENCES - 1 || cycles.len() * 2 <= cycle_count {
        return None;
    }
    // There is one cycle fewer than there are steps, so a usual one stands in for the last.
    cycles.push(usual_cycle.clone());
    let covers = |amount: fn(&Sums) -> u64| {
        let within = |cycle: &Range<usize>| (amount(&sums[cycle.end]) - amount(&sums[cycle.start])) as f64;
        let covered: f64 = cycles.iter().map(within).sum();
        covered > 0.0 && covered >= MIN_COVERAGE * within(&(0..events.len()))
    };
    let covers_work = covers(|sums| sums.kernels) || covers(|sums| sums.kernel_ns);
    Some(Repetition { kind: events[positions[0]].kind, positions, covers_work, usual_cycle })
}

/// Whether most of a cycle's kernels ran as often as a loop must turn. Two turns also give a token three occurrences
/// if the setup happens to use it once, and so do different kernels that lie between the same copies and waits.
pub fn is_done_often_enough(events: &[Event], cycle: Range<usize>) -> bool {
    let count_tokens = |events: &[Event]| {
        let mut counts = HashMap::<u64, usize>::new();
        for event in events.iter().filter(|event| matches!(event.kind, EventKind::Kernel { .. })) {
            *counts.entry(event.token).or_default() += 1;
        }
        counts
    };
    let in_all = count_tokens(events);
    let in_cycle = count_tokens(&events[cycle]);
    let often_enough = in_cycle.iter().filter(|(token, count)| in_all[token] >= MIN_OCCURRENCES * **count);
    often_enough.count() * 2 > in_cycle.len()
}

/// Returns the tokens that come back regularly, the most frequent first.
pub fn find_all(events: &[Event]) -> Vec<Repetition> {
    let mut by_token: HashMap<u64, Vec<usize>> = HashMap::new();
    for (position, event) in events.iter().enumerate() {
        by_token.entry(event.token).or_default().push(position);
    }
    by_token.retain(|_, positions| positions.len() >= MIN_OCCURRENCES);
    let sums = prefix_sums(events);
    let mut all: Vec<_> =
        by_token.into_values().filter_map(|positions| measure(events, &sums, positions)).collect();
    all.sort_by_key(|repetition| (std::cmp::Reverse(repetition.positions.len()), repetition.positions[0]));
    all
}
