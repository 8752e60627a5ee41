//! What the probe knows of the objects that several contexts may share.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use parking_lot::{Mutex, RwLock};
use rustc_hash::FxHashMap;

use crate::state::shaders::Shaders;

/// The kinds of object whose labels appear among an erg's arguments.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum ObjectKind {
    Buffer,
    Texture,
    Renderbuffer,
}

/// A flag that stays set once it has been set.
#[derive(Default)]
pub struct StickyFlag(AtomicBool);

impl StickyFlag {
    pub fn set(&self) {
        self.0.store(true, Relaxed);
    }

    #[inline]
    pub fn is_set(&self) -> bool {
        self.0.load(Relaxed)
    }
}

/// GLSL programs that the probe has made and no longer needs. They wait for a context of their group to delete them.
pub type PendingDeletions = Arc<Mutex<Vec<u32>>>;

#[derive(Default)]
pub struct ShareGroup {
    pub shaders: Mutex<Shaders>,
    pub pending_deletions: PendingDeletions,
    /// A number that goes up whenever a program's name may come to mean something else.
    generation: AtomicU64,
    labels: RwLock<FxHashMap<(ObjectKind, u32), Arc<str>>>,
    /// Whether the program has loaded a vertex program in ARB assembly.
    pub has_vertex_assembly: StickyFlag,
    /// Whether the program has loaded a fragment program in ARB assembly.
    pub has_fragment_assembly: StickyFlag,
    /// Whether some display list has a `glBegin` or a `glEnd` without the other.
    pub has_unbalanced_lists: StickyFlag,
    /// Whether some display list sets a program or a viewport, or has a query.
    pub has_stateful_lists: StickyFlag,
}

impl ShareGroup {
    /// With `keeps_sources`, each linked program keeps the GLSL of its shaders.
    pub fn new(keeps_sources: bool) -> Self {
        Self { shaders: Mutex::new(Shaders::new(keeps_sources)), ..Self::default() }
    }

    #[inline]
    pub fn generation(&self) -> u64 {
        self.generation.load(Relaxed)
    }

    /// Runs `change`, and makes each context of the group forget what it has cached about programs.
    pub fn change_shaders<T>(&self, change: impl FnOnce(&mut Shaders) -> T) -> T {
        let result = change(&mut self.shaders.lock());
        self.generation.fetch_add(1, Relaxed);
        result
    }

    pub fn label(&self, kind: ObjectKind, name: u32) -> Option<Arc<str>> {
        self.labels.read().get(&(kind, name)).cloned()
    }

    pub fn set_label(&self, kind: ObjectKind, name: u32, label: Option<Arc<str>>) {
        match label {
            Some(label) => self.labels.write().insert((kind, name), label),
            None => self.labels.write().remove(&(kind, name)),
        };
    }
}
