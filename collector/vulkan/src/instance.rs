//! What the layer keeps for an instance, and what it asks about physical devices.

use std::ffi::CStr;
use std::sync::{Arc, LazyLock};

use ergscope_model::driver::RegisterFile;
use vulkanalia_sys as vk;

use crate::Map;
use crate::ffi::{dispatch_key, enumerate, load};
use crate::offers::Offered;

static INSTANCES: LazyLock<Map<usize, Arc<Instance>>> = LazyLock::new(Map::default);

pub struct Instance {
    pub handle: vk::Instance,
    pub is_passive: bool,
    /// Whether the layer has seen to that.
    has_debug_utils: bool,
    is_1_1: bool,
    pub get_proc_addr: vk::PFN_vkGetInstanceProcAddr,
    pub destroy: vk::PFN_vkDestroyInstance,
    properties: vk::PFN_vkGetPhysicalDeviceProperties,
    /// `None` unless the instance may use it, which calibrated timestamps require too.
    properties2: Option<vk::PFN_vkGetPhysicalDeviceProperties2>,
    features: vk::PFN_vkGetPhysicalDeviceFeatures,
    families: vk::PFN_vkGetPhysicalDeviceQueueFamilyProperties,
    memory: vk::PFN_vkGetPhysicalDeviceMemoryProperties,
    pub features2: Option<vk::PFN_vkGetPhysicalDeviceFeatures2>,
    pub extensions: vk::PFN_vkEnumerateDeviceExtensionProperties,
    /// The EXT query, then the KHR one.
    time_domains: [Option<vk::PFN_vkGetPhysicalDeviceCalibrateableTimeDomainsKHR>; 2],
}

/// The facts about a physical device that the layer needs.
pub struct Adapter {
    pub properties: vk::PhysicalDeviceProperties,
    pub driver: String,
    pub uuid: Option<[u8; 16]>,
    pub families: Vec<vk::QueueFamilyProperties>,
    pub memory: vk::PhysicalDeviceMemoryProperties,
    /// The extension that relates the GPU's clock to `CLOCK_MONOTONIC`, if there is one.
    pub calibration: Option<&'static CStr>,
    pub has_statistics: bool,
    pub has_executables: bool,
    pub is_radv: bool,
    pub has_cache_control: bool,
    pub has_host_reset: bool,
    pub has_markers: bool,
    /// Whether `--snapshots` may switch on buffer device addresses, and whether they need device groups.
    pub has_addresses: bool,
    pub lacks_groups: bool,
    pub has_faults: bool,
    pub has_binding_reports: bool,
    pub offered: Offered,
    pub register_file: Option<RegisterFile>,
}

impl Adapter {
    /// Whether the family's queues can reset and copy queries.
    pub fn resets_queries(&self, family: u32) -> bool {
        let able = vk::QueueFlags::GRAPHICS | vk::QueueFlags::COMPUTE;
        self.families.get(family as usize).is_some_and(|it| it.queue_flags.intersects(able))
    }
}

pub const HOST_RESET: &CStr = c"VK_EXT_host_query_reset";
pub const MARKERS: &CStr = c"VK_AMD_buffer_marker";
pub const ADDRESSES: &CStr = c"VK_KHR_buffer_device_address";
pub const FAULTS: &CStr = c"VK_EXT_device_fault";
pub const BINDING_REPORTS: &CStr = c"VK_EXT_device_address_binding_report";
pub const CACHE_CONTROL: &CStr = c"VK_EXT_pipeline_creation_cache_control";
pub const EXECUTABLES: &CStr = c"VK_KHR_pipeline_executable_properties";

/// How an instance reaches `vkGetPhysicalDeviceProperties2`.
#[derive(Clone, Copy)]
pub enum Properties2 {
    Core,
    Extension,
    Missing,
}

