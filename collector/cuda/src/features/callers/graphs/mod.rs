//! Gives the kernels of a CUDA graph the callers from when the graph was captured. A replay has only one stack for all.

mod children;

use std::cell::RefCell;
use std::ffi::c_void;
use std::sync::{LazyLock, OnceLock};

use children::ClonedNode;
use ergscope_cupti::sys::callbacks::{GRAPH_NODE_CLONED, GRAPH_NODE_CREATED, GraphResource, RESOURCES};
use ergscope_cupti::{Cupti, call};
use ergscope_protocol::callers::CallerId;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::{isolated, prediction, stack};
use crate::state::subscription;

/// A program that keeps making graphs must not fill the memory, so this many nodes make a generation.
const NODES_PER_GENERATION: usize = 1_000_000;

/// The callers of graph nodes, by CUPTI's ids. A node is forgotten once it has not run for a generation.
#[derive(Default)]
struct NodeCallers {
    current: FxHashMap<u64, CallerId>,
    previous: FxHashMap<u64, CallerId>,
}

impl NodeCallers {
    fn insert(&mut self, node: u64, caller: CallerId) {
        if self.current.len() >= NODES_PER_GENERATION {
            self.previous = std::mem::take(&mut self.current);
        }
        self.current.insert(node, caller);
    }

    fn get(&mut self, node: u64) -> Option<CallerId> {
        if let Some(&caller) = self.current.get(&node) {
            return Some(caller);
        }
        let caller = self.previous.remove(&node)?;
        self.insert(node, caller);
        Some(caller)
    }
}

static CUPTI: OnceLock<Cupti> = OnceLock::new();
static CALLERS: LazyLock<Mutex<NodeCallers>> = LazyLock::new(Mutex::default);

thread_local! {
    /// The nodes that this thread has cloned since it began to instantiate a graph, while it does so.
    static CLONES: RefCell<Option<Vec<ClonedNode>>> = const { RefCell::new(None) };
}

pub fn before_instantiating() {
    isolated(|| CLONES.set(Some(Vec::new())));
}

pub fn after_instantiating() {
    isolated(|| {
        for (node, caller) in children::appended_nodes(&CLONES.take().unwrap_or_default()) {
            CALLERS.lock().insert(node, caller);
        }
    });
}

pub(super) fn start(cupti: Cupti) {
    let _ = CUPTI.set(cupti);
    for event in [GRAPH_NODE_CREATED, GRAPH_NODE_CLONED] {
        let _ = subscription::enable(cupti, RESOURCES, event);
    }
}

fn id_of(node: usize) -> Option<u64> {
    let mut id = 0;
    // SAFETY: the types are those of `cupti_activity.h`, and the node is live during its callback.
    unsafe { call!(CUPTI.get()?, cuptiGetGraphNodeId(node => usize, &raw mut id => *mut u64)) }.ok()?;
    Some(id)
}

/// # Safety
/// `data` is what CUPTI passed for this event of the domain `RESOURCES`.
pub unsafe fn on_resource(event: u32, data: *const c_void) {
    if event != GRAPH_NODE_CREATED && event != GRAPH_NODE_CLONED {
        return;
    }
    isolated(|| {
        // SAFETY: by the contract above.
        let graph = unsafe { (*data.cast::<GraphResource>()).graph.as_ref() }?;
        // Instantiating a graph clones its nodes, and it is the clones that run.
        let is_clone = event == GRAPH_NODE_CLONED;
        prediction::stop_predicting();
        let caller =
            if is_clone { caller_of(id_of(graph.original_node)?) } else { stack::current().with_shapes };
        let node = id_of(graph.node)?;
        if is_clone {
            CLONES.with_borrow_mut(|clones| {
                clones.as_mut().map(|clones| clones.push(ClonedNode { id: node, caller }))
            });
        }
        CALLERS.lock().insert(node, caller?);
        Some(())
    });
}

pub(super) fn caller_of(node: u64) -> Option<CallerId> {
    if node == 0 { None } else { CALLERS.lock().get(node) }
}
