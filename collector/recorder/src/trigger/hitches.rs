//! The ring of recent frames, from which `--on-hitch` keeps those around a slow one.

use std::collections::VecDeque;
use std::time::Duration;

use crate::frames::Frame;

/// How many frames are kept on each side of a slow one.
const FRAMES_AROUND: usize = 5;

/// The frames about which one more frame has decided.
#[derive(Default)]
pub struct Decided {
    pub dropped: Option<Frame>,
    pub kept: Vec<Frame>,
}

pub struct HitchRing {
    /// A frame that takes longer than this is a hitch.
    max_length: Duration,
    ring: VecDeque<Frame>,
    /// How many more frames are kept because of the last hitch.
    frames_to_keep: usize,
    has_seen_hitch: bool,
}

impl HitchRing {
    pub fn new(max_length: Duration) -> Self {
        Self { max_length, ring: VecDeque::new(), frames_to_keep: 0, has_seen_hitch: false }
    }

    /// Returns a ring with the same threshold that has seen no frame.
    pub fn emptied(&self) -> Self {
        Self::new(self.max_length)
    }

    /// Whether the next frame is kept because it follows a hitch.
    pub fn is_keeping(&self) -> bool {
        self.frames_to_keep > 0
    }

    /// Whether a hitch has been kept, with all the frames after it.
    pub fn has_kept_hitch(&self) -> bool {
        self.has_seen_hitch && !self.is_keeping()
    }

    pub fn oldest_start_ns(&self) -> Option<u64> {
        self.ring.front()?.bounds.start_ns
    }

    /// Takes out the frames about which nothing has been decided.
    pub fn clear(&mut self) -> Vec<Frame> {
        self.frames_to_keep = 0;
        self.ring.drain(..).collect()
    }

    pub fn add(&mut self, frame: Frame) -> Decided {
        // Frame 0 holds the start-up, and is no hitch.
        if frame.bounds.number > 0 && Duration::from_nanos(frame.bounds.duration_ns()) > self.max_length {
            self.frames_to_keep = 1 + FRAMES_AROUND;
            self.has_seen_hitch = true;
        }
        self.ring.push_back(frame);

        let mut decided = Decided::default();
        if self.is_keeping() {
            self.frames_to_keep -= 1;
            decided.kept.extend(self.ring.drain(..));
        } else if self.ring.len() > FRAMES_AROUND {
            decided.dropped = self.ring.pop_front();
        }
        decided
    }
}
