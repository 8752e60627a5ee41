//! Queues: submits, which get the layer's own command buffers, and presents, which end frames.

use std::sync::Arc;

use ergscope_probe::record::Record;
use ergscope_probe::{defer, guard, new_id, now_ns, send, span};
use vulkanalia_sys::{self as vk, Handle};

use super::{UNKNOWN_HANDLE, destroy_hooks};
use crate::command_buffer::recorded;
use crate::device::{Device, Queue};
use crate::ffi::{find, slice};
use crate::plan::{self, Run};
use crate::readback::{Around, Kit, Pending};

pub(super) const PROTECTED: &str = "they are protected";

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
        let Some(device) = Device::of(handle) else { return };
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
        let Some(device) = Device::of(handle) else { return };
        let Some(next) = device.next.get_device_queue2 else { return };
        next(handle, info, queue);
        guard(|| register(&device, *queue, (*info).queue_family_index, (*info).queue_index));
    }
}

/// `VkSubmitInfo` or `VkSubmitInfo2`. The methods that read its pointers require it to be valid.
trait SubmitInfo: Copy + Default {
    type Entry: Copy;

    fn entry(buffer: vk::CommandBuffer) -> Self::Entry;
    fn buffer(entry: &Self::Entry) -> vk::CommandBuffer;
    fn with_entries(self, entries: &[Self::Entry]) -> Self;
    unsafe fn entries(&self) -> &[Self::Entry];
    unsafe fn is_protected(&self) -> bool;
    /// Whether a chained structure counts the command buffers, so that none can be added.
    unsafe fn is_fixed(&self) -> bool;
}

impl SubmitInfo for vk::SubmitInfo {
    type Entry = vk::CommandBuffer;

    fn entry(buffer: vk::CommandBuffer) -> Self::Entry {
        buffer
    }

    fn buffer(entry: &Self::Entry) -> vk::CommandBuffer {
        *entry
    }

    fn with_entries(self, entries: &[Self::Entry]) -> Self {
        Self { command_buffer_count: entries.len() as u32, command_buffers: entries.as_ptr(), ..self }
    }

    unsafe fn entries(&self) -> &[Self::Entry] {
        // SAFETY: the info is valid.
        unsafe { slice(self.command_buffers, self.command_buffer_count) }
    }

    unsafe fn is_protected(&self) -> bool {
        // SAFETY: the info is valid.
        let info: Option<&vk::ProtectedSubmitInfo> =
            unsafe { find(self.next, vk::StructureType::PROTECTED_SUBMIT_INFO) };
        info.is_some_and(|info| info.protected_submit != vk::FALSE)
    }

    unsafe fn is_fixed(&self) -> bool {
        // SAFETY: the info is valid.
        unsafe { find::<vk::DeviceGroupSubmitInfo>(self.next, vk::StructureType::DEVICE_GROUP_SUBMIT_INFO) }
            .is_some()
    }
}

impl SubmitInfo for vk::SubmitInfo2 {
    type Entry = vk::CommandBufferSubmitInfo;

    fn entry(command_buffer: vk::CommandBuffer) -> Self::Entry {
        vk::CommandBufferSubmitInfo { command_buffer, ..Default::default() }
    }

    fn buffer(entry: &Self::Entry) -> vk::CommandBuffer {
        entry.command_buffer
    }

    fn with_entries(self, entries: &[Self::Entry]) -> Self {
        Self {
            command_buffer_info_count: entries.len() as u32,
            command_buffer_infos: entries.as_ptr(),
            ..self
        }
    }

    unsafe fn entries(&self) -> &[Self::Entry] {
        // SAFETY: the info is valid.
        unsafe { slice(self.command_buffer_infos, self.command_buffer_info_count) }
    }

    unsafe fn is_protected(&self) -> bool {
        self.flags.contains(vk::SubmitFlags::PROTECTED)
    }

    unsafe fn is_fixed(&self) -> bool {
        false
    }
}

/// A submit with the layer's command buffers in it.
struct Instrumented<I: SubmitInfo> {
    /// Each batch, with the list of command buffers that it is to point to.
    batches: Vec<(I, Vec<I::Entry>)>,
    pending: Pending,
}

