//! Creating and destroying instances and devices: joining the layer chain, and enabling what timing needs.

use std::ffi::{CStr, c_void};
use std::time::Duration;

use ergscope_model::{DeviceInfo, NoticeKind, Timing};
use ergscope_probe::clock::GpuClock;
use ergscope_probe::{guard, new_id, notice, send};
use ergscope_protocol::record::Record;
use parking_lot::{Mutex, RwLock};
use vulkanalia_sys::layer::{LayerDeviceCreateInfo, LayerFunction, LayerInstanceCreateInfo};
use vulkanalia_sys::{self as vk, Handle};

use super::UNKNOWN_HANDLE;
use crate::command_buffer::CommandBuffer;
use crate::commands::Next;
use crate::device::Device;
use crate::enabling::{Additions, with_extension};
use crate::ffi::{chain, load, slice};
use crate::instance::{Instance, Properties2};
use crate::offers::{DEBUG_MARKER, FRAME_BOUNDARY, Offered};
use crate::passive;
use crate::policy::{INTEL, Policy};
use crate::snapshots::Snapshots;

const DEBUG_UTILS: &CStr = c"VK_EXT_debug_utils";
const PROPERTIES2: &CStr = c"VK_KHR_get_physical_device_properties2";
/// The device is idle when it is destroyed, so this passes only if another device holds the stream up.
const DESTROY_PATIENCE: Duration = Duration::from_secs(5);

/// Finds one of the loader's own structures in a create info's chain. The loader lets layers change them.
macro_rules! loader_info {
    ($next:expr, $type:ty, $s_type:ident, $function:ident) => {
        chain($next)
            .filter(|(s_type, _)| *s_type == vk::StructureType::$s_type)
            .map(|(_, at): (_, *const c_void)| at.cast_mut().cast::<$type>())
            .find(|&info| (*info).function == LayerFunction::$function)
    };
}

pub unsafe extern "system" fn create_instance(
    info: *const vk::InstanceCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    handle: *mut vk::Instance,
) -> vk::Result {
    // SAFETY: `info` is valid and holds the loader's link, which each layer advances for the next.
    unsafe {
        let link =
            loader_info!((*info).next, LayerInstanceCreateInfo, LOADER_INSTANCE_CREATE_INFO, LAYER_LINK_INFO);
        let Some(link) = link else { return UNKNOWN_HANDLE };
        let layer = (*link).payload.layer_info;
        let get_proc_addr = (*layer).next_get_instance_proc_addr;
        let get = |name| get_proc_addr(vk::Instance::null(), name);
        let Some(next) = load!(get, PFN_vkCreateInstance, "vkCreateInstance") else { return UNKNOWN_HANDLE };
        // Every loader has it, and drivers report their addresses through it.
        let adds_debug_utils = crate::crash::HANG_AFTER.is_some();
        let create = |info: &vk::InstanceCreateInfo| {
            let (mut info, names) = (
                *info,
                with_extension(info.enabled_extension_names, info.enabled_extension_count, DEBUG_UTILS).0,
            );
            if adds_debug_utils {
                info.enabled_extension_count = names.len() as u32;
                info.enabled_extension_names = names.as_ptr();
            }
            (*link).payload.layer_info = (*layer).next;
            next(&info, allocator, handle)
        };

        let version = (*info).application_info.as_ref().map_or(0, |application| application.api_version);
        let (result, properties2) = if version >= vk::make_version(1, 1, 0) {
            (create(&*info), Properties2::Core)
        } else {
            let (names, added) =
                with_extension((*info).enabled_extension_names, (*info).enabled_extension_count, PROPERTIES2);
            // Snapshots need buffer device addresses, and those need this.
            let names = match ergscope_probe::snapshots::budget_bytes() {
                Some(_) => {
                    with_extension(names.as_ptr(), names.len() as u32, c"VK_KHR_device_group_creation").0
                }
                None => names,
            };
            let enabled_extension_count = names.len() as u32;
            let enabled_extension_names = names.as_ptr();
            match create(&vk::InstanceCreateInfo {
                enabled_extension_count,
                enabled_extension_names,
                ..*info
            }) {
                vk::Result::ERROR_EXTENSION_NOT_PRESENT if added => (create(&*info), Properties2::Missing),
                result => (result, Properties2::Extension),
            }
        };
        if result == vk::Result::SUCCESS {
            guard(|| {
                let is_passive = passive::is_for_opengl(&*info);
                Instance::register(*handle, get_proc_addr, properties2, is_passive, adds_debug_utils);
                if !is_passive {
                    send(Record::Loaded);
                }
            });
        }
        result
    }
}

pub unsafe extern "system" fn destroy_instance(
    handle: vk::Instance,
    allocator: *const vk::AllocationCallbacks,
) {
    // SAFETY: the instance is null or live, and the arguments go on unchanged.
    unsafe {
        if let Some(instance) = Instance::unregister(handle) {
            if !instance.is_passive {
                guard(|| ergscope_probe::flush(DESTROY_PATIENCE));
            }
            (instance.destroy)(handle, allocator);
        }
    }
}

