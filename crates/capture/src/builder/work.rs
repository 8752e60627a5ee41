//! Adds ergs, and nests the passes around them.
//!
//! A pass holds an unbroken run of ergs on one track, so there is one stack of open passes for all tracks. Passes come
//! in two ways. Those with timestamps of their own are begun and ended. CPU ranges have none, and are laid over the ergs
//! that were launched in them.

use std::sync::Arc;

use ergscope_model::{ErgKind, NoticeKind, PassKind, ProgramId, Statistics};

use super::{CallerHandle, CaptureBuilder, PassHandle, TrackHandle, truncate_name};
use crate::{QueueEnd, Result, Writer, schema};

/// Passes nest this deep at most. A deeper pass gets no row: its ergs belong to the deepest pass that has one, and a
/// notice counts it.
pub const MAX_PASS_DEPTH: usize = 1000;
const TOO_DEEP: &str = "passes that nest more than 1,000 deep. Their ergs count in the passes around them";

/// One draw, dispatch, kernel or copy.
#[derive(Debug, Clone, Copy)]
pub struct NewErg<'a> {
    pub kind: ErgKind,
    pub name: &'a str,
    /// Its start and its end. An erg that ends before it starts has no time.
    pub start_end_ns: Option<(u64, u64)>,
    pub program: Option<ProgramId>,
    /// Its arguments, as a JSON object.
    pub args: Option<&'a str>,
    pub statistics: Statistics,
    pub caller: Option<CallerHandle>,
}

impl<'a> NewErg<'a> {
    pub fn new(kind: ErgKind, name: &'a str, start_end_ns: Option<(u64, u64)>) -> Self {
        Self {
            kind,
            name,
            start_end_ns,
            program: None,
            args: None,
            statistics: Statistics::default(),
            caller: None,
        }
    }
}

/// A range on the CPU in which ergs are launched, such as one of NVTX.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CpuRange {
    /// Tells this range from every other in the capture, including those of the same name.
    pub serial: u64,
    pub pass_name: Arc<str>,
}

/// What became of a pass when it ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PassEnd {
    Timed,
    /// Its start or its end is unknown, or it ends before it starts.
    Untimed,
    /// It has no row, because it lay too deep, or continued another pass and held nothing.
    LeftOut,
}

/// Why a pass was opened, which decides how it ends.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    Begun,
    Continued,
    /// It stands for the CPU range with this serial number.
    CpuRange(u64),
}

struct OpenPass {
    id: u32,
    /// Its position among the pending passes, which are not written while it is open.
    position: usize,
    origin: Origin,
}

#[derive(Default)]
pub(super) struct OpenPasses {
    /// The open passes that have a row, outermost first.
    stack: Vec<OpenPass>,
    /// How many further passes are open beyond [`MAX_PASS_DEPTH`].
    too_deep: usize,
}

impl OpenPasses {
    pub fn is_empty(&self) -> bool {
        self.stack.is_empty()
    }

    fn innermost_id(&self) -> Option<u32> {
        self.stack.last().map(|pass| pass.id)
    }
}

/// Copies of all written passes, in the order of their ids, from which their table can be written again.
#[derive(Default)]
pub(super) struct PassCopies {
    rows: Vec<schema::Pass>,
    has_changed: bool,
    /// Whether the copies can go once any changes have been written.
    is_settled: bool,
}

impl CaptureBuilder {
    /// The id that the next erg will get, which is also the number of ergs so far.
    pub fn next_erg(&self) -> u32 {
        self.ergs.next_id()
    }

    /// The id that the next pass will get, which is also the number of passes so far.
    pub fn next_pass(&self) -> u32 {
        self.passes.next_id()
    }

    /// The ergs from this id on, as far as they are still pending.
    pub fn ergs_from(&self, id: u32) -> &[schema::Erg] {
        &self.ergs.rows()[self.ergs.position_from(id)..]
    }

    /// The passes from this id on, as far as they are still pending.
    pub fn passes_from(&self, id: u32) -> &[schema::Pass] {
        &self.passes.rows()[self.passes.position_from(id)..]
    }

    /// Adds an erg to the innermost open pass, and returns its id. A track's ergs must come in order of their starts.
    #[inline]
    pub fn add_erg(&mut self, track: TrackHandle, erg: NewErg) -> u32 {
        self.end_cpu_ranges();
        self.push_erg(track, erg)
    }

