//! Adds the extensions and features that the layer needs to those that the program asked for, and takes out
//! those that it answers for itself.

use std::ffi::{CStr, c_char};

use vulkanalia_sys::{self as vk, StructureType as Type};

use crate::chain::Copies;
use crate::crash::Watch;
use crate::ffi::slice;
use crate::instance::{
    ADDRESSES, Adapter, BINDING_REPORTS, CACHE_CONTROL, EXECUTABLES, FAULTS, HOST_RESET, MARKERS,
};

type ExecutableFeatures = vk::PhysicalDevicePipelineExecutablePropertiesFeaturesKHR;

/// The program's extensions and `wanted`, and whether that had to be added.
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

/// What a changed create info points to. Each method needs a valid `info`, which must not outlive this.
#[derive(Default)]
pub struct Additions {
    names: Vec<*const c_char>,
    copies: Copies,
    features: Box<vk::PhysicalDeviceFeatures>,
    /// Structures of features that the program had not chained.
    chained: Vec<Box<dyn std::any::Any>>,
    host_reset: Box<vk::PhysicalDeviceHostQueryResetFeatures>,
}

impl Additions {
    pub unsafe fn extension(&mut self, wanted: &'static CStr, info: &mut vk::DeviceCreateInfo) {
        // SAFETY: `info` is valid.
        self.names =
            unsafe { with_extension(info.enabled_extension_names, info.enabled_extension_count, wanted) }.0;
        info.enabled_extension_count = self.names.len() as u32;
        info.enabled_extension_names = self.names.as_ptr();
    }

    pub unsafe fn remove_offered(&mut self, adapter: &Adapter, info: &mut vk::DeviceCreateInfo) {
        // SAFETY: `info` is valid.
        unsafe {
            let is_offered = |name| adapter.offered.extensions().any(|(it, _)| it == CStr::from_ptr(name));
            let asked = slice(info.enabled_extension_names, info.enabled_extension_count);
            self.names = asked.iter().copied().filter(|&name| !is_offered(name)).collect();
            if adapter.offered.frame_boundary {
                // A driver skips a structure that it does not know, so a failure does no harm.
                let _ = self.copies.remove(&mut info.next, Type::PHYSICAL_DEVICE_FRAME_BOUNDARY_FEATURES_EXT);
            }
        }
        info.enabled_extension_count = self.names.len() as u32;
        info.enabled_extension_names = self.names.as_ptr();
    }

    /// For a program with a transfer queue, or if it is `wanted`. Returns whether the host may then reset queries.
    pub unsafe fn host_reset(
        &mut self,
        adapter: &Adapter,
        wanted: bool,
        info: &mut vk::DeviceCreateInfo,
    ) -> bool {
        // SAFETY: `info` is valid. The extension requires that its feature is supported.
        unsafe {
            let queues = slice(info.queue_create_infos, info.queue_create_info_count);
            if !adapter.has_host_reset
                || (!wanted && queues.iter().all(|it| adapter.resets_queries(it.queue_family_index)))
            {
                return false;
            }
            let in_core = |it: &mut vk::PhysicalDeviceVulkan12Features| it.host_query_reset = vk::TRUE;
            let alone = |it: &mut vk::PhysicalDeviceHostQueryResetFeatures| it.host_query_reset = vk::TRUE;
            let edited = [
                self.copies.edit(&mut info.next, Type::PHYSICAL_DEVICE_VULKAN_1_2_FEATURES, in_core),
                self.copies.edit(&mut info.next, self.host_reset.s_type, alone),
            ];
            let [Ok(first), Ok(second)] = edited else { return false };
            if !first && !second {
                alone(&mut self.host_reset);
                self.host_reset.next = info.next.cast_mut();
                info.next = (&raw const *self.host_reset).cast();
            }
            self.extension(HOST_RESET, info);
        }
        true
    }

    pub unsafe fn statistics(
        &mut self,
        adapter: &Adapter,
        info: &mut vk::DeviceCreateInfo,
    ) -> Result<(), &'static str> {
        if !adapter.has_statistics {
            return Err("the device has none");
        }
        let enable = |it: &mut vk::PhysicalDeviceFeatures2| it.features.pipeline_statistics_query = vk::TRUE;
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