pub unsafe extern "system" fn create_device(
    physical: vk::PhysicalDevice,
    info: *const vk::DeviceCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    handle: *mut vk::Device,
) -> vk::Result {
    // SAFETY: `info` is valid and holds the loader's link, which each layer advances for the next. What
    // is added is supported by the device, and outlives the call.
    unsafe {
        let link =
            loader_info!((*info).next, LayerDeviceCreateInfo, LOADER_DEVICE_CREATE_INFO, LAYER_LINK_INFO);
        let (Some(link), Some(instance)) = (link, Instance::of(physical)) else { return UNKNOWN_HANDLE };
        let layer = *(*link).payload.layer_info;
        (*link).payload.layer_info = layer.next;
        let from_instance = |name| (layer.next_get_instance_proc_addr)(instance.handle, name);
        let Some(create) = load!(from_instance, PFN_vkCreateDevice, "vkCreateDevice") else {
            return UNKNOWN_HANDLE;
        };
        if instance.is_passive {
            let result = create(physical, info, allocator, handle);
            if result == vk::Result::SUCCESS {
                passive::register(*handle, layer.next_get_device_proc_addr);
            }
            return result;
        }
        let Some(adapter) = guard(|| instance.adapter(physical)) else { return UNKNOWN_HANDLE };

        let policy = Policy::choose(ergscope_probe::config().timing, &adapter.properties);
        let mut extended = *info;
        let mut additions = Additions::default();
        additions.remove_offered(&adapter, &mut extended);
        let resets_on_host = additions.host_reset(&adapter, policy.prefers_host(), &mut extended);
        let statistics = ergscope_probe::statistics_on(policy.timing, adapter.properties.vendor_id == INTEL)
            .map(|allowed| allowed.and_then(|()| additions.statistics(&adapter, &mut extended)));
        let captures = additions.executables(&adapter, &mut extended);
        adapter.calibration.into_iter().for_each(|wanted| additions.extension(wanted, &mut extended));
        let watch = crate::crash::HANG_AFTER.map(|_| additions.crash_report(&adapter, &mut extended));
        let snapshots = ergscope_probe::snapshots::budget_bytes()
            .map(|_| Snapshots::new(additions.addresses(&adapter, &mut extended)));
        let result = create(physical, &extended, allocator, handle);
        if result != vk::Result::SUCCESS {
            return result;
        }

        let asked = slice((*info).enabled_extension_names, (*info).enabled_extension_count);
        let enables = |wanted| asked.iter().any(|&name| CStr::from_ptr(name) == wanted);
        let offered = Offered {
            frame_boundary: adapter.offered.frame_boundary && enables(FRAME_BOUNDARY),
            debug_marker: adapter.offered.debug_marker && enables(DEBUG_MARKER),
        };
        if enables(FRAME_BOUNDARY) {
            guard(ergscope_probe::expect_frames);
        }
        // Debug utils is an instance extension, so older loaders find its commands through the instance alone.
        let get = |name| {
            let text = CStr::from_ptr(name).to_string_lossy();
            (layer.next_get_device_proc_addr)(*handle, name)
                .or_else(|| text.contains("DebugUtils").then(|| from_instance(name))?)
                .filter(|_| !adapter.offered.has_command(&text))
        };
        let Some(next) = Next::load(get) else { return UNKNOWN_HANDLE };
        let callback = loader_info!(
            (*info).next,
            LayerDeviceCreateInfo,
            LOADER_DEVICE_CREATE_INFO,
            LOADER_DATA_CALLBACK
        );
        let device = Device {
            id: new_id(),
            handle: *handle,
            store: ergscope_probe::overrides::is_enabled()
                .then(|| crate::steer::store::Store::new(*handle, &next)),
            next,
            get_proc_addr: layer.next_get_device_proc_addr,
            set_loader_data: callback.map(|callback| (*callback).payload.set_device_loader_data),
            policy,
            statistics,
            captures,
            resets_on_host,
            offered,
            objects: Default::default(),
            watch,
            snapshots,
            habit: Default::default(),
            unread_weight: Default::default(),
            reset_pools: Default::default(),
            free_chunks: Default::default(),
            free_kits: Default::default(),
            clock: Mutex::new(GpuClock::new(adapter.properties.limits.timestamp_period)),
            owned: Default::default(),
            alive: RwLock::new(true),
            adapter,
        };
        if let Some(watch) = device.watch.as_ref().filter(|_| device.adapter.has_binding_reports) {
            *watch.listener.lock() =
                crate::crash::bindings::Listener::start(&instance, &device.objects.addresses);
        }
        guard(|| announce(&device));
        device.register();
        result
    }
}

fn announce(device: &Device) {
    let properties = &device.adapter.properties;
    let policy = device.policy;
    let version = properties.api_version;
    let info = DeviceInfo {
        name: properties.device_name.to_string(),
        driver: device.adapter.driver.clone(),
        api: format!(
            "Vulkan {}.{}.{}",
            vk::version_major(version),
            vk::version_minor(version),
            vk::version_patch(version)
        ),
        software: policy.software,
        timing: policy.timing,
    };
    send(Record::Device { id: device.id, info, uuid: device.adapter.uuid });
    if policy.timing == Timing::Erg && policy.defers_draws {
        notice(NoticeKind::UnreliableStamps, "", 1);
    }
    ergscope_probe::flush_at_exit();
}

pub unsafe extern "system" fn destroy_device(handle: vk::Device, allocator: *const vk::AllocationCallbacks) {
    // SAFETY: the device is null or live and idle, and the arguments go on unchanged.
    unsafe {
        let Some(device) = Device::of(handle) else { return };
        guard(|| ergscope_probe::flush(DESTROY_PATIENCE));
        guard(|| {
            device.objects.pools.iter().for_each(|pool| CommandBuffer::forget(pool.buffers.iter().copied()));
            device.retire();
        });
        (device.next.destroy_device)(handle, allocator);
    }
}