    /// Adds an erg that was launched within `ranges`, outermost first, and returns its id. Each range becomes a pass
    /// that stretches over its ergs. It gets a new pass whenever other work has come between them.
    pub fn add_erg_in_ranges(&mut self, track: TrackHandle, erg: NewErg, ranges: &[CpuRange]) -> u32 {
        let outer_depth = self.depth_outside_cpu_ranges();
        let open_ranges = self.open_passes.stack[outer_depth..].iter().zip(ranges);
        let stays_open = |(open, range): &(&OpenPass, &CpuRange)| {
            open.origin == Origin::CpuRange(range.serial)
                && self.passes.rows()[open.position].track == track.id()
        };
        let kept = open_ranges.take_while(stays_open).count();
        self.open_passes.stack.truncate(outer_depth + kept);

        for range in &ranges[kept..] {
            self.open_pass(track, PassKind::Range, &range.pass_name, None, Origin::CpuRange(range.serial));
        }

        let times = erg.start_end_ns.filter(|(start_ns, end_ns)| start_ns <= end_ns);
        for open in &self.open_passes.stack[outer_depth..] {
            stretch_over_erg(&mut self.passes.rows_mut()[open.position], times);
        }
        self.push_erg(track, erg)
    }

    #[inline]
    fn push_erg(&mut self, track: TrackHandle, erg: NewErg) -> u32 {
        let id = self.ergs.next_id();
        let times = erg.start_end_ns.filter(|(start_ns, end_ns)| start_ns <= end_ns);
        let row = schema::Erg {
            id,
            track: track.id(),
            kind: erg.kind,
            name: self.ergs.string(truncate_name(erg.name), |old| Some(&mut old.name)),
            pass: self.open_passes.innermost_id(),
            program: erg.program,
            start_ns: times.map(|(start_ns, _)| start_ns),
            duration_ns: times.map(|(start_ns, end_ns)| end_ns - start_ns),
            gpu_time_ns: times.map(|times| self.queue_ends[track.index()].gpu_time_ns(times)),
            args: erg.args.map(|args| self.ergs.string(args, |old| old.args.as_mut())),
            statistics: erg.statistics,
            caller: erg.caller.map(CallerHandle::id),
        };
        self.ergs.push(row);
        id
    }

    /// Lets the next erg of each track keep all of its time. Call it after work has been left out.
    pub fn reset_queue_ends(&mut self) {
        self.queue_ends.fill(QueueEnd::default());
    }

    /// Opens a pass. What follows lies in it, on the same track, until it ends. Returns `None` if it lies too deep.
    pub fn begin_pass(
        &mut self,
        track: TrackHandle,
        kind: PassKind,
        name: &str,
        start_ns: Option<u64>,
    ) -> Option<PassHandle> {
        self.end_cpu_ranges();
        self.open_pass(track, kind, name, start_ns, Origin::Begun)
    }

    /// Opens a further piece of a pass that had to be cut. The piece is left out if it ends with no content and no length.
    pub fn continue_pass(
        &mut self,
        track: TrackHandle,
        kind: PassKind,
        name: &str,
        start_ns: Option<u64>,
    ) -> Option<PassHandle> {
        self.end_cpu_ranges();
        self.open_pass(track, kind, name, start_ns, Origin::Continued)
    }

    fn open_pass(
        &mut self,
        track: TrackHandle,
        kind: PassKind,
        name: &str,
        start_ns: Option<u64>,
        origin: Origin,
    ) -> Option<PassHandle> {
        if self.open_passes.stack.len() >= MAX_PASS_DEPTH {
            // A CPU range is never ended by a call, so it must not be waited for.
            self.open_passes.too_deep += usize::from(!matches!(origin, Origin::CpuRange(_)));
            self.count_too_deep_passes(1);
            return None;
        }

        let id = self.passes.next_id();
        let row = schema::Pass {
            id,
            track: track.id(),
            kind,
            name: self.passes.string(truncate_name(name), |old| Some(&mut old.name)),
            parent: self.open_passes.innermost_id(),
            start_ns,
            duration_ns: None,
            first_erg: self.ergs.next_id(),
            erg_count: 0,
        };
        self.open_passes.stack.push(OpenPass { id, position: self.passes.len(), origin });
        self.passes.push(row);
        Some(PassHandle(id))
    }

    /// Counts passes that lie beyond [`MAX_PASS_DEPTH`], for a source that leaves them out before they get here.
    pub fn count_too_deep_passes(&mut self, count: u64) {
        self.add_notice(NoticeKind::Skipped, TOO_DEEP, count);
    }

