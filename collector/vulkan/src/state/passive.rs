//! Instances and devices that the layer leaves alone, because another probe records their work.

use std::ffi::CStr;
use std::sync::LazyLock;

use vulkanalia_sys as vk;

use crate::Map;
use crate::api::ffi::dispatch_key;

/// An entry outlives its device. That is harmless, because only devices that the layer does not time are looked up.
static DEVICES: LazyLock<Map<usize, vk::PFN_vkGetDeviceProcAddr>> = LazyLock::new(Map::default);

/// Whether the instance belongs to Zink, which runs OpenGL on Vulkan, and the OpenGL probe is recording that.
///
/// # Safety
/// `info` is valid.
pub unsafe fn is_for_opengl(info: &vk::InstanceCreateInfo) -> bool {
    // SAFETY: by the contract above, each pointer is null or valid.
    let engine = unsafe {
        info.application_info
            .as_ref()
            .filter(|application| !application.engine_name.is_null())
            .map(|application| CStr::from_ptr(application.engine_name))
    };
    engine == Some(c"mesa zink") && ergscope_probe::is_opengl_probe_loaded()
}

/// # Safety
/// `device` is live.
pub unsafe fn register(device: vk::Device, next: vk::PFN_vkGetDeviceProcAddr) {
    // SAFETY: by the contract above.
    DEVICES.insert(unsafe { dispatch_key(device) }, next);
}

/// # Safety
/// `device` is null or live.
pub unsafe fn next_of(device: vk::Device) -> Option<vk::PFN_vkGetDeviceProcAddr> {
    // SAFETY: by the contract above.
    DEVICES.get(&unsafe { dispatch_key(device) }).map(|next| *next)
}
