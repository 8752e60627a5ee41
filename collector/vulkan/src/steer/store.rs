//! Keeps alive what variants are made from, and ends it and them with the device at the latest.

use std::ptr::null;
use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};
use vulkanalia_sys::{self as vk, Handle, ObjectType};

use crate::commands::Next;

type Object = (ObjectType, u64);

#[derive(Default)]
struct Hold {
    count: u32,
    /// The allocator of each time that the program has destroyed it. Equal objects may share a handle.
    postponed: Vec<Option<vk::AllocationCallbacks>>,
}

// SAFETY: the callbacks are only called within a command of the program's that could itself free an object.
unsafe impl Send for Hold {}

pub struct Store {
    device: vk::Device,
    destroy: (vk::PFN_vkDestroyPipeline, vk::PFN_vkDestroyPipelineLayout, vk::PFN_vkDestroyRenderPass),
    holds: Mutex<FxHashMap<Object, Hold>>,
    /// Many pipelines may come with the same code.
    codes: Mutex<FxHashSet<Arc<[u8]>>>,
    pub modules: crate::Map<vk::ShaderModule, Arc<[u8]>>,
}

/// The object is not destroyed before this is dropped.
pub struct Held(Arc<Store>, Object);

impl Drop for Held {
    fn drop(&mut self) {
        let mut holds = self.0.holds.lock();
        if holds.get_mut(&self.1).is_some_and(|hold| {
            hold.count -= 1;
            hold.count == 0
        }) {
            holds.remove(&self.1).into_iter().for_each(|hold| self.0.end(self.1, hold));
        }
    }
}

impl Store {
    pub fn new(device: vk::Device, next: &Next) -> Arc<Self> {
        let destroy = (next.destroy_pipeline, next.destroy_pipeline_layout, next.destroy_render_pass);
        let (holds, codes, modules) = Default::default();
        Arc::new(Self { device, destroy, holds, codes, modules })
    }

    pub fn code(&self, code: &[u8]) -> Arc<[u8]> {
        let mut codes = self.codes.lock();
        let kept = codes.get(code).cloned().unwrap_or_else(|| code.into());
        codes.insert(Arc::clone(&kept));
        kept
    }

    /// For a pipeline layout or a render pass.
    pub fn hold<H: Handle<Repr = u64>>(self: &Arc<Self>, handle: H) -> Held {
        let object = (H::TYPE, handle.as_raw());
        self.holds.lock().entry(object).or_default().count += 1;
        Held(Arc::clone(self), object)
    }

    /// For a pipeline of the layer's own.
    pub fn own(self: &Arc<Self>, pipeline: vk::Pipeline) -> Held {
        let held = self.hold(pipeline);
        self.holds.lock().entry(held.1).or_default().postponed.push(None);
        held
    }

    /// Returns whether the object is held, and so must not be destroyed now.
    pub fn postpone<H: Handle<Repr = u64>>(
        &self,
        handle: H,
        allocator: Option<vk::AllocationCallbacks>,
    ) -> bool {
        self.holds
            .lock()
            .get_mut(&(H::TYPE, handle.as_raw()))
            .map(|hold| hold.postponed.push(allocator))
            .is_some()
    }

    fn end(&self, (kind, handle): Object, hold: Hold) {
        for allocator in hold.postponed.iter().filter(|_| !ergscope_probe::is_exiting()) {
            let allocator = allocator.as_ref().map_or(null(), std::ptr::from_ref);
            // SAFETY: it was still in `holds`, whose lock is held, so the device lives. Nothing else uses the object.
            unsafe {
                match kind {
                    ObjectType::PIPELINE => self.destroy.0(self.device, Handle::from_raw(handle), allocator),
                    ObjectType::PIPELINE_LAYOUT => {
                        self.destroy.1(self.device, Handle::from_raw(handle), allocator)
                    }
                    _ => self.destroy.2(self.device, Handle::from_raw(handle), allocator),
                }
            }
        }
    }

    /// The device is idle, and about to be destroyed.
    pub fn retire(&self) {
        self.holds.lock().drain().for_each(|(object, hold)| self.end(object, hold));
    }
}