    /// How many passes have been begun and not ended.
    pub fn pass_depth(&self) -> usize {
        self.depth_outside_cpu_ranges() + self.open_passes.too_deep
    }

    /// Ends the innermost pass that was begun or continued.
    pub fn end_pass(&mut self, end_ns: Option<u64>) -> PassEnd {
        self.end_cpu_ranges();
        if self.open_passes.too_deep > 0 {
            self.open_passes.too_deep -= 1;
            return PassEnd::LeftOut;
        }
        let Some(open) = self.open_passes.stack.pop() else { return PassEnd::LeftOut };

        let has_children = open.position + 1 < self.passes.len();
        let pass = &mut self.passes.rows_mut()[open.position];
        pass.erg_count = self.ergs.next_id() - pass.first_erg;
        pass.duration_ns =
            end_ns.zip(pass.start_ns).and_then(|(end_ns, start_ns)| end_ns.checked_sub(start_ns));
        pass.start_ns = pass.duration_ns.and(pass.start_ns);

        let is_empty = !has_children && pass.erg_count == 0 && pass.duration_ns.unwrap_or(0) == 0;
        if open.origin == Origin::Continued && is_empty {
            self.passes.pop();
            PassEnd::LeftOut
        } else if pass.duration_ns.is_some() {
            PassEnd::Timed
        } else {
            PassEnd::Untimed
        }
    }

    /// The passes of CPU ranges are always the innermost, because any other work ends them.
    #[inline]
    fn depth_outside_cpu_ranges(&self) -> usize {
        let is_begun = |open: &OpenPass| !matches!(open.origin, Origin::CpuRange(_));
        self.open_passes.stack.iter().rposition(is_begun).map_or(0, |position| position + 1)
    }

    /// The rows of CPU ranges are up to date after each erg, so ending them only takes them off the stack.
    #[inline]
    fn end_cpu_ranges(&mut self) {
        let depth = self.depth_outside_cpu_ranges();
        self.open_passes.stack.truncate(depth);
    }

    /// Ends every open pass. Those that were begun have no time.
    pub(super) fn end_all_passes(&mut self) {
        self.end_cpu_ranges();
        while !self.open_passes.is_empty() {
            self.end_pass(None);
        }
    }

    /// Lets [`rename_pass`](Self::rename_pass) reach passes that have been written, by keeping copies of them until
    /// [`settle_pass_names`](Self::settle_pass_names). Call it before the first flush, and again after
    /// [`discard_work`](Self::discard_work).
    pub fn keep_passes_for_renaming(&mut self) {
        self.pass_copies.get_or_insert_default().is_settled = false;
    }

    pub fn rename_pass(&mut self, pass: PassHandle, name: &str) {
        let name = truncate_name(name);
        if let Some(row) = self.passes.get_mut(pass.id()) {
            name.clone_into(&mut row.name);
        } else if let Some(copies) = &mut self.pass_copies
            && let Some(row) = copies.rows.get_mut(pass.index()).filter(|row| row.name != name)
        {
            name.clone_into(&mut row.name);
            copies.has_changed = true;
        }
    }

    /// Promises that no written pass will be renamed any more. The next flush frees the copies.
    pub fn settle_pass_names(&mut self) {
        if let Some(copies) = &mut self.pass_copies {
            copies.is_settled = true;
        }
    }

    pub(super) fn flush_passes(&mut self, writer: &mut Writer) -> Result<()> {
        if let Some(copies) = &mut self.pass_copies {
            if std::mem::take(&mut copies.has_changed) {
                writer.replace(&copies.rows)?;
            }
            if copies.is_settled {
                self.pass_copies = None;
            } else {
                copies.rows.extend_from_slice(self.passes.rows());
            }
        }
        self.passes.flush(writer)
    }
}

/// Counts one more erg in the pass of a CPU range, and widens the pass to cover that erg's start and end.
fn stretch_over_erg(pass: &mut schema::Pass, erg_ns: Option<(u64, u64)>) {
    pass.erg_count += 1;
    let Some((mut start_ns, mut end_ns)) = erg_ns else { return };
    if let Some((pass_start_ns, pass_duration_ns)) = pass.start_ns.zip(pass.duration_ns) {
        start_ns = start_ns.min(pass_start_ns);
        end_ns = end_ns.max(pass_start_ns + pass_duration_ns);
    }
    pass.start_ns = Some(start_ns);
    pass.duration_ns = Some(end_ns - start_ns);
}
