//! Tells other threads how far the building of an index has come.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// Counts the values that have been read, out of all that will be.
#[derive(Default)]
pub struct Progress {
    done: AtomicUsize,
    total: AtomicUsize,
}

impl Progress {
    pub(crate) fn start(&self, total: usize) {
        self.done.store(0, Relaxed);
        self.total.store(total, Relaxed);
    }

    pub(crate) fn advance(&self, work: usize) {
        self.done.fetch_add(work, Relaxed);
    }

    /// The result is `None` unless an index is being built, or has been.
    pub fn percent(&self) -> Option<u8> {
        (self.done.load(Relaxed) * 100)
            .checked_div(self.total.load(Relaxed))
            .map(|percent| percent.min(100) as u8)
    }
}
