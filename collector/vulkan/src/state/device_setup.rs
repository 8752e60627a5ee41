//! Adds the extensions and features that the layer needs to those that the program asked for, and takes out
//! those that the layer emulates.

use std::ffi::{CStr, c_char};

use vulkanalia_sys::{self as vk, StructureType as Type};

use super::adapter::Adapter;
use crate::api::chain::InfoCopies;
use crate::api::ffi::slice;

const HOST_RESET: &CStr = c"VK_EXT_host_query_reset";
const CACHE_CONTROL: &CStr = c"VK_EXT_pipeline_creation_cache_control";
const EXECUTABLES: &CStr = c"VK_KHR_pipeline_executable_properties";

type ExecutableFeatures = vk::PhysicalDevicePipelineExecutablePropertiesFeaturesKHR;

/// Returns the program's extensions together with `wanted`, and whether `wanted` had to be added.
///
/// # Safety
/// `names` holds `count` C strings.
pub unsafe fn with_extension(
    names: *const *const c_char,
    count: u32,
    wanted: &'static CStr,
) -> (Vec<*const c_char>, bool) {
    // SAFETY: by the contract above.
    let mut names = unsafe { slice(names, count) }.to_vec();
    // SAFETY: by the contract above.
    let added = !names.iter().any(|&name| unsafe { CStr::from_ptr(name) } == wanted);
    names.extend(added.then_some(wanted.as_ptr()));
    (names, added)
}

/// Changes a copy of the program's device create info, and owns what the changed info points to.
///
/// Each method needs a valid `info`, which must not outlive this.
#[derive(Default)]
pub struct DeviceSetup {
    names: Vec<*const c_char>,
    pub copies: InfoCopies,
    features: Box<vk::PhysicalDeviceFeatures>,
    /// The structures of features that the program had not chained.
    chained: Vec<Box<dyn std::any::Any>>,
    host_reset: Box<vk::PhysicalDeviceHostQueryResetFeatures>,
}

impl DeviceSetup {
    pub unsafe fn enable_extension(&mut self, wanted: &'static CStr, info: &mut vk::DeviceCreateInfo) {
        // SAFETY: `info` is valid.
        self.names =
            unsafe { with_extension(info.enabled_extension_names, info.enabled_extension_count, wanted) }.0;
        info.enabled_extension_count = self.names.len() as u32;
        info.enabled_extension_names = self.names.as_ptr();
    }

    pub unsafe fn remove_emulated(&mut self, adapter: &Adapter, info: &mut vk::DeviceCreateInfo) {
        // SAFETY: `info` is valid.
        unsafe {
            let is_emulated =
                |name| adapter.emulated.extensions().any(|(emulated, _)| emulated == CStr::from_ptr(name));
            let requested = slice(info.enabled_extension_names, info.enabled_extension_count);
            self.names = requested.iter().copied().filter(|&name| !is_emulated(name)).collect();
            if adapter.emulated.frame_boundary {
                // A driver skips a structure that it does not know, so a failure does no harm.
                let _ = self.copies.remove(&mut info.next, Type::PHYSICAL_DEVICE_FRAME_BOUNDARY_FEATURES_EXT);
            }
        }
        info.enabled_extension_count = self.names.len() as u32;
        info.enabled_extension_names = self.names.as_ptr();
    }

    /// Enables host query resets if they are `wanted`, or if the program has a transfer queue. Returns whether they are enabled.
    pub unsafe fn enable_host_reset(
        &mut self,
        adapter: &Adapter,
        wanted: bool,
        info: &mut vk::DeviceCreateInfo,
    ) -> bool {
        // SAFETY: `info` is valid. The extension requires that its feature is supported.
        unsafe {
            let queues = slice(info.queue_create_infos, info.queue_create_info_count);
            if !adapter.can_enable(HOST_RESET)
                || (!wanted && queues.iter().all(|queue| adapter.resets_queries(queue.queue_family_index)))
            {
                return false;
            }
            let in_core = |core: &mut vk::PhysicalDeviceVulkan12Features| core.host_query_reset = vk::TRUE;
            let alone =
                |reset: &mut vk::PhysicalDeviceHostQueryResetFeatures| reset.host_query_reset = vk::TRUE;
            let edited = [
                self.copies.edit(&mut info.next, Type::PHYSICAL_DEVICE_VULKAN_1_2_FEATURES, in_core),
                self.copies.edit(&mut info.next, self.host_reset.s_type, alone),
            ];
            let [Ok(is_in_core), Ok(is_chained)] = edited else { return false };
            if !is_in_core && !is_chained {
                alone(&mut self.host_reset);
                self.host_reset.next = info.next.cast_mut();
                info.next = (&raw const *self.host_reset).cast();
            }
            self.enable_extension(HOST_RESET, info);
        }
        true
    }

