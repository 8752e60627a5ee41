//! Finds the forward operator that a backward operator belongs to.
//!
//! PyTorch gives both one sequence number, which each thread counts for itself. An operator that needs no gradient
//! does not use its number up, so of the forward operators with one number, the last is meant.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use ergscope_capture::builder::CallerHandle;

/// A backward pass follows its forward pass closely, so only this many of the latest operators are remembered.
const MAX_OPERATORS: usize = 1_000_000;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Forward {
    pub process: u32,
    pub sequence: u32,
    pub track: u32,
}

#[derive(Default)]
pub struct Forwards {
    nodes: BTreeMap<Forward, CallerHandle>,
    oldest_first: VecDeque<Forward>,
    /// PyTorch's own number for a thread, by the thread's track. Only backward operators state such numbers, so they
    /// are learned from the first link to each thread.
    thread_numbers: HashMap<u32, u32>,
    /// Each of those numbers, with its process.
    known_numbers: HashSet<(u32, u32)>,
}

impl Forwards {
    pub fn add(&mut self, forward: Forward, node: CallerHandle) {
        if self.nodes.insert(forward, node).is_none() {
            self.oldest_first.push_back(forward);
        }
        if self.oldest_first.len() > MAX_OPERATORS
            && let Some(oldest) = self.oldest_first.pop_front()
        {
            self.nodes.remove(&oldest);
        }
    }

    /// Returns the track and the node of a forward operator, unless it is missing or could be one of several.
    pub fn find(
        &mut self,
        process: u32,
        sequence: u32,
        forward_thread: Option<u32>,
    ) -> Option<(u32, CallerHandle)> {
        let on_track = |track| Forward { process, sequence, track };
        let candidates = self.nodes.range(on_track(0)..=on_track(u32::MAX));
        let candidates = candidates.map(|(forward, node)| (forward.track, *node));
        let number_of = |track: &u32| self.thread_numbers.get(track).copied();
        let is_named = |(track, _): &(u32, _)| forward_thread.is_some() && number_of(track) == forward_thread;
        if let Some(named) = candidates.clone().find(is_named) {
            return Some(named);
        }
        let mut unnumbered = candidates.filter(|(track, _)| number_of(track).is_none());
        let (track, node) = unnumbered.next().filter(|_| unnumbered.next().is_none())?;
        if let Some(number) = forward_thread {
            // The thread with this number is known and lacks the operator, which must have run before the trace began.
            if !self.known_numbers.insert((process, number)) {
                return None;
            }
            self.thread_numbers.insert(track, number);
        }
        Some((track, node))
    }
}
