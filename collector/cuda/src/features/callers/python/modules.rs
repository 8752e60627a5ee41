//! Names each `nn.Module` by its path in its model, as `named_modules()` does.
//!
//! That takes the GIL, once for each model. Afterwards a weak reference tells without the GIL whether the object at an
//! address is still the module that was named.

use std::ffi::{CStr, c_char, c_int};
use std::ptr::null_mut;
use std::sync::{LazyLock, OnceLock};

use parking_lot::RwLock;
use rustc_hash::{FxHashMap, FxHashSet};

use super::layout::{OBJECT_TYPE, TYPE_NAME, WEAK_REFERENCE_TARGET};
use super::memory::{Memory, OwnFrames};
use super::walker::modules_from;
use super::{FrameAddress, function, interpreter};
use crate::features::callers::tree::LevelKey;

/// Further outermost modules of one class share a name.
const MAX_ROOTS_OF_A_CLASS: u32 = 256;

/// The address of a Python object.
type Object = usize;

/// Stands for the text of a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct PathId {
    index: u32,
    pub key: LevelKey,
}

/// A module's node depends on its name alone, whether that is its path or its class.
pub fn key_of_name(name: &str) -> LevelKey {
    LevelKey::of(("module", name))
}

impl PathId {
    pub fn text(self) -> String {
        NAMES.read().paths[self.index as usize].clone()
    }
}

struct NamedModule {
    /// The probe owns this reference, so it can be read at any time.
    weak_reference: Object,
    path: PathId,
}

impl NamedModule {
    fn is_at(&self, module: Object) -> bool {
        OwnFrames.object(self.weak_reference, |fields| fields.get(WEAK_REFERENCE_TARGET)) == Some(module)
    }
}

#[derive(Default)]
struct Names {
    modules: FxHashMap<Object, NamedModule>,
    paths: Vec<String>,
    path_ids: FxHashMap<String, PathId>,
    /// How many modules were alive when the dead ones were last removed.
    survivors: usize,
    has_model: bool,
    /// The last outermost module that had each name.
    roots: FxHashMap<String, Object>,
}

static NAMES: LazyLock<RwLock<Names>> = LazyLock::new(RwLock::default);

pub fn path_of(module: Object) -> Option<PathId> {
    NAMES.read().modules.get(&module).filter(|named| named.is_at(module)).map(|named| named.path)
}

/// Returns a name for an outermost module that no other living one has: its class, and then `Class#2` and so on.
fn claim_root_name(root: Object, class: &str) -> String {
    let mut names = NAMES.write();
    let is_taken = |name: &String| {
        let holder = names
            .roots
            .get(name)
            .and_then(|other| names.modules.get(other).filter(|named| named.is_at(*other)));
        holder.is_some_and(|named| names.paths[named.path.index as usize] == *name)
    };
    let numbered = (2..=MAX_ROOTS_OF_A_CLASS).map(|number| format!("{class}#{number}"));
    let name = [class.to_owned()].into_iter().chain(numbered).find(|name| !is_taken(name));
    let name = name.unwrap_or_else(|| format!("{class}#more"));
    names.roots.insert(name.clone(), root);
    name
}

/// The functions of Python's stable interface that naming needs.
struct Api {
    take_gil: extern "C" fn() -> c_int,
    release_gil: extern "C" fn(c_int),
    fetch_error: unsafe extern "C" fn(*mut Object, *mut Object, *mut Object),
    restore_error: unsafe extern "C" fn(Object, Object, Object),
    attributes: unsafe extern "C" fn(Object, usize) -> Object,
    item: unsafe extern "C" fn(Object, *const c_char) -> Object,
    next_item: unsafe extern "C" fn(Object, *mut isize, *mut Object, *mut Object) -> c_int,
    utf8: unsafe extern "C" fn(Object, *mut isize) -> *const c_char,
    new_weak_reference: unsafe extern "C" fn(Object, Object) -> Object,
    release: unsafe extern "C" fn(Object),
}

