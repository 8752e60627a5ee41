//! Writes frames of which only the length is known, and perhaps the GPU's busy time.

use std::ops::Range;

use ergscope_capture::builder::TrackHandle;
use ergscope_model::PassKind;

use crate::Result;
use crate::import::build::Output;

/// A frame that is moved by more than this is counted. The rounding of a file's times moves it by less.
const NOTABLE_SHIFT_NS: u64 = 1_000_000;

/// Keeps intervals in order and apart, and their lengths as they are.
#[derive(Default)]
pub struct Lane {
    /// The end of the last interval.
    pub end_ns: u64,
    /// How many intervals had to be moved notably.
    shifted: u64,
}

impl Lane {
    /// Places the next interval. Without a start, it follows the one before.
    pub fn place(&mut self, start_ns: Option<u64>, duration_ns: u64) -> Range<u64> {
        let wanted_ns = start_ns.unwrap_or(self.end_ns);
        let start_ns = wanted_ns.max(self.end_ns);
        self.shifted += u64::from(start_ns - wanted_ns > NOTABLE_SHIFT_NS);
        self.end_ns = start_ns.saturating_add(duration_ns);
        start_ns..self.end_ns
    }

    pub fn report(&self, out: &mut Output) {
        out.caveat(
            "Frames whose times overlap are shown later than the file says. Their lengths are the file's",
            self.shifted,
        );
    }
}

/// Writes each frame with one pass, which stands for the time that the GPU was busy.
pub struct Frames {
    queue: TrackHandle,
    gpu: Lane,
}

impl Frames {
    pub fn new(out: &mut Output) -> Result<Self> {
        Ok(Self { queue: out.add_queue("GPU", 0)?, gpu: Lane::default() })
    }

    pub fn add(
        &mut self,
        out: &mut Output,
        ns: &Range<u64>,
        gpu_start_ns: Option<u64>,
        busy_ns: Option<u64>,
    ) -> Result<()> {
        // Even without a time there is a pass, since a frame with no work would show a GPU time of 0.
        let busy = self.gpu.place(gpu_start_ns.or(Some(ns.start)), busy_ns.unwrap_or(0));
        out.begin_pass(self.queue, PassKind::Submit, "GPU busy", busy.start)?;
        out.end_pass(busy_ns.map(|_| busy.end))?;
        out.end_frame(ns.start, ns.end - ns.start)
    }
}

pub fn report_dropped(out: &mut Output, count: u64) {
    out.caveat("Some frames were dropped: presented, but never shown. They count as frames", count);
}