    /// Enables an extension with the feature that it requires to be supported. `T` is its structure of features.
    unsafe fn feature<T: Default + 'static>(
        &mut self,
        extension: &'static CStr,
        info: &mut vk::DeviceCreateInfo,
        enable: fn(&mut T),
    ) -> bool {
        let mut own = Box::<T>::default();
        enable(&mut own);
        let header = (&raw mut *own).cast::<vk::BaseInStructure>();
        // SAFETY: `info` is valid, and `T` begins as every structure of a chain does.
        unsafe {
            match self.copies.edit(&mut info.next, (*header).s_type, enable) {
                Ok(true) => {}
                Ok(false) => (*header).next = std::mem::replace(&mut info.next, header.cast()).cast(),
                Err(_) => return false,
            }
            self.chained.push(own);
            self.extension(extension, info);
        }
        true
    }

    /// Returns whether buffers can have addresses.
    pub unsafe fn addresses(&mut self, adapter: &Adapter, info: &mut vk::DeviceCreateInfo) -> bool {
        let in_core = |it: &mut vk::PhysicalDeviceVulkan12Features| it.buffer_device_address = vk::TRUE;
        let alone =
            |it: &mut vk::PhysicalDeviceBufferDeviceAddressFeatures| it.buffer_device_address = vk::TRUE;
        // SAFETY: `info` is valid. The extension requires that its feature is supported.
        unsafe {
            let names = slice(info.enabled_extension_names, info.enabled_extension_count);
            if !adapter.has_addresses
                || names.iter().any(|&it| CStr::from_ptr(it) == c"VK_EXT_buffer_device_address")
            {
                return false;
            }
            if adapter.lacks_groups {
                self.extension(c"VK_KHR_device_group", info);
            }
            match self.copies.edit(&mut info.next, Type::PHYSICAL_DEVICE_VULKAN_1_2_FEATURES, in_core) {
                Ok(is_in_core) => is_in_core || self.feature(ADDRESSES, info, alone),
                Err(_) => false,
            }
        }
    }

    pub unsafe fn crash_report(&mut self, adapter: &Adapter, info: &mut vk::DeviceCreateInfo) -> Watch {
        let faults = |it: &mut vk::PhysicalDeviceFaultFeaturesEXT| it.device_fault = vk::TRUE;
        let reports =
            |it: &mut vk::PhysicalDeviceAddressBindingReportFeaturesEXT| it.report_address_binding = vk::TRUE;
        // SAFETY: `info` is valid.
        unsafe {
            if adapter.has_markers {
                self.extension(MARKERS, info);
            }
            if adapter.has_binding_reports {
                self.feature(BINDING_REPORTS, info, reports);
            }
            Watch::new(adapter.has_markers, adapter.has_faults && self.feature(FAULTS, info, faults))
        }
    }

    /// Returns whether a pipeline's creation can be told to fail where it would compile.
    unsafe fn cache_control(&mut self, adapter: &Adapter, info: &mut vk::DeviceCreateInfo) -> bool {
        let in_core = |features: &mut vk::PhysicalDeviceVulkan13Features| {
            features.pipeline_creation_cache_control = vk::TRUE
        };
        let alone = |features: &mut vk::PhysicalDevicePipelineCreationCacheControlFeatures| {
            features.pipeline_creation_cache_control = vk::TRUE
        };
        // SAFETY: `info` is valid. The extension requires that its feature is supported.
        adapter.has_cache_control
            && unsafe {
                let edited =
                    self.copies.edit(&mut info.next, Type::PHYSICAL_DEVICE_VULKAN_1_3_FEATURES, in_core);
                edited.is_ok_and(|is_in_core| is_in_core || self.feature(CACHE_CONTROL, info, alone))
            }
    }

    /// Returns the flags with which pipelines keep what the layer will ask about.
    pub unsafe fn executables(
        &mut self,
        adapter: &Adapter,
        info: &mut vk::DeviceCreateInfo,
    ) -> vk::PipelineCreateFlags {
        use vk::PipelineCreateFlags as Flags;
        let wants_code = ergscope_probe::config().driver_code;
        if !adapter.has_executables {
            return Flags::empty();
        }
        // SAFETY: `info` is valid. `pipeline_cache` says why RADV needs this.
        if adapter.is_radv && !wants_code && !unsafe { self.cache_control(adapter, info) } {
            return Flags::empty();
        }
        // SAFETY: `info` is valid.
        if !unsafe {
            self.feature(EXECUTABLES, info, |it: &mut ExecutableFeatures| {
                it.pipeline_executable_info = vk::TRUE
            })
        } {
            return Flags::empty();
        }
        let mut flags = Flags::CAPTURE_STATISTICS_KHR;
        flags.set(Flags::CAPTURE_INTERNAL_REPRESENTATIONS_KHR, wants_code);
        flags
    }
}
