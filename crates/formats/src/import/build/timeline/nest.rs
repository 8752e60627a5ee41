//! Nests the slices of one GPU track by their times, and gives each a frame.
//!
//! A frame holds whole passes, so a pass that goes on into the next frame is cut there.

use bytemuck::{Pod, Zeroable};
use ergscope_capture::builder::MAX_PASS_DEPTH;

use super::calls::CallId;
use super::steps::{Step, position_of};
use crate::Result;

/// How far the rounding of a file's times may push a child's end past its parent's.
const ROUNDING_NS: i64 = 1000;
pub const NO_LINK: u64 = u64::MAX;
pub const NONE: u32 = u32::MAX;
/// The [`Item::anchor_ns`] of work that was launched before the trace began.
pub const BEFORE_PROFILING: i64 = i64::MIN;

/// The values of [`Item::role`]. They are plain numbers, because an item is written to a file as it is.
pub mod role {
    pub const ERG: u8 = 0;
    pub const PASS: u8 = 1;
    pub const RANGE: u8 = 2;
    pub const BY_NESTING: u8 = 3;
    pub const SPAN: u8 = 4;
    /// This and the next are points of a flow, not slices. Their `kind` is 1 at the flow's start.
    pub const FLOW: u8 = 5;
    pub const FLOW_TO_NEXT: u8 = 6;
    /// The time and the thread of an allocation.
    pub const MEMORY: u8 = 7;
}

/// A slice as it is sorted.
#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Item {
    pub start_ns: i64,
    pub end_ns: i64,
    /// The time that decides its frame: that of its launch, or else its start.
    pub anchor_ns: i64,
    pub link: u64,
    /// A number to sort by: first the order in which slices came, and then one with parents before their children. Once
    /// the slice has been written as an erg, this is the erg's id.
    pub order: u64,
    /// Where its arguments lie in the timeline's file of them.
    pub args_at: u64,
    pub args_bytes: u32,
    pub name: u32,
    pub track: u32,
    pub program: u32,
    /// What it adds to a stack. This and the next three may be [`NONE`].
    pub call: u32,
    /// The low bits of the number that PyTorch gives both a forward operator and its backward operator.
    pub sequence: u32,
    /// The id of its node in the call tree.
    pub caller: u32,
    /// The position of the list of ranges around its launch.
    pub ranges: u32,
    /// Its frame: 0 before the first frame, and N + 1 in frame N.
    pub bucket: u32,
    pub depth: u16,
    pub role: u8,
    /// An erg's kind, as a position in `ErgKind::ALL`.
    pub kind: u8,
}

impl Item {
    /// An item without a link, a program or any part in a stack.
    pub const PLAIN: Self = Self {
        start_ns: 0,
        end_ns: 0,
        anchor_ns: 0,
        link: NO_LINK,
        order: 0,
        args_at: 0,
        args_bytes: 0,
        name: 0,
        track: 0,
        program: NONE,
        call: NONE,
        sequence: NONE,
        caller: NONE,
        ranges: NONE,
        bucket: 0,
        depth: 0,
        role: role::SPAN,
        kind: 0,
    };

    pub fn call(&self) -> Option<CallId> {
        (self.call != NONE).then_some(CallId(self.call))
    }
}

struct OpenSlice {
    item: Item,
    has_children: bool,
    /// Whether its frame is known. That of a range is known only with its first erg.
    has_bucket: bool,
}

pub struct Nest<'a, F> {
    frames: &'a [Step],
    emit: F,
    track: u32,
    open: Vec<OpenSlice>,
    bucket: u32,
    order: u64,
    /// How many passes were left out because they lay too deep.
    pub too_deep: u64,
}

impl<'a, F: FnMut(Item) -> Result<()>> Nest<'a, F> {
    pub fn new(frames: &'a [Step], emit: F) -> Self {
        Self { frames, emit, track: NONE, open: Vec::new(), bucket: 0, order: 0, too_deep: 0 }
    }

    /// The bucket of work at this time. Work between two frames goes to the later one.
    fn bucket_at(&self, ns: i64) -> u32 {
        position_of(self.frames, ns).map_or(0, |position| position as u32 + 1)
    }

    /// Closes the slices that `item` does not lie in. Returns how many stay open.
    pub fn close_before(&mut self, item: &Item) -> Result<usize> {
        if item.track != self.track {
            self.finish()?;
            self.track = item.track;
            self.bucket = 0;
        }
        let middle_ns = item.start_ns + (item.end_ns - item.start_ns) / 2;
        let holds = |parent: &Item| middle_ns < parent.end_ns && item.end_ns <= parent.end_ns + ROUNDING_NS;
        while self.open.last().is_some_and(|parent| !holds(&parent.item)) {
            self.close()?;
        }
        Ok(self.open.len())
    }

    /// Takes the next slice, after [`Nest::close_before`]. They must come by track, then by start, and then the longest
    /// first.
    pub fn take(&mut self, mut item: Item) -> Result<()> {
        // The innermost slice has turned out to be a pass. The builder would give it no row, so it is not kept open.
        if self.open.len() > MAX_PASS_DEPTH {
            self.open.pop();
            self.too_deep += 1;
        }
        if let Some(parent) = self.open.last_mut() {
            parent.has_children = true;
        }

        let has_bucket = item.role != role::RANGE;
        if has_bucket {
            self.enter(self.bucket_at(item.anchor_ns), item.start_ns)?;
        }
        self.order += 1;
        item.order = self.order;
        item.bucket = self.bucket;
        item.depth = self.open.len() as u16;
        if item.role == role::ERG {
            return (self.emit)(item);
        }
        self.open.push(OpenSlice { item, has_children: false, has_bucket });
        Ok(())
    }

    /// Moves on to a bucket. If it is a later one, the open passes are cut at `at_ns`, and go on in it.
    fn enter(&mut self, bucket: u32, at_ns: i64) -> Result<()> {
        let is_later = bucket > self.bucket;
        let cut_ns =
            self.open.iter().find(|slice| !slice.has_bucket).map_or(at_ns, |range| range.item.start_ns);
        for OpenSlice { item, has_bucket, .. } in &mut self.open {
            if is_later {
                if *has_bucket {
                    let cut_ns = cut_ns.clamp(item.start_ns, item.end_ns);
                    let role = if item.role == role::RANGE { role::RANGE } else { role::PASS };
                    (self.emit)(Item { end_ns: cut_ns, role, ..*item })?;
                    item.start_ns = cut_ns;
                }
                self.order += 1;
                item.order = self.order;
                item.bucket = bucket;
            }
            *has_bucket = true;
        }
        self.bucket = self.bucket.max(bucket);
        Ok(())
    }

    fn close(&mut self) -> Result<()> {
        let Some(OpenSlice { mut item, has_children, has_bucket }) = self.open.pop() else { return Ok(()) };
        if item.role == role::BY_NESTING {
            item.role = if has_children { role::PASS } else { role::ERG };
        }
        // A range without an erg is no GPU work.
        if !has_bucket {
            item.role = role::SPAN;
        }
        (self.emit)(item)
    }

    pub fn finish(&mut self) -> Result<()> {
        while !self.open.is_empty() {
            self.close()?;
        }
        Ok(())
    }
}
