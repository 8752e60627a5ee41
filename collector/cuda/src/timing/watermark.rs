//! Finds the moment before which the recorder has all of the process's work. Triggers and live graphs need whole
//! frames, and cannot otherwise know whether more work of a frame will come.

use std::collections::VecDeque;

/// How many launches had been counted at one moment.
struct Checkpoint {
    at_ns: u64,
    launches: u64,
}

#[derive(Default)]
pub struct Watermark {
    /// The checkpoints that still wait for some of their launches, oldest first.
    waiting: VecDeque<Checkpoint>,
}

impl Watermark {
    pub fn add_checkpoint(&mut self, at_ns: u64, launches: u64) {
        match self.waiting.back_mut() {
            Some(last) if last.launches == launches => last.at_ns = at_ns,
            _ => self.waiting.push_back(Checkpoint { at_ns, launches }),
        }
    }

    /// Returns the time of the latest new checkpoint that only has launches with numbers below `first_unreported`.
    pub fn advance(&mut self, first_unreported: u64) -> Option<u64> {
        let passed = self.waiting.partition_point(|checkpoint| checkpoint.launches <= first_unreported);
        self.waiting.drain(..passed).next_back().map(|checkpoint| checkpoint.at_ns)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_running_launch_holds_back_every_later_moment() {
        let mut watermark = Watermark::default();
        for (at_ns, launches) in [(100, 2), (200, 2), (300, 5), (400, 9)] {
            watermark.add_checkpoint(at_ns, launches);
        }
        assert_eq!(watermark.advance(1), None);
        assert_eq!(watermark.advance(4), Some(200));
        assert_eq!(watermark.advance(4), None);
        assert_eq!(watermark.advance(9), Some(400));
    }
}