impl Api {
    fn get() -> Option<&'static Self> {
        static API: OnceLock<Option<Api>> = OnceLock::new();
        // SAFETY: each field has the type of its function.
        let find = || unsafe {
            Some(Self {
                take_gil: function(c"PyGILState_Ensure")?,
                release_gil: function(c"PyGILState_Release")?,
                fetch_error: function(c"PyErr_Fetch")?,
                restore_error: function(c"PyErr_Restore")?,
                attributes: function(c"PyObject_GenericGetDict")?,
                item: function(c"PyDict_GetItemString")?,
                next_item: function(c"PyDict_Next")?,
                utf8: function(c"PyUnicode_AsUTF8AndSize")?,
                new_weak_reference: function(c"PyWeakref_NewRef")?,
                release: function(c"Py_DecRef")?,
            })
        };
        API.get_or_init(find).as_ref()
    }

    /// Returns the names and objects in a module's `_modules`. No code of the program runs.
    ///
    /// # Safety
    /// The caller holds the GIL, and `module` is alive.
    unsafe fn children(&self, module: Object) -> Vec<(String, Object)> {
        let mut children = Vec::new();
        // SAFETY: by the contract above. The module keeps its attributes alive.
        unsafe {
            let attributes = (self.attributes)(module, 0);
            let table = if attributes == 0 { 0 } else { (self.item)(attributes, c"_modules".as_ptr()) };
            let mut position = 0;
            let mut name = 0;
            let mut child = 0;
            while table != 0 && (self.next_item)(table, &raw mut position, &raw mut name, &raw mut child) != 0
            {
                children
                    .extend(ergscope_cupti::string((self.utf8)(name, null_mut())).map(|name| (name, child)));
            }
            (self.release)(attributes);
        }
        children
    }

    /// Names `root` and the modules below it that have no name yet.
    ///
    /// # Safety
    /// The caller holds the GIL, and `root` is alive.
    unsafe fn name_model(&self, root: Object) {
        let class: Option<usize> = OwnFrames.object(root, |fields| fields.get(OBJECT_TYPE));
        let Some(class) = class.and_then(|class| OwnFrames.object(class, |fields| fields.get(TYPE_NAME)))
        else {
            return;
        };
        // SAFETY: a type's name is a C string.
        let class = unsafe { CStr::from_ptr(class) }.to_string_lossy().into_owned();
        // The first model's paths are those that PyTorch gives. Later ones start with their class, to differ from them.
        // So do those of an `nn.Sequential`, which would be mere numbers.
        let name = claim_root_name(root, &class);
        let prefix =
            if NAMES.read().has_model || class == "Sequential" { format!("{name}.") } else { String::new() };

        let mut seen = FxHashSet::default();
        let mut waiting = vec![(root, name, prefix)];
        while let Some((module, path, prefix)) = waiting.pop() {
            if !seen.insert(module) {
                continue;
            }
            // SAFETY: by the contract above. The root keeps the modules below it alive.
            let children = unsafe { self.children(module) };
            for (name, child) in children.into_iter().rev() {
                waiting.push((child, format!("{prefix}{name}"), format!("{prefix}{name}.")));
            }
            if path_of(module).is_none() {
                // SAFETY: as above.
                unsafe { self.set_path(module, path) };
            }
        }
        NAMES.write().has_model |= seen.len() > 1;
    }

    /// # Safety
    /// The caller holds the GIL, and `module` is alive.
    unsafe fn set_path(&self, module: Object, text: String) {
        // SAFETY: by the contract above. It fails for an empty entry of `_modules`, which holds `None`.
        let weak_reference = unsafe { (self.new_weak_reference)(module, 0) };
        if weak_reference == 0 {
            return;
        }
        let mut names = NAMES.write();
        let unused_id = PathId { index: names.paths.len() as u32, key: key_of_name(&text) };
        let path = *names.path_ids.entry(text.clone()).or_insert(unused_id);
        if path == unused_id {
            names.paths.push(text);
        }
        let mut dead = Vec::from_iter(names.modules.insert(module, NamedModule { weak_reference, path }));
        if names.modules.len() > 2 * names.survivors {
            dead.extend(
                names.modules.extract_if(|&address, named| !named.is_at(address)).map(|(_, named)| named),
            );
            names.survivors = names.modules.len();
        }
        drop(names);
        for named in dead {
            // SAFETY: the caller holds the GIL, and nothing else has the probe's reference any more.
            unsafe { (self.release)(named.weak_reference) };
        }
    }
}

/// Names the modules whose calls led to `frame`, if the innermost has no name yet.
///
/// Call it only where Python has just called an operator. The thread holds no lock of PyTorch's or of the driver's
/// there, so it can wait for the GIL.
pub fn name_callers_of(frame: FrameAddress) {
    if modules_from(frame).next().is_none_or(|module| path_of(module).is_some()) {
        return;
    }
    let Some(api) = interpreter().and(Api::get()) else { return };
    let modules: Vec<Object> = modules_from(frame).collect();
    let gil = (api.take_gil)();
    // SAFETY: this thread holds the GIL, and its frames keep their modules alive. An exception that is being raised is
    // put back, and any that naming raises is dropped.
    unsafe {
        let [mut kind, mut value, mut traceback] = [0; 3];
        (api.fetch_error)(&raw mut kind, &raw mut value, &raw mut traceback);
        for &module in modules.iter().rev().filter(|&&module| path_of(module).is_none()) {
            api.name_model(module);
        }
        (api.restore_error)(kind, value, traceback);
    }
    (api.release_gil)(gil);
}
