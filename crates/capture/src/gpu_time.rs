//! What GPU time means: for one erg, and for a frame or a pass. `docs/numbers.md` explains the rules.

use ergscope_model::PassKind;

use crate::schema::{Erg, Pass};

/// The latest end of an erg on one queue.
#[derive(Debug, Clone, Copy, Default)]
pub struct QueueEnd(u64);

impl QueueEnd {
    /// Returns the next erg's GPU time: its end, minus the later of its start and the latest end of an earlier erg.
    #[inline]
    pub fn gpu_time_ns(&mut self, (start_ns, end_ns): (u64, u64)) -> u64 {
        let own_ns = end_ns.saturating_sub(start_ns.max(self.0));
        self.0 = self.0.max(end_ns);
        own_ns
    }
}

/// For each pass, the time that neither its ergs nor the passes in it explain. It is `None` for a pass without a time.
///
/// `passes` must have consecutive ids, and the two slices must hold all that lies in those passes.
pub fn unattributed_ns(ergs: &[Erg], passes: &[Pass]) -> Vec<Option<u64>> {
    let first_id = passes.first().map_or(0, |pass| pass.id);
    let mut unattributed = Vec::<Option<u64>>::with_capacity(passes.len());
    // For each pass, the position of the innermost pass that has a time, be it itself or one around it.
    let mut innermost_timed = Vec::<Option<usize>>::with_capacity(passes.len());
    let timed_around = |innermost_timed: &[Option<usize>], pass: Option<u32>| {
        *innermost_timed.get(pass?.checked_sub(first_id)? as usize)?
    };
    let subtract = |left_ns: &mut Option<u64>, ns: Option<u64>| {
        *left_ns = left_ns.map(|left_ns| left_ns.saturating_sub(ns.unwrap_or(0)));
    };

    for (position, pass) in passes.iter().enumerate() {
        let around = timed_around(&innermost_timed, pass.parent);
        if let Some(around) = around {
            subtract(&mut unattributed[around], pass.duration_ns);
        }
        innermost_timed.push(pass.duration_ns.map(|_| position).or(around));
        // Between the ergs of a range the GPU is idle, or does other work.
        unattributed.push(if pass.kind == PassKind::Range { Some(0) } else { pass.duration_ns });
    }
    for erg in ergs {
        if let Some(around) = timed_around(&innermost_timed, erg.pass) {
            subtract(&mut unattributed[around], erg.gpu_time_ns);
        }
    }
    unattributed
}

/// The GPU time of a frame or a pass, from all of its ergs and passes. It is `None` where nothing was timed.
///
/// The index gives the same number from its own sums, and a test holds the two together.
pub fn total_ns(ergs: &[Erg], passes: &[Pass]) -> Option<u64> {
    let unattributed = unattributed_ns(ergs, passes);
    let times_ns = ergs.iter().map(|erg| erg.gpu_time_ns).chain(unattributed.iter().copied());
    let sum_ns: u64 = times_ns.flatten().sum();

    let is_zero_measured = if ergs.is_empty() {
        passes.is_empty() || unattributed.iter().any(Option::is_some)
    } else {
        ergs.iter().any(|erg| erg.gpu_time_ns.is_some())
    };
    (sum_ns > 0 || is_zero_measured).then_some(sum_ns)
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
