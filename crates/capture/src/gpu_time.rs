//! The rule for the column `gpu_time_ns`, which every writer of ergs follows.

/// The latest end of an erg on one queue.
#[derive(Debug, Clone, Copy, Default)]
pub struct QueueEnd(u64);

impl QueueEnd {
    /// The next erg's end, minus the later of its start and the latest end of an earlier one.
    #[inline]
    pub fn gpu_time_ns(&mut self, (start_ns, end_ns): (u64, u64)) -> u64 {
        let own_ns = end_ns.saturating_sub(start_ns.max(self.0));
        self.0 = self.0.max(end_ns);
        own_ns
    }
}

#[cfg(test)]
mod tests {
    use super::QueueEnd;

    #[test]
    fn shared_time_goes_to_the_first_erg() {
        let mut queue = QueueEnd::default();
        assert_eq!(
            [(0, 10), (5, 20), (6, 8), (15, 21), (30, 32)].map(|ns| queue.gpu_time_ns(ns)),
            [10, 10, 0, 1, 2]
        );
    }
}
