//! Joins the layer chain, and keeps the state of each instance and device.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::Arc;

use parking_lot::Mutex;
use vulkanalia_sys::layer::{LayerDeviceCreateInfo, LayerFunction, LayerInstanceCreateInfo};
use vulkanalia_sys::{self as vk, DispatchableHandle, Handle};

use crate::clock::{Clock, now_ns};
use crate::commands::{DeviceCommands, InstanceCommands};
use crate::copies::TimestampCopies;
use crate::queues::Queues;
use crate::settings::SETTINGS;

static INSTANCES: Mutex<BTreeMap<usize, Arc<Instance>>> = Mutex::new(BTreeMap::new());
static DEVICES: Mutex<BTreeMap<usize, Arc<Device>>> = Mutex::new(BTreeMap::new());

pub struct Instance {
    pub get_proc_addr: vk::PFN_vkGetInstanceProcAddr,
    pub next: InstanceCommands,
}

pub struct Device {
    pub get_proc_addr: vk::PFN_vkGetDeviceProcAddr,
    pub next: DeviceCommands,
    pub queues: Queues,
    pub clock: Clock,
    pub copies: Mutex<TimestampCopies>,
}

impl Instance {
    /// # Safety
    /// `handle` is a live instance or physical device.
    pub unsafe fn of(handle: impl DispatchableHandle) -> Arc<Self> {
        // SAFETY: by the contract above.
        Arc::clone(&INSTANCES.lock()[&unsafe { handle.dispatch_key() }])
    }
}

impl Device {
    /// # Safety
    /// `handle` is a live device, queue or command buffer.
    pub unsafe fn of(handle: impl DispatchableHandle) -> Arc<Self> {
        // SAFETY: by the contract above.
        Arc::clone(&DEVICES.lock()[&unsafe { handle.dispatch_key() }])
    }
}

/// Takes this layer's link from a create info's chain, and leaves the next layer's.
macro_rules! take_link {
    ($next:expr, $type:ty, $s_type:ident) => {{
        let mut at: *const c_void = $next;
        while (*at.cast::<vk::BaseInStructure>()).s_type != vk::StructureType::$s_type
            || (*at.cast::<$type>()).function != LayerFunction::LAYER_LINK_INFO
        {
            at = (*at.cast::<vk::BaseInStructure>()).next.cast();
        }
        let link = &raw mut (*at.cast_mut().cast::<$type>()).payload.layer_info;
        link.replace((**link).next)
    }};
}

pub unsafe extern "system" fn create_instance(
    info: *const vk::InstanceCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    handle: *mut vk::Instance,
) -> vk::Result {
    // SAFETY: `info` is valid and holds the loader's link, and the registry gives the command this signature.
    unsafe {
        let link = take_link!((*info).next, LayerInstanceCreateInfo, LOADER_INSTANCE_CREATE_INFO);
        let get_proc_addr = (*link).next_get_instance_proc_addr;
        let create: Option<vk::PFN_vkCreateInstance> =
            std::mem::transmute(get_proc_addr(vk::Instance::null(), c"vkCreateInstance".as_ptr()));
        let result = create.map_or(vk::Result::ERROR_UNKNOWN, |create| create(info, allocator, handle));
        if result == vk::Result::SUCCESS {
            let next = InstanceCommands::load(|name| get_proc_addr(*handle, name));
            INSTANCES.lock().insert((*handle).dispatch_key(), Arc::new(Instance { get_proc_addr, next }));
        }
        result
    }
}

pub unsafe extern "system" fn destroy_instance(
    handle: vk::Instance,
    allocator: *const vk::AllocationCallbacks,
) {
    // SAFETY: the loader passes no null instance on, and the arguments are unchanged.
    unsafe {
        let instance = INSTANCES.lock().remove(&handle.dispatch_key());
        if let Some(instance) = instance {
            (instance.next.destroy_instance)(handle, allocator);
        }
    }
}

pub unsafe extern "system" fn create_device(
    physical: vk::PhysicalDevice,
    info: *const vk::DeviceCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    handle: *mut vk::Device,
) -> vk::Result {
    // SAFETY: `info` is valid and holds the loader's link. Every driver has a queue in family 0.
    unsafe {
        let link = take_link!((*info).next, LayerDeviceCreateInfo, LOADER_DEVICE_CREATE_INFO);
        let get_proc_addr = (*link).next_get_device_proc_addr;
        let only_queue =
            vk::DeviceQueueCreateInfo { queue_count: 1, queue_priorities: &1.0, ..Default::default() };
        let mut info = *info;
        if SETTINGS.queues {
            info.queue_create_info_count = 1;
            info.queue_create_infos = &only_queue;
        }
        if SETTINGS.fault_in.is_some() {
            crate::faults::hide_features(info.next.cast_mut().cast());
        }
        let result = (Instance::of(physical).next.create_device)(physical, &info, allocator, handle);
        if result == vk::Result::SUCCESS {
            let next = DeviceCommands::load(|name| get_proc_addr(*handle, name));
            let queues = Queues::new(*handle, &next);
            let clock = Clock::new(&SETTINGS, now_ns());
            let device = Device { get_proc_addr, next, queues, clock, copies: Mutex::default() };
            DEVICES.lock().insert((*handle).dispatch_key(), Arc::new(device));
        }
        result
    }
}

pub unsafe extern "system" fn destroy_device(handle: vk::Device, allocator: *const vk::AllocationCallbacks) {
    // SAFETY: the loader passes no null device on, and the arguments are unchanged.
    unsafe {
        let device = DEVICES.lock().remove(&handle.dispatch_key());
        if let Some(device) = device {
            (device.next.destroy_device)(handle, allocator);
        }
    }
}
