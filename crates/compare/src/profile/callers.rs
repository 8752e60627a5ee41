//! Follows each operator and each module through the frames of one capture, and gathers its times.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use ergscope_api::compare::CallerProfile;
use ergscope_api::{CallerMatch, Term};
use ergscope_index::{CallTree, FrameRecord, Index, TimeSum, optional_id};

use super::frame_times::FrameTimes;
use super::per_frame::sum_by_group;

/// A profile keeps this many operators at most, and as many modules: the costliest.
pub const MAX_CALLERS: usize = 300;

#[derive(Default)]
pub struct CallerProfiles {
    pub operators: Vec<CallerProfile>,
    pub modules: Vec<CallerProfile>,
}

/// The times of the operators, or of the modules. Each is known by the node that stands for it in an attribution.
#[derive(Default)]
struct Tracker {
    in_this_frame: HashMap<u32, TimeSum>,
    times: BTreeMap<u32, TrackedCaller>,
}

#[derive(Default)]
struct TrackedCaller {
    times: FrameTimes,
    /// The sum over all frames, which decides whether the caller is kept.
    total_ns: u64,
}

impl Tracker {
    fn add(&mut self, nodes: impl IntoIterator<Item = u32>, sum: TimeSum) {
        for node in nodes {
            *self.in_this_frame.entry(node).or_default() += sum;
        }
    }

    fn end_frame(&mut self, frame: usize) {
        for (node, sum) in self.in_this_frame.drain() {
            let tracked = self.times.entry(node).or_default();
            tracked.times.add_at(frame, (sum.untimed == 0).then_some(sum.ns));
            tracked.total_ns += sum.ns;
        }
    }

    fn finish(self, tree: CallTree, matching: CallerMatch, frames: usize) -> Vec<CallerProfile> {
        let mut callers: Vec<_> = self.times.into_iter().collect();
        callers.sort_by_key(|(_, tracked)| Reverse(tracked.total_ns));
        let profile = |(node, tracked): (u32, TrackedCaller)| CallerProfile {
            name: tree.name(node).to_owned(),
            term: Term::Caller(matching, node),
            gpu_time: tracked.times.median(frames),
            mean: tracked.times.mean(frames),
        };
        callers.into_iter().take(MAX_CALLERS).map(profile).collect()
    }
}

/// A frame in which no erg has a caller is left out, because what its operators took is unknown, and not zero.
pub fn profiles(index: &Index, frames: &[FrameRecord]) -> CallerProfiles {
    let tree = index.call_tree();
    if tree.nodes().is_empty() {
        return CallerProfiles::default();
    }
    let mut operators = Tracker::default();
    let mut modules = Tracker::default();
    let mut frames_with_callers = 0;
    for frame in frames {
        for (group, sum) in sum_by_group(index, frame.ergs()) {
            let attribution = tree.attribution(optional_id(group.caller));
            operators.add(attribution.operator, sum);
            modules.add(tree.module_and_outer(attribution.module), sum);
        }
        if !operators.in_this_frame.is_empty() || !modules.in_this_frame.is_empty() {
            operators.end_frame(frames_with_callers);
            modules.end_frame(frames_with_callers);
            frames_with_callers += 1;
        }
    }
    CallerProfiles {
        operators: operators.finish(tree, CallerMatch::Operator, frames_with_callers),
        modules: modules.finish(tree, CallerMatch::Module, frames_with_callers),
    }
}
