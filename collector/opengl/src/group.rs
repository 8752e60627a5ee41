//! What contexts that share objects know together.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use parking_lot::{Mutex, RwLock};
use rustc_hash::FxHashMap;

use crate::shaders::Shaders;

/// Objects whose labels appear among an erg's arguments.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    Buffer,
    Texture,
    Renderbuffer,
}

/// Once it is raised, it stays so.
#[derive(Default)]
pub struct Flag(AtomicBool);

impl Flag {
    pub fn raise(&self) {
        self.0.store(true, Relaxed);
    }

    #[inline]
    pub fn is_raised(&self) -> bool {
        self.0.load(Relaxed)
    }
}

#[derive(Default)]
pub struct Group {
    pub shaders: Mutex<Shaders>,
    pub trash: crate::steer::variant::Trash,
    /// Goes up whenever a program's name may come to mean something else.
    generation: AtomicU64,
    labels: RwLock<FxHashMap<(Kind, u32), Arc<str>>>,
    /// For vertices and for fragments.
    pub has_assembly: [Flag; 2],
    /// Some display list has a `glBegin` or a `glEnd` without the other.
    pub has_open_lists: Flag,
    /// Some display list sets a program or a viewport, or has a query.
    pub has_stateful_lists: Flag,
}

impl Group {
    #[inline]
    pub fn generation(&self) -> u64 {
        self.generation.load(Relaxed)
    }

    pub fn change<T>(&self, change: impl FnOnce(&mut Shaders) -> T) -> T {
        let result = change(&mut self.shaders.lock());
        self.generation.fetch_add(1, Relaxed);
        result
    }

    pub fn label(&self, kind: Kind, name: u32) -> Option<Arc<str>> {
        self.labels.read().get(&(kind, name)).cloned()
    }

    pub fn set_label(&self, kind: Kind, name: u32, label: Option<Arc<str>>) {
        match label {
            Some(label) => self.labels.write().insert((kind, name), label),
            None => self.labels.write().remove(&(kind, name)),
        };
    }
}