impl Instance {
    /// # Safety
    /// `handle` was just created through `get_proc_addr`'s layer.
    pub unsafe fn register(
        handle: vk::Instance,
        get_proc_addr: vk::PFN_vkGetInstanceProcAddr,
        properties2: Properties2,
        is_passive: bool,
        has_debug_utils: bool,
    ) -> Option<()> {
        // SAFETY: the instance is live, and `load!` passes C strings.
        let get = |name| unsafe { get_proc_addr(handle, name) };
        let instance = Self {
            handle,
            is_passive,
            has_debug_utils,
            is_1_1: matches!(properties2, Properties2::Core),
            get_proc_addr,
            destroy: load!(get, PFN_vkDestroyInstance, "vkDestroyInstance")?,
            properties: load!(get, PFN_vkGetPhysicalDeviceProperties, "vkGetPhysicalDeviceProperties")?,
            properties2: match properties2 {
                Properties2::Core => {
                    load!(get, PFN_vkGetPhysicalDeviceProperties2, "vkGetPhysicalDeviceProperties2")
                }
                Properties2::Extension => {
                    load!(get, PFN_vkGetPhysicalDeviceProperties2, "vkGetPhysicalDeviceProperties2KHR")
                }
                Properties2::Missing => None,
            },
            features2: match properties2 {
                Properties2::Core => {
                    load!(get, PFN_vkGetPhysicalDeviceFeatures2, "vkGetPhysicalDeviceFeatures2")
                }
                _ => load!(get, PFN_vkGetPhysicalDeviceFeatures2, "vkGetPhysicalDeviceFeatures2KHR"),
            },
            features: load!(get, PFN_vkGetPhysicalDeviceFeatures, "vkGetPhysicalDeviceFeatures")?,
            families: load!(
                get,
                PFN_vkGetPhysicalDeviceQueueFamilyProperties,
                "vkGetPhysicalDeviceQueueFamilyProperties"
            )?,
            memory: load!(
                get,
                PFN_vkGetPhysicalDeviceMemoryProperties,
                "vkGetPhysicalDeviceMemoryProperties"
            )?,
            extensions: load!(
                get,
                PFN_vkEnumerateDeviceExtensionProperties,
                "vkEnumerateDeviceExtensionProperties"
            )?,
            time_domains: [
                load!(
                    get,
                    PFN_vkGetPhysicalDeviceCalibrateableTimeDomainsKHR,
                    "vkGetPhysicalDeviceCalibrateableTimeDomainsEXT"
                ),
                load!(
                    get,
                    PFN_vkGetPhysicalDeviceCalibrateableTimeDomainsKHR,
                    "vkGetPhysicalDeviceCalibrateableTimeDomainsKHR"
                ),
            ],
        };
        // SAFETY: the instance is live.
        INSTANCES.insert(unsafe { dispatch_key(handle) }, Arc::new(instance));
        Some(())
    }

    /// # Safety
    /// `handle` is null, or a live instance or physical device.
    pub unsafe fn of(handle: impl vk::DispatchableHandle) -> Option<Arc<Self>> {
        // SAFETY: by the contract above.
        INSTANCES.get(&unsafe { dispatch_key(handle) }).map(|instance| Arc::clone(&instance))
    }

    /// # Safety
    /// `handle` is null or a live instance.
    pub unsafe fn unregister(handle: vk::Instance) -> Option<Arc<Self>> {
        // SAFETY: by the contract above.
        INSTANCES.remove(&unsafe { dispatch_key(handle) }).map(|(_, instance)| instance)
    }

    /// # Safety
    /// `physical` belongs to this instance.
    pub unsafe fn extensions_of(&self, physical: vk::PhysicalDevice) -> Vec<vk::ExtensionProperties> {
        // SAFETY: by the contract above.
        enumerate(|count, items| unsafe { _ = (self.extensions)(physical, std::ptr::null(), count, items) })
    }

