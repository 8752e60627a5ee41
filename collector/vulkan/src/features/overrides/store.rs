//! Keeps alive the objects that variants are built from, and destroys them and the variants with the device at the latest.

use std::ptr::null;
use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};
use vulkanalia_sys::{self as vk, Handle, ObjectType};

use crate::Map;
use crate::state::device::Device;
use crate::state::objects::Object;

#[derive(Default)]
struct Hold {
    /// How many [`HeldObject`] refer to the object.
    count: u32,
    /// The allocator of each time that the program has destroyed the object. Equal objects may share a handle.
    postponed: Vec<Option<vk::AllocationCallbacks>>,
}

// SAFETY: the callbacks are only called within a command of the program's that could itself free an object.
unsafe impl Send for Hold {}

pub struct ObjectStore {
    device: Arc<Device>,
    holds: Mutex<FxHashMap<Object, Hold>>,
    /// Each distinct code is kept once, because many pipelines may come with the same.
    codes: Mutex<FxHashSet<Arc<[u8]>>>,
    pub modules: Map<vk::ShaderModule, Arc<[u8]>>,
}

/// Keeps an object from being destroyed until this is dropped.
pub struct HeldObject {
    store: Arc<ObjectStore>,
    object: Object,
}

impl Drop for HeldObject {
    fn drop(&mut self) {
        let mut holds = self.store.holds.lock();
        let Some(hold) = holds.get_mut(&self.object) else { return };
        hold.count -= 1;
        if hold.count == 0
            && let Some(hold) = holds.remove(&self.object)
        {
            self.store.destroy(self.object, hold);
        }
    }
}

impl ObjectStore {
    pub fn new(device: &Arc<Device>) -> Arc<Self> {
        Arc::new(Self {
            device: Arc::clone(device),
            holds: Mutex::default(),
            codes: Mutex::default(),
            modules: Map::default(),
        })
    }

    pub fn intern_code(&self, code: &[u8]) -> Arc<[u8]> {
        let mut codes = self.codes.lock();
        let kept = codes.get(code).cloned().unwrap_or_else(|| code.into());
        codes.insert(Arc::clone(&kept));
        kept
    }

    /// Keeps the program's pipeline layout or render pass from being destroyed.
    pub fn hold(self: &Arc<Self>, object: Object) -> HeldObject {
        self.holds.lock().entry(object).or_default().count += 1;
        HeldObject { store: Arc::clone(self), object }
    }

    /// Takes over a pipeline that the layer has created. Dropping the result destroys the pipeline.
    pub fn adopt(self: &Arc<Self>, pipeline: vk::Pipeline) -> HeldObject {
        let held = self.hold(Object::of(pipeline));
        self.holds.lock().entry(held.object).or_default().postponed.push(None);
        held
    }

    /// Returns whether the object is held, and so must not be destroyed now.
    pub fn postpone(&self, object: Object, allocator: Option<vk::AllocationCallbacks>) -> bool {
        let mut holds = self.holds.lock();
        let Some(hold) = holds.get_mut(&object) else { return false };
        hold.postponed.push(allocator);
        true
    }

    fn destroy(&self, Object { kind, handle }: Object, hold: Hold) {
        let next = &self.device.next;
        let device = self.device.handle;
        for allocator in hold.postponed.iter().filter(|_| !ergscope_probe::is_exiting()) {
            let allocator = allocator.as_ref().map_or(null(), std::ptr::from_ref);
            // SAFETY: the object was still in `holds`, whose lock is held, so the device lives. Nothing else uses the object.
            unsafe {
                match kind {
                    ObjectType::PIPELINE => {
                        (next.destroy_pipeline)(device, Handle::from_raw(handle), allocator)
                    }
                    ObjectType::PIPELINE_LAYOUT => {
                        (next.destroy_pipeline_layout)(device, Handle::from_raw(handle), allocator)
                    }
                    _ => (next.destroy_render_pass)(device, Handle::from_raw(handle), allocator),
                }
            }
        }
    }

    /// Destroys all that is held. The device is idle, and about to be destroyed.
    pub fn retire(&self) {
        for (object, hold) in self.holds.lock().drain() {
            self.destroy(object, hold);
        }
    }
}
