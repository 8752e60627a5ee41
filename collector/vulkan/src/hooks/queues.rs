//! Queues: submits, which get the layer's own command buffers, and presents, which end frames.

use std::sync::Arc;

use ergscope_model::SpanKind;
use ergscope_probe::{end_frame, guard, new_id, send, span};
use ergscope_protocol::record::Record;
use vulkanalia_sys as vk;

use super::macros::{UNKNOWN_HANDLE, destroy_hooks};
use crate::api::chain::InfoCopies;
use crate::api::ffi::slice;
use crate::state::device::Device;
use crate::state::events::{CreateInfo, ObjectEvent};
use crate::state::objects::Queue;
use crate::timing::device::TimedDevice;
use crate::timing::submit::submit;
use crate::timing::submit_info::Chained;

fn register(device: &Device, queue: vk::Queue, family: u32, number: u32) {
    device.objects.queues.entry(queue).or_insert_with(|| {
        let flags =
            device.adapter.families.get(family as usize).map(|family| family.queue_flags).unwrap_or_default();
        let roles = [
            (vk::QueueFlags::GRAPHICS, "Graphics"),
            (vk::QueueFlags::COMPUTE, "Compute"),
            (vk::QueueFlags::TRANSFER, "Transfer"),
        ];
        let role =
            roles.into_iter().find(|(flag, _)| flags.contains(*flag)).map_or("Other", |(_, role)| role);
        let id = new_id();
        send(Record::Queue { id, device: device.id, name: format!("{role} queue {number}") });
        Arc::new(Queue { id, family, last_end_ns: Default::default() })
    });
}

pub unsafe extern "system" fn get_device_queue(
    handle: vk::Device,
    family: u32,
    number: u32,
    queue: *mut vk::Queue,
) {
    // SAFETY: the device is live, the arguments go on unchanged, and `queue` is written.
    unsafe {
        let Some(device) = TimedDevice::of(handle) else { return };
        (device.next.get_device_queue)(handle, family, number, queue);
        guard(|| register(&device, *queue, family, number));
    }
}

pub unsafe extern "system" fn get_device_queue2(
    handle: vk::Device,
    info: *const vk::DeviceQueueInfo2,
    queue: *mut vk::Queue,
) {
    // SAFETY: the device is live, the arguments go on unchanged, and `queue` is written.
    unsafe {
        let Some(device) = TimedDevice::of(handle) else { return };
        let Some(next) = device.next.get_device_queue2 else { return };
        next(handle, info, queue);
        guard(|| register(&device, *queue, (*info).queue_family_index, (*info).queue_index));
    }
}

pub unsafe extern "system" fn queue_submit(
    queue: vk::Queue,
    count: u32,
    infos: *const vk::SubmitInfo,
    fence: vk::Fence,
) -> vk::Result {
    // SAFETY: the queue is live, and `infos` holds `count` valid batches.
    unsafe {
        let Some(device) = TimedDevice::of(queue) else { return UNKNOWN_HANDLE };
        let next = device.next.queue_submit;
        submit("vkQueueSubmit", device, queue, slice(infos, count), fence, next)
    }
}

pub unsafe extern "system" fn queue_submit2(
    queue: vk::Queue,
    count: u32,
    infos: *const vk::SubmitInfo2,
    fence: vk::Fence,
) -> vk::Result {
    // SAFETY: the queue is live, and `infos` holds `count` valid batches.
    unsafe {
        let Some(device) = TimedDevice::of(queue) else { return UNKNOWN_HANDLE };
        let Some(next) = device.next.queue_submit2 else { return UNKNOWN_HANDLE };
        submit("vkQueueSubmit2", device, queue, slice(infos, count), fence, next)
    }
}

pub unsafe extern "system" fn queue_bind_sparse(
    queue: vk::Queue,
    count: u32,
    infos: *const vk::BindSparseInfo,
    fence: vk::Fence,
) -> vk::Result {
    // SAFETY: the queue is live, `infos` holds `count` valid batches, and they go on less a frame boundary.
    unsafe {
        let Some(device) = TimedDevice::of(queue) else { return UNKNOWN_HANDLE };
        let mut infos = slice(infos, count).to_vec();
        let mut copies = InfoCopies::default();
        for info in &mut infos {
            guard(|| {
                if info.take_boundary(&device, &mut copies) {
                    end_frame(None);
                }
            });
        }
        span("vkQueueBindSparse", SpanKind::Call, || {
            (device.next.queue_bind_sparse)(queue, count, infos.as_ptr(), fence)
        })
    }
}

pub unsafe extern "system" fn queue_present(queue: vk::Queue, info: *const vk::PresentInfoKHR) -> vk::Result {
    // SAFETY: the queue is live, and `info` is valid and goes on less a frame boundary.
    unsafe {
        let Some(device) = TimedDevice::of(queue) else { return UNKNOWN_HANDLE };
        let Some(next) = device.next.queue_present else { return UNKNOWN_HANDLE };
        let mut info = *info;
        let mut copies = InfoCopies::default();
        guard(|| {
            info.take_boundary(&device, &mut copies);
            let first = slice(info.swapchains, info.swapchain_count).first().copied().unwrap_or_default();
            let swapchain = *device.objects.swapchains.entry(first).or_insert_with(new_id);
            end_frame(Some(swapchain));
        });
        let result = span("vkQueuePresentKHR", SpanKind::Call, || next(queue, &info));
        device.features.note_result(result);
        result
    }
}

pub unsafe extern "system" fn create_swapchain(
    handle: vk::Device,
    info: *const vk::SwapchainCreateInfoKHR,
    allocator: *const vk::AllocationCallbacks,
    swapchain: *mut vk::SwapchainKHR,
) -> vk::Result {
    // SAFETY: the device is live, only the usage may grow, and on success `swapchain` is written.
    unsafe {
        let Some(device) = TimedDevice::of(handle) else { return UNKNOWN_HANDLE };
        guard(ergscope_probe::expect_frames);
        let mut info = *info;
        let mut copies = InfoCopies::default();
        device.features.before_create(CreateInfo::Swapchain(&mut info), &mut copies);
        let result = device
            .next
            .create_swapchain
            .map_or(UNKNOWN_HANDLE, |next| next(handle, &info, allocator, swapchain));
        if result == vk::Result::SUCCESS {
            device.features.notify(ObjectEvent::SwapchainCreated(*swapchain, &info));
        }
        result
    }
}

destroy_hooks! {
    destroy_swapchain(swapchain: vk::SwapchainKHR) => |device| device.objects.swapchains.remove(&swapchain);
}
