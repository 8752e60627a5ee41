//! Decides where frames end, for every API and for every consumer.
//!
//! A program may show several kinds of boundary. The best kind that it has shown so far ends its frames: presents,
//! then the submits that `--frame-end` names, then all submits or their rounds, then NVTX ranges, then the pattern of
//! the launches. The first boundary of a better kind cancels the frames before it, which turn out to have been the
//! start of frame 0.

use ergscope_capture::pattern::StepEnd;
use ergscope_model::FrameSource;

use super::rounds::{RoundSearch, Rounds};
use crate::items::{ConnectionId, FrameBounds, Item, ObjectKey, Submit, Work};
use crate::options::Options;

/// The length of the time slices that stand in for frames in [`Consumer::TimeFilter`].
const SLICE_NS: u64 = 100_000_000;

/// What takes the frames.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Consumer {
    /// A capture of the whole run. It can cancel frames afterwards, so the cutter waits for proof of better ones.
    WholeRun,
    /// A filter that counts or measures frames. It acts on each at once, so the cutter goes by the first sign of better
    /// ones, as the probes do.
    FrameFilter,
    /// A filter that goes by time alone. As for [`Consumer::FrameFilter`], but CUDA work without frames is cut into
    /// time slices, so that the filter has something to choose.
    TimeFilter,
}

impl Consumer {
    pub fn is_filter(self) -> bool {
        self != Self::WholeRun
    }
}

/// Boundaries of a higher rank take the place of those of a lower one.
fn rank(source: FrameSource) -> u8 {
    match source {
        FrameSource::Pattern => 0,
        FrameSource::Ranges => 1,
        FrameSource::Submits => 2,
        FrameSource::NamedWork => 3,
        FrameSource::Presents | FrameSource::Boundaries | FrameSource::File => 4,
    }
}

pub struct FrameCutter {
    consumer: Consumer,
    launch_ns: u64,
    /// The best kind of boundary so far.
    source: Option<FrameSource>,
    /// How many frames that kind has ended.
    frame_count: u64,
    last_end_ns: Option<u64>,
    /// The end of a frame that waits for the span of its last submit, which comes after that submit.
    held_end: Option<HeldEnd>,
    has_cuda_ergs: bool,
    /// At most one of these is set, and neither once frames of a better kind than submits are in sight.
    round_search: Option<RoundSearch>,
    rounds: Option<Rounds>,
    submitted_until_ns: u64,
    last_submitter: Option<ConnectionId>,
}

struct HeldEnd {
    bounds: FrameBounds,
    submit: u64,
}

impl FrameCutter {
    pub fn new(consumer: Consumer, options: &Options, launch_ns: u64) -> Self {
        // A filter would otherwise count each submit before the first named one as a frame.
        let expects_named_work = options.frame_end.is_some() && consumer.is_filter();
        // A probe that acts on a frame while it runs cannot wait for rounds to show.
        let probe_counts_frames =
            consumer.is_filter() || options.snapshots.is_some() || options.uses_overrides();
        Self {
            consumer,
            launch_ns,
            source: expects_named_work.then_some(FrameSource::NamedWork),
            frame_count: 0,
            last_end_ns: None,
            held_end: None,
            has_cuda_ergs: false,
            round_search: (!probe_counts_frames).then(RoundSearch::default),
            rounds: None,
            submitted_until_ns: 0,
            last_submitter: None,
        }
    }

    /// Whether frames come from Vulkan or OpenGL.
    pub fn has_graphics_frames(&self) -> bool {
        self.source.is_some_and(|source| rank(source) > rank(FrameSource::Ranges))
    }

    /// Switches to `source` if it is better than the one so far. Returns whether its boundaries now end frames.
    fn offer(&mut self, source: FrameSource, items: &mut Vec<Item>) -> bool {
        self.flush(items);
        let best_rank = self.source.map(rank);
        if best_rank < Some(rank(source)) {
            if rank(source) > rank(FrameSource::Submits) {
                self.round_search = None;
                self.rounds = None;
            }
            self.source = Some(source);
            self.frame_count = 0;
            self.last_end_ns = None;
            items.push(Item::NewFrameSource(source));
        }
        best_rank <= Some(rank(source))
    }

    /// Returns the bounds of the frame that ends now.
    fn end_frame(&mut self, number: u64, at_ns: u64, connection: Option<ConnectionId>) -> FrameBounds {
        // Under a trigger, the first frame that a probe reports may have begun before the probe was armed.
        let starts_at_launch = number == 0 || !self.consumer.is_filter();
        let start_ns = self.last_end_ns.or(starts_at_launch.then_some(self.launch_ns));
        let end_ns = at_ns.max(start_ns.unwrap_or(0));
        self.last_end_ns = Some(end_ns);
        self.frame_count += 1;
        FrameBounds { source: self.source, number, start_ns, end_ns, connection, swapchain: None }
    }

    /// Passes on work of Vulkan or OpenGL, and ends a frame after it if it is a submit that does so.
    pub fn add_work(&mut self, work: Work, items: &mut Vec<Item>) {
        if let (Work::Span(span), Some(held)) = (&work, &self.held_end)
            && span.submit == Some(held.submit)
            && Some(span.thread.connection) == held.bounds.connection
        {
            return items.push(Item::Work(work));
        }
        self.flush(items);

        if let Work::Submit(submit) = &work {
            if self.round_search.as_ref().is_some_and(RoundSearch::has_seen_enough) {
                self.search_rounds(items);
            }
            let bounds = self.frame_ended_by(submit, items);
            self.held_end = bounds.map(|bounds| HeldEnd { bounds, submit: submit.number });
        }
        items.push(Item::Work(work));
    }

