//! Finds the caller of each call to the driver: Python's frames, `nn.Module`s, operators and their shapes, or else
//! native functions.
//!
//! `stack` joins what `python`, `pytorch`, `xla` and `native` know of the calling thread into a node of the `tree`. The
//! node waits in a table until CUPTI's record of the call is decoded. `graphs` does the same for the nodes of CUDA
//! graphs, and the `sampler` looks at the stack while nothing is launched. Once steps repeat, `prediction` foresees
//! their operators.

pub mod graphs;
mod job;
mod native;
mod prediction;
mod python;
mod pytorch;
mod recent;
pub mod sampler;
mod stack;
mod tree;
pub mod xla;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::LazyLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use ergscope_cupti::Cupti;
use ergscope_model::NoticeKind;
use ergscope_probe::{arming, notice, send};
use ergscope_protocol::callers::CallerId;
use ergscope_protocol::cuda::Activity;
use ergscope_protocol::record::Record;
pub use prediction::Action;
use recent::RecentCallers;
pub use tree::take_new_nodes;

/// Whether callers are being found. A failure switches them off, and the rest of the recording goes on.
static IS_ON: AtomicBool = AtomicBool::new(false);
/// The callers of the calls whose records are still to come, by their correlation ids.
static OF_CALLS: LazyLock<RecentCallers> = LazyLock::new(RecentCallers::new);

pub fn start(cupti: Cupti) {
    extern "C" fn in_child() {
        // A lock may have been held during the fork, and such a child cannot use CUDA anyway.
        IS_ON.store(false, Relaxed);
    }

    send(Record::Cuda(vec![Activity::Job(job::describe())]));
    if !ergscope_probe::config().callers {
        return;
    }
    ergscope_platform::in_forked_child(in_child);
    IS_ON.store(true, Relaxed);
    isolated(|| {
        if let Err(why) = python::start() {
            notice(NoticeKind::NoCallers, &why, 1);
        }
        graphs::start(cupti);
        pytorch::start();
        sampler::start();
    });
}

/// Runs a part of this feature, unless the feature is off.
pub fn isolated<T>(work: impl FnOnce() -> T) -> Option<T> {
    if !IS_ON.load(Relaxed) || arming::is_stopped() {
        return None;
    }
    let outcome = catch_unwind(AssertUnwindSafe(work));
    if outcome.is_err() && IS_ON.swap(false, Relaxed) {
        notice(NoticeKind::NoCallers, "the probe failed while it read a stack", 1);
    }
    outcome.ok()
}

/// Returns the caller of what the calling thread is doing, without shapes. `action` describes a call that comes in
/// every step.
pub fn current(action: Option<Action>) -> Option<CallerId> {
    isolated(|| action.map_or_else(stack::current, stack::current_at).without_shapes).flatten()
}

/// Notes the caller of a call to the driver.
pub fn note_call(correlation: u32, action: Option<Action>) {
    if let Some(caller) =
        isolated(|| action.map_or_else(stack::current, stack::current_at).with_shapes).flatten()
    {
        OF_CALLS.insert(correlation.into(), caller);
    }
}

pub fn of_call(correlation: u32) -> Option<CallerId> {
    OF_CALLS.get(correlation.into())
}

/// Returns the caller of a kernel, a copy or a memset. `graph_node` is zero outside a graph.
pub fn of_work(correlation: u32, graph_node: u64) -> Option<CallerId> {
    graphs::caller_of(graph_node).or_else(|| of_call(correlation))
}
