//! Pretended queues, which share the driver's only one under a lock.

use std::sync::atomic::AtomicUsize;

use parking_lot::{Mutex, MutexGuard};
use vulkanalia_sys::{self as vk, DispatchableHandle, Handle};

use crate::commands::DeviceCommands;
use crate::creation::Device;
use crate::settings::SETTINGS;
use crate::slice;

pub struct Queues {
    real: Mutex<vk::Queue>,
    /// The queues by family and number. Each is a whole dispatchable object: a pointer to the loader's table, which
    /// the loader writes again whenever the program gets the queue.
    pretended: [[AtomicUsize; 2]; 3],
}

impl Queues {
    /// # Safety
    /// `device` was just created, with the commands `next`.
    pub unsafe fn new(device: vk::Device, next: &DeviceCommands) -> Self {
        let mut real = vk::Queue::null();
        // SAFETY: the queue exists, and begins with the loader's word, which the loader may never get to set.
        unsafe {
            let table = device.dispatch_key();
            (next.get_queue)(device, 0, 0, &mut real);
            (real.as_raw() as *mut usize).write(table);
            Self {
                real: Mutex::new(real),
                pretended: [[table; 2]; 3].map(|family| family.map(AtomicUsize::new)),
            }
        }
    }

    fn lock_real(&self) -> MutexGuard<'_, vk::Queue> {
        self.real.lock()
    }

    fn handle(&self, family: u32, number: u32) -> vk::Queue {
        let pretended = &self.pretended[family as usize][number as usize];
        if SETTINGS.queues { vk::Queue::from_raw(pretended.as_ptr() as usize) } else { *self.lock_real() }
    }
}

pub unsafe extern "system" fn get_queue(handle: vk::Device, family: u32, number: u32, queue: *mut vk::Queue) {
    // SAFETY: the device is live, and `queue` is writable.
    unsafe { *queue = Device::of(handle).queues.handle(family, number) }
}

pub unsafe extern "system" fn get_queue2(
    handle: vk::Device,
    info: *const vk::DeviceQueueInfo2,
    queue: *mut vk::Queue,
) {
    // SAFETY: the arguments are valid.
    unsafe { get_queue(handle, (*info).queue_family_index, (*info).queue_index, queue) }
}

/// Lavapipe ignores the families in barriers and in shared resources, so only pools need theirs changed.
pub unsafe extern "system" fn create_command_pool(
    handle: vk::Device,
    info: *const vk::CommandPoolCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    pool: *mut vk::CommandPool,
) -> vk::Result {
    // SAFETY: the arguments are valid, and family 0 exists.
    unsafe {
        let info = vk::CommandPoolCreateInfo { queue_family_index: 0, ..*info };
        (Device::of(handle).next.create_command_pool)(handle, &info, allocator, pool)
    }
}

pub unsafe extern "system" fn submit(
    queue: vk::Queue,
    count: u32,
    infos: *const vk::SubmitInfo,
    fence: vk::Fence,
) -> vk::Result {
    // SAFETY: the arguments are valid, and this thread holds the lock on the driver's queue.
    unsafe {
        let device = Device::of(queue);
        let buffers = slice(infos, count)
            .iter()
            .flat_map(|info| slice(info.command_buffers, info.command_buffer_count));
        let real = device.queues.lock_real();
        if let Some(result) =
            crate::faults::submit_or_fail(&device, *real, &Vec::from_iter(buffers.clone().copied()))
        {
            return result;
        }
        device.copies.lock().submit(buffers.copied(), fence);
        (device.next.submit)(*real, count, infos, fence)
    }
}

pub unsafe extern "system" fn submit2(
    queue: vk::Queue,
    count: u32,
    infos: *const vk::SubmitInfo2,
    fence: vk::Fence,
) -> vk::Result {
    // SAFETY: the arguments are valid, and this thread holds the lock on the driver's queue.
    unsafe {
        let device = Device::of(queue);
        let entries = slice(infos, count)
            .iter()
            .flat_map(|info| slice(info.command_buffer_infos, info.command_buffer_info_count));
        let real = device.queues.lock_real();
        device.copies.lock().submit(entries.map(|entry| entry.command_buffer), fence);
        (device.next.submit2)(*real, count, infos, fence)
    }
}

pub unsafe extern "system" fn bind_sparse(
    queue: vk::Queue,
    count: u32,
    infos: *const vk::BindSparseInfo,
    fence: vk::Fence,
) -> vk::Result {
    // SAFETY: the arguments are valid, and this thread holds the lock on the driver's queue.
    unsafe {
        let device = Device::of(queue);
        (device.next.bind_sparse)(*device.queues.lock_real(), count, infos, fence)
    }
}

pub unsafe extern "system" fn present(queue: vk::Queue, info: *const vk::PresentInfoKHR) -> vk::Result {
    // SAFETY: the arguments are valid, and this thread holds the lock on the driver's queue.
    unsafe {
        let device = Device::of(queue);
        let lost = crate::faults::failed_wait(u64::MAX);
        // A lost device signals no semaphores, but must still give its images back.
        let wait_semaphore_count = if lost.is_some() { 0 } else { (*info).wait_semaphore_count };
        let result = (device.next.present)(
            *device.queues.lock_real(),
            &vk::PresentInfoKHR { wait_semaphore_count, ..*info },
        );
        lost.unwrap_or(result)
    }
}

fn wait_idle(device: &Device, wait: impl FnOnce(vk::Queue) -> vk::Result) -> vk::Result {
    if let Some(result) = crate::faults::failed_wait(u64::MAX) {
        return result;
    }
    let real = device.queues.lock_real();
    let result = wait(*real);
    let mut copies = device.copies.lock();
    copies.idle();
    device.convert_stamps(&mut copies);
    result
}

pub unsafe extern "system" fn queue_wait_idle(queue: vk::Queue) -> vk::Result {
    // SAFETY: the queue is live, and this thread holds the lock on the driver's queue.
    unsafe {
        let device = Device::of(queue);
        wait_idle(&device, |real| (device.next.queue_wait_idle)(real))
    }
}

pub unsafe extern "system" fn device_wait_idle(handle: vk::Device) -> vk::Result {
    // SAFETY: the device is live, and this thread holds the lock on the driver's queue.
    unsafe {
        let device = Device::of(handle);
        wait_idle(&device, |_| (device.next.device_wait_idle)(handle))
    }
}
