//! The commands that the layer hooks, and how the loader finds them.

use std::ffi::{CStr, c_char};
use std::mem::transmute;

use vulkanalia_sys as vk;

use crate::creation::{Device, Instance};
use crate::{adapter, creation, faults, newer, pipelines, queues, stamps};

/// Checks a hook's signature against the registry's, and erases it for the loader.
macro_rules! erase {
    ($hook:expr, $type:ident) => {
        // SAFETY: the caller casts it back to `$type`, having asked for it by that command's name.
        Some(unsafe { transmute::<vk::$type, unsafe extern "system" fn()>($hook) })
    };
}

/// Erases the type of a hook whose command the bindings lack, so that its signature cannot be checked.
fn erase_unchecked(function: *const ()) -> vk::PFN_vkVoidFunction {
    // SAFETY: `function` is the address of a function, and the caller casts it back to its type.
    unsafe { transmute::<*const (), vk::PFN_vkVoidFunction>(function) }
}

extern "system" fn missing() {
    unreachable!("the program called a command that the driver lacks");
}

macro_rules! commands {
    ($table:ident { $($module:ident::$hook:ident: $type:ident = $($name:literal)|+,)+ }) => {
        /// The driver's commands. One that it lacks aborts, but the loader is never given its hook.
        #[allow(dead_code, reason = "a hook may answer by itself")]
        pub struct $table {
            $(pub $hook: vk::$type,)+
        }

        impl $table {
            pub fn load(get: impl Fn(*const c_char) -> vk::PFN_vkVoidFunction) -> Self {
                Self {$($hook: {
                    let found = None$(.or_else(|| get(concat!($name, "\0").as_ptr().cast())))+;
                    // SAFETY: the registry gives these names this signature, and `missing` never returns.
                    unsafe { transmute::<unsafe extern "system" fn(), vk::$type>(found.unwrap_or(missing)) }
                },)+}
            }

            fn hook(name: &str) -> vk::PFN_vkVoidFunction {
                match name {
                    $($($name)|+ => erase!($module::$hook, $type),)+
                    _ => None,
                }
            }
        }
    };
}

commands!(InstanceCommands {
    creation::destroy_instance: PFN_vkDestroyInstance = "vkDestroyInstance",
    creation::create_device: PFN_vkCreateDevice = "vkCreateDevice",
    faults::create_messenger: PFN_vkCreateDebugUtilsMessengerEXT = "vkCreateDebugUtilsMessengerEXT",
    adapter::extensions: PFN_vkEnumerateDeviceExtensionProperties = "vkEnumerateDeviceExtensionProperties",
    adapter::properties: PFN_vkGetPhysicalDeviceProperties = "vkGetPhysicalDeviceProperties",
    adapter::families: PFN_vkGetPhysicalDeviceQueueFamilyProperties = "vkGetPhysicalDeviceQueueFamilyProperties",
    adapter::families2: PFN_vkGetPhysicalDeviceQueueFamilyProperties2 =
        "vkGetPhysicalDeviceQueueFamilyProperties2" | "vkGetPhysicalDeviceQueueFamilyProperties2KHR",
    adapter::surface_support: PFN_vkGetPhysicalDeviceSurfaceSupportKHR = "vkGetPhysicalDeviceSurfaceSupportKHR",
});

commands!(DeviceCommands {
    creation::destroy_device: PFN_vkDestroyDevice = "vkDestroyDevice",
    faults::draw: PFN_vkCmdDraw = "vkCmdDraw",
    faults::fill: PFN_vkCmdFillBuffer = "vkCmdFillBuffer",
    faults::bind_image: PFN_vkBindImageMemory = "vkBindImageMemory",
    faults::buffer_address: PFN_vkGetBufferDeviceAddress = "vkGetBufferDeviceAddress",
    pipelines::create_pipelines: PFN_vkCreateGraphicsPipelines = "vkCreateGraphicsPipelines",
    pipelines::destroy_pipeline: PFN_vkDestroyPipeline = "vkDestroyPipeline",
    queues::get_queue: PFN_vkGetDeviceQueue = "vkGetDeviceQueue",
    queues::get_queue2: PFN_vkGetDeviceQueue2 = "vkGetDeviceQueue2",
    queues::create_command_pool: PFN_vkCreateCommandPool = "vkCreateCommandPool",
    queues::submit: PFN_vkQueueSubmit = "vkQueueSubmit",
    queues::submit2: PFN_vkQueueSubmit2 = "vkQueueSubmit2KHR" | "vkQueueSubmit2",
    queues::bind_sparse: PFN_vkQueueBindSparse = "vkQueueBindSparse",
    queues::present: PFN_vkQueuePresentKHR = "vkQueuePresentKHR",
    queues::queue_wait_idle: PFN_vkQueueWaitIdle = "vkQueueWaitIdle",
    queues::device_wait_idle: PFN_vkDeviceWaitIdle = "vkDeviceWaitIdle",
    stamps::calibrated: PFN_vkGetCalibratedTimestampsKHR =
        "vkGetCalibratedTimestampsEXT" | "vkGetCalibratedTimestampsKHR",
    stamps::create_query_pool: PFN_vkCreateQueryPool = "vkCreateQueryPool",
    stamps::get_results: PFN_vkGetQueryPoolResults = "vkGetQueryPoolResults",
    stamps::copy_results: PFN_vkCmdCopyQueryPoolResults = "vkCmdCopyQueryPoolResults",
    stamps::begin_command_buffer: PFN_vkBeginCommandBuffer = "vkBeginCommandBuffer",
    stamps::execute_commands: PFN_vkCmdExecuteCommands = "vkCmdExecuteCommands",
    stamps::bind_memory: PFN_vkBindBufferMemory = "vkBindBufferMemory",
    stamps::bind_memory2: PFN_vkBindBufferMemory2 = "vkBindBufferMemory2KHR" | "vkBindBufferMemory2",
    stamps::map_memory: PFN_vkMapMemory = "vkMapMemory",
    stamps::unmap_memory: PFN_vkUnmapMemory = "vkUnmapMemory",
    stamps::free_memory: PFN_vkFreeMemory = "vkFreeMemory",
    faults::wait_for_fences: PFN_vkWaitForFences = "vkWaitForFences",
    stamps::fence_status: PFN_vkGetFenceStatus = "vkGetFenceStatus",
});

