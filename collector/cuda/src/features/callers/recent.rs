//! A table of callers that forgets old entries, so that its size is fixed and it needs no lock.

use std::num::NonZeroU32;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use ergscope_protocol::callers::CallerId;

const SLOTS: u64 = 1 << 20;

/// Holds the callers of the last million numbers that count up, such as correlation ids.
pub struct RecentCallers {
    /// The upper half of a slot is the part of the number that did not choose the slot, and the lower half the caller.
    slots: Box<[AtomicU64]>,
}

impl RecentCallers {
    pub fn new() -> Self {
        Self { slots: (0..SLOTS).map(|_| AtomicU64::new(0)).collect() }
    }

    fn slot_and_tag(&self, number: u64) -> (&AtomicU64, u32) {
        (&self.slots[(number % SLOTS) as usize], (number / SLOTS) as u32)
    }

    pub fn insert(&self, number: u64, caller: CallerId) {
        let (slot, tag) = self.slot_and_tag(number);
        slot.store(u64::from(tag) << u32::BITS | u64::from(caller.0.get()), Release);
    }

    pub fn get(&self, number: u64) -> Option<CallerId> {
        let (slot, tag) = self.slot_and_tag(number);
        let entry = slot.load(Acquire);
        NonZeroU32::new(entry as u32).filter(|_| entry >> u32::BITS == u64::from(tag)).map(CallerId)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_forgotten_number_never_gets_the_caller_of_another() {
        let [first, second] = [1, 2].map(|id| CallerId(NonZeroU32::new(id).unwrap()));
        let recent = RecentCallers::new();
        recent.insert(7, first);
        assert_eq!([recent.get(7), recent.get(8), recent.get(7 + SLOTS)], [Some(first), None, None]);
        recent.insert(7 + SLOTS, second);
        assert_eq!([recent.get(7), recent.get(7 + SLOTS)], [None, Some(second)]);
    }
}
