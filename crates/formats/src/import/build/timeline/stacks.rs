//! Follows the call stack of every thread through time, and gives each slice and allocation its caller.
//!
//! Calls need not nest: a range begins within one Python function and ends within another. So a stack is simply the
//! calls that are open, in the order of their starts.

use std::cmp::Reverse;

use bytemuck::{Pod, Zeroable};
use ergscope_capture::Sorter;
use ergscope_capture::builder::{CallerHandle, MAX_PASS_DEPTH, NewCaller};
use ergscope_model::callers::CallerKind;

use super::calls::{Backward, CallId, Calls};
use super::forwards::{Forward, Forwards};
use super::memory::Allocation;
use super::nest::{Item, NO_LINK, NONE};
use super::ranges::{OpenRange, RangeLists};
use super::tracks::Track;
use crate::Result;
use crate::import::build::Output;

/// A slice on a thread, or a change of memory.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct ThreadEvent {
    pub item: Item,
    /// This counts only if the item's role is that of memory.
    pub allocation: Allocation,
}

/// Sorts by start. At one time, calls come before what happens within them, and longer calls before shorter ones.
pub type ByTime = Sorter<ThreadEvent, (i64, bool, Reverse<i64>, u64)>;

pub fn by_time() -> ByTime {
    Sorter::new(|ThreadEvent { item, .. }| {
        (item.start_ns, item.call().is_none(), Reverse(item.end_ns), item.order)
    })
}

struct OpenCall {
    call: CallId,
    end_ns: i64,
    /// Tells this run of the call from all others.
    serial: u32,
    /// The sequence number of a backward operator, or [`NONE`].
    backward_sequence: u32,
    /// The stack that this call continues in place of the calls around it.
    root: Option<CallerHandle>,
}

#[derive(Default)]
struct Thread {
    open: Vec<OpenCall>,
    /// The nodes of the outermost open calls, as far as they have been needed.
    nodes: Vec<Option<CallerHandle>>,
    /// If this is one of autograd's threads, the thread that waits for it in `backward()`.
    waiting_thread: Option<u32>,
}

impl Thread {
    fn close_until(&mut self, now_ns: i64) {
        if let Some(first_ended) = self.open.iter().position(|call| call.end_ns <= now_ns) {
            self.open.retain(|call| call.end_ns > now_ns);
            self.nodes.truncate(first_ended);
        }
    }
}

pub struct Stacks<'a> {
    calls: &'a Calls,
    tracks: &'a [Track],
    /// The state of each track.
    threads: Vec<Thread>,
    forwards: Forwards,
    next_serial: u32,
}

impl<'a> Stacks<'a> {
    pub fn new(calls: &'a Calls, tracks: &'a [Track]) -> Self {
        let thread = |track: &Track| Thread {
            waiting_thread: track.main_thread.filter(|_| track.info.is_autograd_thread),
            ..Thread::default()
        };
        let threads = tracks.iter().map(thread).collect();
        Self { calls, tracks, threads, forwards: Forwards::default(), next_serial: 0 }
    }

    /// Takes the next slice in the order of [`ByTime`], and returns it with its caller. A launch also gets its ranges.
    pub fn follow(&mut self, out: &mut Output, lists: &mut RangeLists, item: Item) -> Result<Item> {
        let track = item.track as usize;
        self.close_until(track, item.start_ns);
        let caller = match item.call() {
            Some(call) => self.open(out, &item, call),
            None => self.leaf(out, track),
        };
        let ranges = if item.link == NO_LINK { NONE } else { lists.write(self.open_ranges(track))? };
        Ok(Item { caller: caller.map_or(NONE, CallerHandle::id), ranges, ..item })
    }

    /// Closes the calls that have ended on a thread, and on the thread that waits for it.
    fn close_until(&mut self, track: usize, now_ns: i64) {
        self.threads[track].close_until(now_ns);
        if let Some(waiting) = self.threads[track].waiting_thread {
            self.threads[waiting as usize].close_until(now_ns);
        }
    }

    /// The ranges around what a thread does now, outermost first.
    fn open_ranges(&self, track: usize) -> impl Iterator<Item = OpenRange> {
        let thread = &self.threads[track];
        let waiting = thread.waiting_thread.map(|waiting| &self.threads[waiting as usize]);
        let open = waiting.into_iter().chain([thread]).flat_map(|thread| &thread.open);
        open.filter(|open| self.calls.get(open.call).pass_name.is_some())
            .map(|open| OpenRange { call: open.call.0, serial: open.serial })
    }

