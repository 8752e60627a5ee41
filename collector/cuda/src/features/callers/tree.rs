//! The process's call tree. A level is described only when it is first seen below its parent.

use std::hash::{BuildHasher, Hash};
use std::num::NonZeroU32;
use std::sync::LazyLock;

use ergscope_model::NoticeKind;
use ergscope_protocol::callers::{CallerId, Level};
use ergscope_protocol::cuda::Activity;
use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};

/// The tree stops growing here, so that a program which keeps making new stacks cannot fill the memory.
const MAX_ENTRIES: usize = 1_000_000;
/// A program whose sequences grow has new shapes at every step. One operator at one place keeps this many.
const MAX_SHAPES_PER_OPERATOR: u32 = 64;
const OTHER_SHAPES: &str = "other shapes";

/// A hash that tells a level from all others below the same parent, and is cheap to compute.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct LevelKey(u64);

impl LevelKey {
    pub fn of(identity: impl Hash) -> Self {
        Self(FxBuildHasher.hash_one(identity))
    }
}

#[derive(Default)]
struct Tree {
    /// A level that is left out of stacks maps to its parent.
    children: FxHashMap<(Option<CallerId>, LevelKey), Option<CallerId>>,
    shape_counts: FxHashMap<Option<CallerId>, u32>,
    node_count: u32,
    new_nodes: Vec<Activity>,
}

static TREE: LazyLock<Mutex<Tree>> = LazyLock::new(Mutex::default);

/// Returns the node for a level below `parent`. If the level is new, `describe` says what it is, or that it is to be
/// left out. A full tree returns `None`, because the parent would pass for the whole stack.
pub fn child(
    parent: Option<CallerId>,
    key: LevelKey,
    describe: impl FnOnce() -> Option<Level>,
) -> Option<CallerId> {
    let tree = TREE.lock();
    if let Some(&node) = tree.children.get(&(parent, key)) {
        return node;
    }
    if tree.children.len() >= MAX_ENTRIES {
        return None;
    }
    // Describing may take other locks, such as the dynamic linker's.
    drop(tree);
    let level = describe();

    let mut tree = TREE.lock();
    let node = level.map_or(parent, |level| {
        tree.new_nodes.push(Activity::Caller { parent, level });
        tree.node_count += 1;
        NonZeroU32::new(tree.node_count).map(CallerId)
    });
    if tree.children.insert((parent, key), node).is_none() && tree.children.len() == MAX_ENTRIES {
        ergscope_probe::notice(NoticeKind::NoCallers, "the program has over a million different stacks", 1);
    }
    node
}

/// Returns the node for the shapes of an operator's inputs.
pub fn shapes(
    operator: Option<CallerId>,
    key: LevelKey,
    describe: impl FnOnce() -> String,
) -> Option<CallerId> {
    let mut tree = TREE.lock();
    if let Some(&node) = tree.children.get(&(operator, key)) {
        return node;
    }
    let count = tree.shape_counts.entry(operator).or_default();
    let has_room = *count < MAX_SHAPES_PER_OPERATOR;
    *count += u32::from(has_room);
    drop(tree);
    if has_room {
        child(operator, key, || Some(Level::Shapes(describe())))
    } else {
        child(operator, LevelKey::of(OTHER_SHAPES), || Some(Level::Shapes(OTHER_SHAPES.into())))
    }
}

/// Samples find ever new stacks, and must leave room for those of launches.
pub fn has_room_for_samples() -> bool {
    TREE.lock().children.len() < MAX_ENTRIES / 2
}

/// Returns the nodes that the recorder has yet to hear of.
pub fn take_new_nodes() -> Vec<Activity> {
    std::mem::take(&mut TREE.lock().new_nodes)
}