    /// Enables pipeline statistics. The error says why ergs can have none.
    pub unsafe fn enable_statistics(
        &mut self,
        adapter: &Adapter,
        info: &mut vk::DeviceCreateInfo,
    ) -> Result<(), &'static str> {
        if !adapter.has_statistics {
            return Err("the device has none");
        }
        let enable =
            |core: &mut vk::PhysicalDeviceFeatures2| core.features.pipeline_statistics_query = vk::TRUE;
        // SAFETY: `info` is valid.
        unsafe {
            let edited = self.copies.edit(&mut info.next, Type::PHYSICAL_DEVICE_FEATURES_2, enable);
            if !edited.map_err(|_| "they could not be switched on")? {
                *self.features = info.enabled_features.as_ref().copied().unwrap_or_default();
                self.features.pipeline_statistics_query = vk::TRUE;
                info.enabled_features = &raw const *self.features;
            }
        }
        Ok(())
    }

    /// Enables an extension, and the feature that every device with the extension supports. `T` is the extension's
    /// structure of features. Returns whether that succeeded.
    pub unsafe fn enable_feature<T: Default + 'static>(
        &mut self,
        extension: &'static CStr,
        info: &mut vk::DeviceCreateInfo,
        enable: fn(&mut T),
    ) -> bool {
        let mut features = Box::<T>::default();
        enable(&mut features);
        let header = (&raw mut *features).cast::<vk::BaseInStructure>();
        // SAFETY: `info` is valid, and `T` begins as every structure of a chain does.
        unsafe {
            match self.copies.edit(&mut info.next, (*header).s_type, enable) {
                Ok(true) => {}
                Ok(false) => (*header).next = std::mem::replace(&mut info.next, header.cast()).cast(),
                Err(_) => return false,
            }
            self.chained.push(features);
            self.enable_extension(extension, info);
        }
        true
    }

    /// Returns whether a pipeline's creation can be told to fail where it would compile.
    unsafe fn enable_cache_control(&mut self, adapter: &Adapter, info: &mut vk::DeviceCreateInfo) -> bool {
        let in_core = |features: &mut vk::PhysicalDeviceVulkan13Features| {
            features.pipeline_creation_cache_control = vk::TRUE
        };
        let alone = |features: &mut vk::PhysicalDevicePipelineCreationCacheControlFeatures| {
            features.pipeline_creation_cache_control = vk::TRUE
        };
        // SAFETY: `info` is valid. The extension requires that its feature is supported.
        adapter.has_extension(CACHE_CONTROL)
            && unsafe {
                let edited =
                    self.copies.edit(&mut info.next, Type::PHYSICAL_DEVICE_VULKAN_1_3_FEATURES, in_core);
                edited.is_ok_and(|is_in_core| is_in_core || self.enable_feature(CACHE_CONTROL, info, alone))
            }
    }

    /// Enables the driver's reports on pipelines. Returns the flags that make a pipeline keep what the layer will query.
    pub unsafe fn enable_executables(
        &mut self,
        adapter: &Adapter,
        info: &mut vk::DeviceCreateInfo,
    ) -> vk::PipelineCreateFlags {
        use vk::PipelineCreateFlags as Flags;
        let wants_code = ergscope_probe::config().driver_code;
        if !adapter.can_enable(EXECUTABLES) {
            return Flags::empty();
        }
        // SAFETY: `info` is valid. `pipeline_cache` says why RADV needs this.
        if adapter.is_radv && !wants_code && !unsafe { self.enable_cache_control(adapter, info) } {
            return Flags::empty();
        }
        let enable = |features: &mut ExecutableFeatures| features.pipeline_executable_info = vk::TRUE;
        // SAFETY: `info` is valid.
        if !unsafe { self.enable_feature(EXECUTABLES, info, enable) } {
            return Flags::empty();
        }
        let mut flags = Flags::CAPTURE_STATISTICS_KHR;
        flags.set(Flags::CAPTURE_INTERNAL_REPRESENTATIONS_KHR, wants_code);
        flags
    }
}