    /// # Safety
    /// `physical` belongs to this instance.
    pub unsafe fn adapter(&self, physical: vk::PhysicalDevice) -> Adapter {
        // SAFETY: plain queries of a live physical device, into values of the types that they fill.
        unsafe {
            let (mut properties, mut memory) = Default::default();
            (self.properties)(physical, &mut properties);
            (self.memory)(physical, &mut memory);
            let families = enumerate(|count, items| (self.families)(physical, count, items));
            let extensions = self.extensions_of(physical);
            let has =
                |name: &CStr| extensions.iter().any(|extension| extension.extension_name.as_cstr() == name);

            let mut driver = format!("driver version {:#x}", properties.driver_version);
            let mut is_radv = false;
            if let Some(properties2) = self.properties2.filter(|_| has(c"VK_KHR_driver_properties")) {
                let mut names = vk::PhysicalDeviceDriverProperties::default();
                let next = (&raw mut names).cast();
                properties2(physical, &mut vk::PhysicalDeviceProperties2 { next, ..Default::default() });
                driver = format!("{} {}", names.driver_name, names.driver_info);
                is_radv = names.driver_id == vk::DriverId::MESA_RADV;
            }
            let knows_ids = properties.api_version >= vk::make_version(1, 1, 0);
            let uuid = self.properties2.filter(|_| knows_ids).map(|properties2| {
                let mut ids = vk::PhysicalDeviceIDProperties::default();
                let next = (&raw mut ids).cast();
                properties2(physical, &mut vk::PhysicalDeviceProperties2 { next, ..Default::default() });
                ids.device_uuid.0
            });
            let calibration = [c"VK_EXT_calibrated_timestamps", c"VK_KHR_calibrated_timestamps"]
                .into_iter()
                .zip(self.time_domains)
                .find_map(|(extension, query)| {
                    let query = query.filter(|_| self.properties2.is_some() && has(extension))?;
                    let domains = enumerate(|count, items| {
                        let _ = query(physical, count, items);
                    });
                    let needed = [vk::TimeDomainKHR::DEVICE, vk::TimeDomainKHR::CLOCK_MONOTONIC];
                    needed.iter().all(|domain| domains.contains(domain)).then_some(extension)
                });
            let mut features = vk::PhysicalDeviceFeatures::default();
            (self.features)(physical, &mut features);
            let extended = |extension, next| {
                let query = self.properties2.filter(|_| has(extension));
                query.map(|query| {
                    query(physical, &mut vk::PhysicalDeviceProperties2 { next, ..Default::default() })
                })
            };
            let mut nvidia = vk::PhysicalDeviceShaderSMBuiltinsPropertiesNV::default();
            let mut amd = vk::PhysicalDeviceShaderCorePropertiesAMD::default();
            let register_file = extended(c"VK_NV_shader_sm_builtins", (&raw mut nvidia).cast())
                .map(|()| RegisterFile::nvidia(nvidia.shader_warps_per_sm))
                .or_else(|| {
                    extended(c"VK_AMD_shader_core_properties", (&raw mut amd).cast()).map(|()| RegisterFile {
                        registers: amd.vgprs_per_simd.saturating_mul(amd.wavefront_size),
                        warp_slots: amd.wavefronts_per_simd,
                        granularity: amd.vgpr_allocation_granularity,
                    })
                });
            Adapter {
                properties,
                driver,
                uuid,
                families,
                memory,
                calibration,
                has_statistics: features.pipeline_statistics_query != vk::FALSE,
                has_executables: self.properties2.is_some() && has(EXECUTABLES),
                is_radv,
                has_cache_control: has(CACHE_CONTROL),
                has_host_reset: self.properties2.is_some() && has(HOST_RESET),
                has_markers: has(MARKERS),
                has_addresses: self.properties2.is_some() && has(ADDRESSES),
                lacks_groups: !self.is_1_1 || !knows_ids,
                has_faults: self.properties2.is_some() && has(FAULTS),
                has_binding_reports: self.properties2.is_some()
                    && self.has_debug_utils
                    && has(BINDING_REPORTS),
                offered: Offered::beside(&extensions),
                register_file,
            }
        }
    }
}