    /// The node of the outermost `depth` calls that are open on a thread.
    fn node(&mut self, out: &mut Output, track: usize, depth: usize) -> Option<CallerHandle> {
        let Thread { open, nodes, .. } = &mut self.threads[track];
        while nodes.len() < depth {
            let next = &open[nodes.len()];
            let parent = next.root.or(nodes.last().copied().flatten());
            nodes.push(self.calls.node(out, parent, next.call));
        }
        nodes[..depth].last().copied().flatten()
    }

    /// The stack that an autograd thread continues: that of the call of `backward()`.
    fn waiting_node(&mut self, out: &mut Output, track: usize) -> Option<CallerHandle> {
        let waiting = self.threads[track].waiting_thread? as usize;
        self.node(out, waiting, self.threads[waiting].open.len())
    }

    /// The caller of what a thread does now, with the shapes of the operator that does it.
    fn leaf(&mut self, out: &mut Output, track: usize) -> Option<CallerHandle> {
        let open = &self.threads[track].open;
        let Some(innermost) = open.last() else { return self.waiting_node(out, track) };
        let calls = self.calls;
        let shapes = calls.get(innermost.call).shapes.as_deref();
        let node = self.node(out, track, open.len());
        shapes.map_or(node, |shapes| out.add_caller(node, NewCaller::named(CallerKind::Shapes, shapes)))
    }

    /// Opens a call, and returns its own node.
    fn open(&mut self, out: &mut Output, item: &Item, call: CallId) -> Option<CallerHandle> {
        let track = item.track as usize;
        let depth = self.threads[track].open.len();
        if depth >= MAX_PASS_DEPTH {
            match self.calls.get(call).pass_name {
                Some(_) => out.skip_too_deep_passes(1),
                None => out.skip("levels of call stacks that are more than 1,000 deep", 1),
            }
            return self.node(out, track, depth);
        }

        // A backward operator lies within the engine's own operator, which has its number and has led to the forward one.
        let is_around = |open: &OpenCall| open.backward_sequence == item.sequence;
        let has_new_number = item.sequence != NONE && !self.threads[track].open.iter().any(is_around);
        let backward = self.calls.get(call).backward;
        let sequence = has_new_number.then_some(item.sequence);
        let mut root = backward.and_then(|backward| self.begin_backward(item, backward, sequence));
        if root.is_none() && depth == 0 {
            root = self.waiting_node(out, track);
        }

        // The calls that end before this one's middle only began it, as `__enter__` begins a range.
        let middle_ns = item.start_ns + (item.end_ns - item.start_ns) / 2;
        let holding = self.threads[track].open.iter().take_while(|open| open.end_ns > middle_ns).count();
        let parent = root.or_else(|| self.node(out, track, holding));
        let node = self.calls.node(out, parent, call);

        self.next_serial = self.next_serial.wrapping_add(1);
        let backward_sequence = backward.map_or(NONE, |_| item.sequence);
        let thread = &mut self.threads[track];
        thread.open.push(OpenCall {
            call,
            end_ns: item.end_ns,
            serial: self.next_serial,
            backward_sequence,
            root,
        });
        if holding == depth && thread.nodes.len() == depth {
            thread.nodes.push(node);
        }
        if let Some((sequence, node)) = sequence.zip(node).filter(|_| backward.is_none()) {
            let process = self.tracks[track].process_id();
            self.forwards.add(Forward { process, sequence, track: item.track }, node);
        }
        node
    }

    /// Returns the node of a backward operator's forward operator, and finds out which thread waits for this one.
    fn begin_backward(
        &mut self,
        item: &Item,
        backward: Backward,
        sequence: Option<u32>,
    ) -> Option<CallerHandle> {
        let track = &self.tracks[item.track as usize];
        let find = |sequence| self.forwards.find(track.process_id(), sequence, backward.forward_thread);
        let (forward_track, node) = sequence.and_then(find).unzip();
        if self.threads[item.track as usize].open.is_empty() && forward_track != Some(item.track) {
            // The thread of the forward pass usually calls `backward()`. A worker of `DataParallel` has ended by now.
            let is_waiting = |forward_track: &u32| {
                let thread = &self.threads[*forward_track as usize];
                thread.waiting_thread.is_none() && thread.open.iter().any(|open| open.end_ns > item.start_ns)
            };
            let waiting_thread = forward_track.filter(is_waiting);
            let thread = &mut self.threads[item.track as usize];
            thread.waiting_thread = waiting_thread.or(thread.waiting_thread).or(track.main_thread);
            self.close_until(item.track as usize, item.start_ns);
        }
        node
    }
}