/// Names and labels stop here, because the driver would take a pretended queue for an object of its own.
fn device_hook(name: &str) -> vk::PFN_vkVoidFunction {
    extern "system" fn describe<T>(_: vk::Device, _: *const T) -> vk::Result {
        vk::Result::SUCCESS
    }
    extern "system" fn label(_: vk::Queue, _: *const vk::DebugUtilsLabelEXT) {}
    extern "system" fn end_label(_: vk::Queue) {}
    match name {
        "vkGetDeviceProcAddr" => erase!(get_device_proc_addr, PFN_vkGetDeviceProcAddr),
        "vkSetDebugUtilsObjectNameEXT" => erase!(describe, PFN_vkSetDebugUtilsObjectNameEXT),
        "vkSetDebugUtilsObjectTagEXT" => erase!(describe, PFN_vkSetDebugUtilsObjectTagEXT),
        "vkQueueBeginDebugUtilsLabelEXT" => erase!(label, PFN_vkQueueBeginDebugUtilsLabelEXT),
        "vkQueueInsertDebugUtilsLabelEXT" => erase!(label, PFN_vkQueueInsertDebugUtilsLabelEXT),
        "vkQueueEndDebugUtilsLabelEXT" => erase!(end_label, PFN_vkQueueEndDebugUtilsLabelEXT),
        _ => DeviceCommands::hook(name),
    }
}

/// Returns the hook of a command that the driver lacks and the layer pretends.
fn pretended(name: &str) -> vk::PFN_vkVoidFunction {
    match name {
        "vkGetDeviceFaultInfoEXT" => erase!(faults::report, PFN_vkGetDeviceFaultInfoEXT),
        "vkCmdWriteBufferMarkerAMD" => erase!(faults::mark, PFN_vkCmdWriteBufferMarkerAMD),
        "vkCmdDrawIndirect2KHR" => erase_unchecked(newer::draw_indirect2 as *const ()),
        "vkCmdDrawFutureTEST" => erase_unchecked(newer::draw_future as *const ()),
        _ => None,
    }
}

unsafe extern "system" fn get_instance_proc_addr(
    handle: vk::Instance,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    // SAFETY: `name` is a C string.
    match unsafe { CStr::from_ptr(name) }.to_str().ok()? {
        "vkGetInstanceProcAddr" => erase!(get_instance_proc_addr, PFN_vkGetInstanceProcAddr),
        "vkCreateInstance" => erase!(creation::create_instance, PFN_vkCreateInstance),
        "vkCreateDevice" => InstanceCommands::hook("vkCreateDevice"),
        _ if handle == vk::Instance::default() => None,
        text => {
            // SAFETY: the instance is live, and the arguments go on unchanged.
            let next = unsafe { (Instance::of(handle).get_proc_addr)(handle, name) }?;
            InstanceCommands::hook(text).or(device_hook(text)).or(Some(next))
        }
    }
}

unsafe extern "system" fn get_device_proc_addr(
    handle: vk::Device,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    // SAFETY: the device is live, and `name` is a C string.
    unsafe {
        let text = CStr::from_ptr(name).to_str().ok()?;
        let hooked = || {
            (Device::of(handle).get_proc_addr)(handle, name).and_then(|next| device_hook(text).or(Some(next)))
        };
        pretended(text).or_else(hooked)
    }
}

/// # Safety
/// Only the Vulkan loader calls this.
#[unsafe(no_mangle)]
pub unsafe extern "system" fn test_layer_negotiate(
    interface: *mut vk::layer::NegotiateLayerInterface,
) -> vk::Result {
    // SAFETY: the loader passes a valid structure. Its function pointers may be null, so no reference is made.
    unsafe {
        (&raw mut (*interface).loader_layer_interface_version).write(2);
        (&raw mut (*interface).get_instance_proc_addr).write(get_instance_proc_addr);
        (&raw mut (*interface).get_device_proc_addr).write(get_device_proc_addr);
    }
    vk::Result::SUCCESS
}