/// # Safety
/// `infos` are valid for `queue`.
unsafe fn instrument<I: SubmitInfo>(device: &Device, queue: &Queue, infos: &[I]) -> Option<Instrumented<I>> {
    // SAFETY: by the contract above. A kit is prepared only for a family that takes timestamps.
    unsafe {
        let plan = |info: &I| {
            plan::runs(info.entries().iter().map(I::buffer).map(recorded).collect(), !info.is_fixed())
        };
        let planned: Vec<Vec<Run>> = infos.iter().map(plan).collect();
        let all: Vec<&Run> = planned.iter().flatten().collect();
        if all.is_empty() {
            return None;
        }
        let protected = infos.iter().any(|info| info.is_protected()).then_some(PROTECTED);
        let (kit, arounds) = match device.untimed_family(queue.family).or(protected) {
            Some(reason) => (Err(reason), Vec::new()),
            None => match Kit::prepare(device, queue.family, &all) {
                Ok((kit, arounds)) => (Ok(kit), arounds),
                Err(_) => (Err("the device had no memory left for timestamps"), Vec::new()),
            },
        };
        let mut arounds = arounds.into_iter();
        let (mut batches, mut runs) = (Vec::new(), Vec::new());
        for (info, planned) in infos.iter().zip(planned) {
            let (mut entries, mut own_batch) = (Vec::new(), None);
            for run in planned {
                let theirs = &info.entries()[run.buffers.clone()];
                match arounds.next() {
                    Some(Around { before, after }) if info.is_fixed() => {
                        batches.push((I::default(), vec![I::entry(before)]));
                        entries.extend_from_slice(theirs);
                        own_batch = Some((I::default(), vec![I::entry(after)]));
                    }
                    Some(Around { before, after }) => {
                        entries.extend([&[I::entry(before)], theirs, &[I::entry(after)]].concat())
                    }
                    None => entries.extend_from_slice(theirs),
                }
                runs.push((run, !info.is_fixed()));
            }
            batches.push((*info, entries));
            batches.extend(own_batch);
        }
        Some(Instrumented { batches, pending: Pending { at_ns: now_ns(), runs, kit } })
    }
}

/// # Safety
/// `next` is the queue's submit command, and the other arguments are valid for it.
unsafe fn submit<I: SubmitInfo>(
    name: &'static str,
    device: Arc<Device>,
    handle: vk::Queue,
    infos: &[I],
    fence: vk::Fence,
    next: unsafe extern "system" fn(vk::Queue, u32, *const I, vk::Fence) -> vk::Result,
) -> vk::Result {
    // SAFETY: the program's batches go on with nothing but command buffers added, and it holds the queue.
    let call = |infos: &[I], fence| unsafe { next(handle, infos.len() as u32, infos.as_ptr(), fence) };
    let queue = device.objects.queues.get(&handle).map(|queue| Arc::clone(&queue));
    // SAFETY: by the contract above.
    let instrumented = guard(|| unsafe { instrument(&device, queue.as_ref()?, infos) }).flatten();
    let (Some(queue), Some(Instrumented { batches, mut pending })) = (queue, instrumented) else {
        return span(name, || call(infos, fence));
    };
    let infos: Vec<I> = batches.iter().map(|(info, entries)| info.with_entries(entries)).collect();
    let own_fence = pending.kit.as_ref().map_or(vk::Fence::null(), |kit| kit.fence);
    pending.runs.iter().for_each(|(run, _)| run.depart(queue.id));
    let result = span(name, || call(&infos, if fence.is_null() { own_fence } else { fence }));
    if result != vk::Result::SUCCESS {
        pending.runs.iter().for_each(|(run, _)| run.arrive());
        return result;
    }
    // The program may reset its fence at any time, so the layer needs one of its own.
    if !fence.is_null() && !own_fence.is_null() && call(&[], own_fence) != vk::Result::SUCCESS {
        pending.kit = Err("the device was lost");
    }
    guard(|| defer(move || pending.read(&device, &queue)));
    result
}

pub unsafe extern "system" fn queue_submit(
    queue: vk::Queue,
    count: u32,
    infos: *const vk::SubmitInfo,
    fence: vk::Fence,
) -> vk::Result {
    // SAFETY: the queue is live, and `infos` holds `count` valid batches.
    unsafe {
        let Some(device) = Device::of(queue) else { return UNKNOWN_HANDLE };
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
        let Some(device) = Device::of(queue) else { return UNKNOWN_HANDLE };
        let Some(next) = device.next.queue_submit2 else { return UNKNOWN_HANDLE };
        submit("vkQueueSubmit2", device, queue, slice(infos, count), fence, next)
    }
}

pub unsafe extern "system" fn queue_present(queue: vk::Queue, info: *const vk::PresentInfoKHR) -> vk::Result {
    // SAFETY: the queue is live, `info` is valid, and the arguments go on unchanged.
    unsafe {
        let Some(device) = Device::of(queue) else { return UNKNOWN_HANDLE };
        let Some(next) = device.next.queue_present else { return UNKNOWN_HANDLE };
        guard(|| {
            let first =
                slice((*info).swapchains, (*info).swapchain_count).first().copied().unwrap_or_default();
            let swapchain = *device.objects.swapchains.entry(first).or_insert_with(new_id);
            send(Record::Present { swapchain, at_ns: now_ns() });
        });
        span("vkQueuePresentKHR", || next(queue, info))
    }
}

destroy_hooks! {
    destroy_swapchain(swapchain: vk::SwapchainKHR) => |device| device.objects.swapchains.remove(&swapchain);
}
