//! Lays work that has durations but no start times end to end. Each queue's work starts with its frame.

use std::collections::HashMap;

use ergscope_capture::builder::TrackHandle;
use ergscope_model::PassKind;

use super::{Erg, Output};
use crate::Result;

/// Work may exceed its pass by one part in this many, through the rounding of a file's times.
const ROUNDING_PARTS: u64 = 1000;

pub struct Outline {
    /// The queue that work is added to.
    track: TrackHandle,
    queues: HashMap<String, TrackHandle>,
    /// Where the work of the queues that were left has ended.
    others_end_ns: u64,
    /// Where the next work starts.
    pub now_ns: u64,
    frame_start_ns: u64,
    /// The start of each open pass, and its duration where the file gives one.
    open: Vec<(u64, Option<u64>)>,
}

impl Outline {
    pub fn new(out: &mut Output, queue: &str) -> Result<Self> {
        out.mark_reconstructed();
        let track = out.add_queue(queue, 0)?;
        let queues = HashMap::from([(queue.to_owned(), track)]);
        Ok(Self { track, queues, others_end_ns: 0, now_ns: 0, frame_start_ns: 0, open: Vec::new() })
    }

    /// Goes back to the frame's start, on a queue that has no work in this frame yet.
    pub fn switch(&mut self, out: &mut Output, queue: &str, gpu: u32) -> Result<()> {
        self.close_to(out, 0)?;
        self.track = match self.queues.get(queue) {
            Some(track) => *track,
            None => out.add_queue(queue, gpu)?,
        };
        self.queues.insert(queue.to_owned(), self.track);
        self.others_end_ns = self.others_end_ns.max(self.now_ns);
        self.now_ns = self.frame_start_ns;
        Ok(())
    }

    pub fn depth(&self) -> usize {
        self.open.len()
    }

    /// Opens a pass. Without a duration, it lasts as long as what is in it.
    pub fn open(
        &mut self,
        out: &mut Output,
        kind: PassKind,
        name: &str,
        duration_ns: Option<u64>,
    ) -> Result<()> {
        self.open.push((self.now_ns, duration_ns));
        out.begin_pass(self.track, kind, name, self.now_ns)
    }

    /// Closes passes until `depth` are open. What they do not fill is left empty.
    pub fn close_to(&mut self, out: &mut Output, depth: usize) -> Result<()> {
        for (start_ns, duration_ns) in self.open.split_off(depth.min(self.open.len())).into_iter().rev() {
            let filled_ns = self.now_ns - start_ns;
            let length_ns = duration_ns.or(Some(filled_ns).filter(|ns| *ns > 0));
            out.end_pass(length_ns.map(|ns| start_ns.saturating_add(ns)))?;
            out.caveat(
                "The parts of some frames or passes add up to more than the GPU time that the file gives the \
                 whole, as when they overlap. The whole then counts as that sum",
                duration_ns.is_some_and(|ns| filled_ns > ns + ns / ROUNDING_PARTS).into(),
            );
            self.now_ns = self.now_ns.max(start_ns + duration_ns.unwrap_or(0));
        }
        Ok(())
    }

    /// Adds an erg, and returns its id and its start. A counter sample with that start and the erg's duration belongs
    /// to it.
    pub fn erg(&mut self, out: &mut Output, erg: Erg) -> Result<(u32, u64)> {
        let start_ns = self.now_ns;
        let duration_ns = erg.duration_ns.unwrap_or(0);
        let id = out.add_erg(self.track, start_ns, erg)?;
        self.now_ns += duration_ns;
        Ok((id, start_ns))
    }

    /// Ends a frame. Without a duration, it lasts as long as its work. The next starts when both it and its work have
    /// ended.
    pub fn end_frame(&mut self, out: &mut Output, duration_ns: Option<u64>) -> Result<()> {
        self.close_to(out, 0)?;
        self.now_ns = self.now_ns.max(self.others_end_ns);
        let duration_ns = duration_ns.unwrap_or(self.now_ns - self.frame_start_ns);
        out.end_frame(self.frame_start_ns, duration_ns)?;
        self.now_ns = self.now_ns.max(self.frame_start_ns + duration_ns);
        self.frame_start_ns = self.now_ns;
        Ok(())
    }
}