    /// Passes on the end of a frame without waiting any longer for the span of its last submit.
    pub fn flush(&mut self, items: &mut Vec<Item>) {
        items.extend(self.held_end.take().map(|held| Item::FrameEnd(held.bounds)));
    }

    fn frame_ended_by(&mut self, submit: &Submit, items: &mut Vec<Item>) -> Option<FrameBounds> {
        let is_named = submit.holds_frame_end;
        let source = if is_named { FrameSource::NamedWork } else { FrameSource::Submits };
        if !self.offer(source, items) {
            return None;
        }
        if let Some(search) = &mut self.round_search {
            search.add(submit);
        }
        let round_end = self.rounds.as_mut().map(|rounds| rounds.follow(submit));
        if round_end == Some(Some(StepEnd::Before)) {
            items.push(Item::FrameEnd(self.end_round()));
        }
        self.submitted_until_ns = self.submitted_until_ns.max(submit.end_ns());
        self.last_submitter = Some(submit.queue.connection);
        if let Some(round_end) = round_end {
            return (round_end == Some(StepEnd::After)).then(|| self.end_round());
        }
        let number = if is_named { self.frame_count } else { submit.number };
        Some(self.end_frame(number, submit.end_ns(), self.last_submitter))
    }

    fn end_round(&mut self) -> FrameBounds {
        let bounds = self.end_frame(self.frame_count, self.submitted_until_ns, self.last_submitter);
        FrameBounds { source: Some(FrameSource::Pattern), ..bounds }
    }

    fn search_rounds(&mut self, items: &mut Vec<Item>) {
        if let Some((rounds, ends)) = self.round_search.take().and_then(RoundSearch::finish) {
            self.rounds = Some(rounds);
            items.push(Item::JoinFrames { ends });
        }
    }

    /// No more work will come.
    pub fn finish(&mut self, items: &mut Vec<Item>) {
        self.flush(items);
        self.search_rounds(items);
        if self.rounds.take().is_some_and(|rounds| rounds.is_in_tail()) {
            items.push(Item::FrameEnd(self.end_round()));
        }
    }

    /// The program has shown that it will present, as by creating a swapchain.
    pub fn expect_presents(&mut self, items: &mut Vec<Item>) {
        if self.consumer.is_filter() {
            self.offer(FrameSource::Presents, items);
        }
    }

    /// Ends a frame at a present or, without a swapchain, at a frame boundary.
    pub fn present(
        &mut self,
        connection: ConnectionId,
        swapchain: Option<ObjectKey>,
        number: u64,
        at_ns: u64,
        items: &mut Vec<Item>,
    ) {
        self.offer(FrameSource::Presents, items);
        if swapchain.is_none() {
            self.source = Some(FrameSource::Boundaries);
        }
        let bounds = self.end_frame(number, at_ns, Some(connection));
        items.push(Item::FrameEnd(FrameBounds { swapchain, ..bounds }));
    }

    /// Passes on CUDA's work, which comes in the order of the program's calls.
    pub fn add_cuda_work(&mut self, work: Work, items: &mut Vec<Item>) {
        if self.has_graphics_frames() {
            return items.push(Item::UnframedWork(work));
        }
        if let Work::Launch(launch) = &work {
            // A launch without any time comes last of all, and joins the last slice.
            if launch.at_ns != u64::MAX {
                self.advance_cuda_time(launch.at_ns, items);
            }
            self.has_cuda_ergs |= !launch.ergs.is_empty();
        }
        items.push(Item::Work(work));
    }

    /// All CUDA work before `at_ns` has been added. Ends a time slice there, if one is due.
    pub fn advance_cuda_time(&mut self, at_ns: u64, items: &mut Vec<Item>) {
        let cuts_slices =
            self.consumer == Consumer::TimeFilter && self.source.is_none() && self.has_cuda_ergs;
        if cuts_slices && at_ns >= self.last_end_ns.unwrap_or(self.launch_ns) + SLICE_NS {
            let bounds = self.end_frame(self.frame_count, at_ns, None);
            items.push(Item::FrameEnd(bounds));
        }
    }

    /// Steps have been found in the launches. They replace those of any earlier pattern.
    pub fn begin_pattern(&mut self, items: &mut Vec<Item>) {
        self.source.take_if(|source| *source == FrameSource::Pattern);
        self.offer(FrameSource::Pattern, items);
    }

    pub fn end_step(&mut self, connection: ConnectionId, number: u64, at_ns: u64, items: &mut Vec<Item>) {
        if self.offer(FrameSource::Pattern, items) {
            let bounds = self.end_frame(number, at_ns, Some(connection));
            items.push(Item::FrameEnd(bounds));
        }
    }

    /// An NVTX range that is a frame has begun.
    pub fn expect_ranges(&mut self, items: &mut Vec<Item>) {
        if self.consumer.is_filter() {
            self.offer(FrameSource::Ranges, items);
        }
    }

    /// An NVTX range that is a frame has ended.
    pub fn end_range(&mut self, connection: ConnectionId, at_ns: u64, items: &mut Vec<Item>) {
        if self.offer(FrameSource::Ranges, items) {
            let bounds = self.end_frame(self.frame_count, at_ns, Some(connection));
            items.push(Item::FrameEnd(bounds));
        }
    }
}
