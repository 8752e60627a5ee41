//! The calls by which a program may learn that its device is lost, apart from submits and presents.

use std::ffi::c_void;

use vulkanalia_sys as vk;

use super::macros::UNKNOWN_HANDLE;
use crate::timing::device::TimedDevice;

macro_rules! waits {
    ($($hook:ident($handle:ident: $kind:ty $(, $param:ident: $type:ty)*);)+) => {$(
        pub unsafe extern "system" fn $hook($handle: $kind $(, $param: $type)*) -> vk::Result {
            // SAFETY: the handle is live, and the arguments go on unchanged.
            unsafe {
                let Some(device) = TimedDevice::of($handle) else { return UNKNOWN_HANDLE };
                let next: Option<unsafe extern "system" fn($kind $(, $type)*) -> vk::Result> =
                    crate::api::commands::CommandPointer::get(&device.next.$hook);
                let result = next.map_or(UNKNOWN_HANDLE, |next| next($handle $(, $param)*));
                device.features.note_result(result);
                result
            }
        }
    )+};
}

waits! {
    wait_for_fences(handle: vk::Device, count: u32, fences: *const vk::Fence, all: vk::Bool32, timeout_ns: u64);
    get_fence_status(handle: vk::Device, fence: vk::Fence);
    queue_wait_idle(queue: vk::Queue);
    device_wait_idle(handle: vk::Device);
    wait_semaphores(handle: vk::Device, info: *const vk::SemaphoreWaitInfo, timeout_ns: u64);
    get_query_pool_results(
        handle: vk::Device, pool: vk::QueryPool, first: u32, count: u32, size: usize, data: *mut c_void, stride: u64,
        flags: vk::QueryResultFlags
    );
    acquire_next_image(
        handle: vk::Device, swapchain: vk::SwapchainKHR, timeout_ns: u64, semaphore: vk::Semaphore, fence: vk::Fence,
        index: *mut u32
    );
}
