//! A device together with what timing keeps for it, and how a hook finds it.

use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, LazyLock};

use ergscope_model::Timing;
use ergscope_probe::clock::GpuClock;
use parking_lot::Mutex;
use vulkanalia_sys as vk;

use super::callbacks::Features;
use super::resets::ResetPools;
use super::split::RenderPass;
use super::submit_resources::FreeSubmitResources;
use crate::Map;
use crate::api::ffi::dispatch_key;
use crate::state::device::Device;
use crate::state::events::ObjectEvent;

static DEVICES: LazyLock<Map<usize, Arc<TimedDevice>>> = LazyLock::new(Map::default);

/// A device as hooks see it. It dereferences to its [`Device`], which is all that most code needs.
pub struct TimedDevice {
    pub base: Arc<Device>,
    pub features: Features,
    pub render_passes: Map<vk::RenderPass, RenderPass>,
    /// The total weight of the submits that have not been read back, which stands for the memory that they hold.
    pub(super) unread_weight: AtomicUsize,
    pub(super) reset_pools: ResetPools,
    pub(super) free_submit_resources: FreeSubmitResources,
    pub(super) clock: Mutex<GpuClock>,
}

impl std::ops::Deref for TimedDevice {
    type Target = Device;

    fn deref(&self) -> &Device {
        &self.base
    }
}

impl TimedDevice {
    /// # Safety
    /// The device is live.
    pub unsafe fn register(base: Arc<Device>, features: Features) {
        let device = Self {
            features,
            render_passes: Map::default(),
            unread_weight: AtomicUsize::new(0),
            reset_pools: ResetPools::default(),
            free_submit_resources: FreeSubmitResources::default(),
            clock: Mutex::new(GpuClock::new(base.adapter.properties.limits.timestamp_period)),
            base,
        };
        // SAFETY: by the contract above.
        DEVICES.insert(unsafe { dispatch_key(device.handle) }, Arc::new(device));
    }

    /// # Safety
    /// `handle` is null, or a live device, queue or command buffer.
    pub unsafe fn of(handle: impl vk::DispatchableHandle) -> Option<Arc<Self>> {
        // SAFETY: by the contract above.
        DEVICES.get(&unsafe { dispatch_key(handle) }).map(|device| Arc::clone(&device))
    }

    /// Whether a render pass that the program creates needs the pieces in which it can be split.
    pub fn may_split_passes(&self) -> bool {
        self.policy.timing == Timing::Isolated
            || self.features.iter().any(|feature| feature.may_split_passes())
    }

    /// Destroys the layer's objects and forgets the device.
    ///
    /// # Safety
    /// The device is live and idle, and the program is about to destroy it.
    pub unsafe fn retire(&self) {
        *self.alive.write() = false;
        // SAFETY: by the contract above, and `alive` keeps the probe's thread away from the device.
        unsafe {
            self.features.notify(ObjectEvent::DestroyingDevice);
            DEVICES.remove(&dispatch_key(self.handle));
            self.destroy_owned_objects();
        }
    }
}
