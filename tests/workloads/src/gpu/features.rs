//! Creates a device with the features that one program needs, and no others.

use std::fmt;

use anyhow::{Context, Result, bail};
use vulkanalia::prelude::v1_3::*;

use super::capabilities::{Capability, FeatureChain};
use super::families::QueuePlan;

#[derive(Clone, Copy, Default)]
pub struct Needs {
    pub required: &'static [Capability],
    /// These capabilities are left out where the device lacks them.
    pub optional: &'static [Capability],
}

impl Needs {
    pub fn all(required: &'static [Capability]) -> Self {
        Self { required, optional: &[] }
    }

    pub fn any(optional: &'static [Capability]) -> Self {
        Self { required: &[], optional }
    }
}

/// The extension or feature that keeps a program from running on this device.
#[derive(Debug)]
pub struct MissingCapability(pub String);

impl fmt::Display for MissingCapability {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "the device lacks {}", self.0)
    }
}

/// Returns the capabilities to enable, or fails with the first required one that the device lacks.
pub(super) fn choose(
    instance: &Instance,
    physical: vk::PhysicalDevice,
    needs: Needs,
) -> Result<Vec<Capability>> {
    // SAFETY: the physical device came from this instance.
    let listed = unsafe { instance.enumerate_device_extension_properties(physical, None) }?;
    let lacks = |capability: Capability| {
        let is_listed =
            |wanted: &vk::Extension| listed.iter().any(|found| found.extension_name == wanted.name);
        if let Some(extension) = capability.extensions().iter().find(|wanted| !is_listed(wanted)) {
            return Some(extension.name.to_string());
        }
        let mut offered = FeatureChain::default();
        let mut head =
            vk::PhysicalDeviceFeatures2 { next: offered.link(&[capability], false), ..Default::default() };
        // SAFETY: the chain is alive, and holds only structures of extensions that the device lists.
        unsafe { instance.get_physical_device_features2(physical, &mut head) };
        offered.core.features = head.features;
        let (path, _) = offered.bits(capability).into_iter().find(|(_, bit)| **bit == vk::FALSE)?;
        path.rsplit('.').next().map(|name| name.trim().to_owned())
    };
    if let Some(what) = needs.required.iter().find_map(|&capability| lacks(capability)) {
        bail!(MissingCapability(what));
    }
    let optional = needs.optional.iter().chain(&[Capability::PreciseOcclusion]);
    Ok(optional.filter(|&&capability| lacks(capability).is_none()).chain(needs.required).copied().collect())
}

/// With `features2`, the core features are in the middle of the `pNext` chain.
pub(super) fn create_device(
    instance: &Instance,
    physical: vk::PhysicalDevice,
    plan: &QueuePlan,
    capabilities: &[Capability],
    features2: bool,
) -> Result<Device> {
    let queues = plan.create_infos();
    let mut chain = FeatureChain::default();
    // Vulkan 1.3 requires every device to have these four.
    chain.v1_1.multiview = vk::TRUE;
    chain.v1_2.imageless_framebuffer = vk::TRUE;
    chain.v1_3.dynamic_rendering = vk::TRUE;
    chain.v1_3.synchronization2 = vk::TRUE;
    for &capability in capabilities {
        for (_, bit) in chain.bits(capability) {
            *bit = vk::TRUE;
        }
    }
    let core = chain.core.features;
    let extensions = capabilities.iter().flat_map(|capability| capability.extensions());
    let names: Vec<_> = extensions.map(|extension| extension.name.as_ptr()).collect();
    let mut info =
        vk::DeviceCreateInfo::builder().queue_create_infos(&queues).enabled_extension_names(&names);
    if !features2 {
        info = info.enabled_features(&core);
    }
    info.next = chain.link(capabilities, features2);
    // SAFETY: the create info borrows all that it points to, and `chain` stays in place.
    unsafe { instance.create_device(physical, &info, None) }.context("cannot create the Vulkan device")
}
