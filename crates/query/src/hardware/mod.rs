//! What the hardware's counters and stall samples say about a selection.

mod counters;
mod gather;
mod heat;
mod stalls;
mod windows;

use ergscope_api::Scope;
use ergscope_index::ResolvedScope;
pub use gather::{Gathered, by_shader, whole};
pub use windows::sampled;

use crate::Analysis;

const MOST_ERGS_AT_ONCE: u32 = 500_000;

impl Analysis {
    /// Counters, stalls, findings and comparisons look at each erg of a scope. This says whether that takes long.
    pub fn is_long_walk(&self, scope: &Scope) -> bool {
        ResolvedScope::new(&self.index, scope)
            .is_ok_and(|it| it.ergs.count().max(it.passes.count()) > MOST_ERGS_AT_ONCE)
    }
}
