//! The ring of recent frames, from which `--on-hitch` keeps those around a slow one.

use std::collections::VecDeque;
use std::time::Duration;

use super::Frame;

/// On each side of a slow frame.
const AROUND: usize = 5;

pub struct Hitches {
    longest: Duration,
    ring: VecDeque<Frame>,
    still_to_keep: usize,
    has_seen_one: bool,
}

impl Hitches {
    pub fn new(longest: Duration) -> Self {
        Self { longest, ring: VecDeque::new(), still_to_keep: 0, has_seen_one: false }
    }

    pub fn anew(&self) -> Self {
        Self::new(self.longest)
    }

    pub fn is_after_one(&self) -> bool {
        self.still_to_keep > 0
    }

    pub fn has_kept_one(&self) -> bool {
        self.has_seen_one && !self.is_after_one()
    }

    pub fn oldest_ns(&self) -> Option<u64> {
        self.ring.front()?.start_ns
    }

    pub fn clear(&mut self) -> Vec<Frame> {
        self.still_to_keep = 0;
        self.ring.drain(..).collect()
    }

    /// Returns the frames that are now dropped, and those that are kept. Frame 0 holds the start-up, and is no hitch.
    pub fn sort(&mut self, frame: Frame) -> (Option<Frame>, Vec<Frame>) {
        let lasted = Duration::from_nanos(frame.start_ns.map_or(0, |start_ns| frame.end_ns - start_ns));
        if frame.number > 0 && lasted > self.longest {
            self.still_to_keep = AROUND + 1;
            self.has_seen_one = true;
        }
        self.ring.push_back(frame);
        if self.is_after_one() {
            self.still_to_keep -= 1;
            return (None, self.ring.drain(..).collect());
        }
        (if self.ring.len() > AROUND { self.ring.pop_front() } else { None }, Vec::new())
    }
}
