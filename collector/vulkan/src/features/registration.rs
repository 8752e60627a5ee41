//! How a feature says when it is on, and what it needs of Vulkan.

use std::ffi::CStr;
use std::sync::Arc;

use ergscope_protocol::config::ProbeConfig;
use vulkanalia_sys as vk;

use crate::state::adapter::Adapter;
use crate::state::device::Device;
use crate::state::device_setup::DeviceSetup;
use crate::state::instance::Instance;
use crate::timing::callbacks::Feature;

/// Creates a feature for a device that the driver has just created.
pub type FeatureFactory = Box<dyn FnOnce(&Instance, &Arc<Device>) -> Arc<dyn Feature>>;

pub struct Registration {
    pub is_enabled: fn(&ProbeConfig) -> bool,
    /// The starts of the names of commands that timing has no use for. They are hooked only for the features that list them.
    pub hooks: &'static [&'static str],
    pub instance_extensions: &'static [&'static CStr],
    /// Further instance extensions, which Vulkan 1.1 has built in.
    pub vulkan_1_0_extensions: &'static [&'static CStr],
    /// Enables device extensions. The create info must be valid for the adapter, and must not outlive the setup.
    pub prepare_device: unsafe fn(&mut DeviceSetup, &Adapter, &mut vk::DeviceCreateInfo) -> FeatureFactory,
}
