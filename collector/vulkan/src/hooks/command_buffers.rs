//! The life of command pools and command buffers.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use ergscope_model::Timing;
use ergscope_probe::{arming, guard};
use vulkanalia_sys::{self as vk, Handle};

use super::passes::{views, whole_reason};
use super::{UNKNOWN_HANDLE, command_hooks, destroy_hooks};
use crate::command_buffer::{CommandBuffer, Hooked, to_run};
use crate::crash::crumbs::{Cell, Trail};
use crate::device::{CommandPool, Device};
use crate::ffi::{find, slice};
use crate::recording::{Recording, StampWriter};
use crate::statistics::Counter;
use crate::steer::Steer;
use crate::tracker::{Inside, Tracker};

pub unsafe extern "system" fn create_command_pool(
    handle: vk::Device,
    info: *const vk::CommandPoolCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    pool: *mut vk::CommandPool,
) -> vk::Result {
    // SAFETY: the device is live, the arguments go on unchanged, and on success `pool` is written.
    unsafe {
        let Some(device) = Device::of(handle) else { return UNKNOWN_HANDLE };
        let result = (device.next.create_command_pool)(handle, info, allocator, pool);
        if result == vk::Result::SUCCESS {
            guard(|| {
                let protected = (*info).flags.contains(vk::CommandPoolCreateFlags::PROTECTED);
                let untimed = device.untimed_family((*info).queue_family_index);
                let untimed = untimed.or(protected.then_some(crate::submit::PROTECTED));
                let reads_on_host = device.reads_on_host((*info).queue_family_index);
                device
                    .objects
                    .pools
                    .insert(*pool, CommandPool { untimed, reads_on_host, buffers: Default::default() });
            });
        }
        result
    }
}

destroy_hooks! {
    destroy_command_pool(pool: vk::CommandPool) => |device| {
        CommandBuffer::forget(device.objects.pools.remove(&pool).into_iter().flat_map(|(_, pool)| pool.buffers))
    };
}

pub unsafe extern "system" fn allocate_command_buffers(
    handle: vk::Device,
    info: *const vk::CommandBufferAllocateInfo,
    buffers: *mut vk::CommandBuffer,
) -> vk::Result {
    // SAFETY: the device is live, the arguments go on unchanged, and on success `buffers` is written.
    unsafe {
        let Some(device) = Device::of(handle) else { return UNKNOWN_HANDLE };
        let result = (device.next.allocate_command_buffers)(handle, info, buffers);
        if result == vk::Result::SUCCESS {
            guard(|| {
                let Some(mut pool) = device.objects.pools.get_mut(&(*info).command_pool) else { return };
                for &buffer in slice(buffers, (*info).command_buffer_count) {
                    pool.buffers.insert(buffer);
                    let state = CommandBuffer {
                        device: Arc::clone(&device),
                        secondary: (*info).level == vk::CommandBufferLevel::SECONDARY,
                        untimed: pool.untimed,
                        reads_on_host: pool.reads_on_host,
                        recording: Default::default(),
                        recorded: Default::default(),
                    };
                    state.register(buffer);
                }
            });
        }
        result
    }
}

pub unsafe extern "system" fn free_command_buffers(
    handle: vk::Device,
    pool: vk::CommandPool,
    count: u32,
    buffers: *const vk::CommandBuffer,
) {
    // SAFETY: the device is live, `buffers` holds `count` handles, and the arguments go on unchanged.
    unsafe {
        let Some(device) = Device::of(handle) else { return };
        guard(|| {
            let Some(mut pool) = device.objects.pools.get_mut(&pool) else { return };
            CommandBuffer::forget(
                slice(buffers, count).iter().filter_map(|buffer| pool.buffers.take(buffer)),
            );
        });
        (device.next.free_command_buffers)(handle, pool, count, buffers);
    }
}

pub unsafe extern "system" fn begin_command_buffer(
    handle: vk::CommandBuffer,
    info: *const vk::CommandBufferBeginInfo,
) -> vk::Result {
    // SAFETY: the command buffer is live, `info` is valid, and the arguments go on unchanged.
    unsafe {
        let Some(hooked) = Hooked::of(handle) else { return UNKNOWN_HANDLE };
        if let Some(buffer) = hooked.buffer {
            guard(|| {
                let ran_once =
                    buffer.recorded.lock().take().is_some_and(|it| !it.has_run_again.load(Relaxed));
                hooked.recording().map(|it| it.replace(start_recording(buffer, handle, &*info, ran_once)))
            });
        }
        (hooked.device.next.begin_command_buffer)(handle, info)
    }
}

/// `ran_once` is whether what the buffer held before was not reused.
///
/// # Safety
/// `info` is valid for `buffer`.
unsafe fn start_recording(
    buffer: &CommandBuffer,
    handle: vk::CommandBuffer,
    info: &vk::CommandBufferBeginInfo,
    ran_once: bool,
) -> Recording {
    let device = &buffer.device;
    let is = |flag| info.flags.contains(flag);
    // A second run would write its queries again without a reset.
    let may_repeat = match is(vk::CommandBufferUsageFlags::SIMULTANEOUS_USE) {
        true if buffer.secondary => Some("they are in a secondary command buffer for simultaneous use"),
        true if buffer.reads_on_host => {
            Some("they are in a command buffer for simultaneous use on a transfer queue")
        }
        _ => None,
    };
    let continues = buffer.secondary && is(vk::CommandBufferUsageFlags::RENDER_PASS_CONTINUE);
    // SAFETY: a secondary command buffer's begin info has valid inheritance info.
    let views = if continues { unsafe { inherited_views(device, &*info.inheritance_info) } } else { 1 };
    let inherited = continues.then(|| Inside {
        whole: whole_reason(device, Err("it runs secondary command buffers")),
        ..Inside::default()
    });
    // While the probe waits, only a buffer that may still run after the trigger gets stamps.
    let is_reusable = !is(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
    let tracker = if arming::is_armed() || (is_reusable && device.habit.may_reuse() && !arming::is_stopped())
    {
        Tracker::new(device.policy.timing != Timing::Pass, buffer.untimed.or(may_repeat), inherited)
    } else {
        Tracker::passive(inherited)
    };
    // SAFETY: a secondary command buffer's begin info has valid inheritance info.
    let yields = buffer.secondary
        && unsafe { info.inheritance_info.as_ref() }.is_some_and(|it| !it.pipeline_statistics.is_empty());
    Recording {
        counter: Counter { yields, ..Counter::default() },
        steer: Steer::new(is_reusable && device.habit.has_reused()).filter(|_| !tracker.is_passive()),
        builds: None,
        taker: device.snapshots.as_ref().filter(|_| !tracker.is_passive()).and_then(|snapshots| {
            snapshots.taker(is_reusable && !ran_once && device.habit.seems_to_reuse(), continues)
        }),
        usage: info.flags,
        writer: StampWriter {
            ergs: 0,
            trail: tracker
                .takes_stamps()
                .then(|| Cell::take(device))
                .flatten()
                .map(|cell| Trail { cell, ergs_before: Vec::new() }),
            device: Arc::clone(device),
            buffer: handle,
            lease: Default::default(),
            inside_pass: inherited.is_some(),
            views,
            split: None,
        },
        tracker,
        programs: Default::default(),
        suspends: false,
    }
}

/// # Safety
/// `info` is valid.
unsafe fn inherited_views(device: &Device, info: &vk::CommandBufferInheritanceInfo) -> u32 {
    if !info.render_pass.is_null() {
        return device
            .objects
            .render_passes
            .get(&info.render_pass)
            .map_or(u32::BITS, |pass| views(pass.view_mask));
    }
    // SAFETY: by the contract above.
    let rendering: Option<&vk::CommandBufferInheritanceRenderingInfo> =
        unsafe { find(info.next, vk::StructureType::COMMAND_BUFFER_INHERITANCE_RENDERING_INFO) };
    rendering.map_or(1, |rendering| views(rendering.view_mask))
}

pub unsafe extern "system" fn end_command_buffer(handle: vk::CommandBuffer) -> vk::Result {
    // SAFETY: the command buffer is live.
    let Some(hooked) = (unsafe { Hooked::of(handle) }) else { return UNKNOWN_HANDLE };
    guard(|| {
        let buffer = hooked.buffer?;
        // SAFETY: this is the only use.
        let Recording { tracker, mut writer, counter, usage, steer, builds, taker, .. } =
            unsafe { hooked.recording() }?.take()?;
        let mut recorded = tracker.finish(&mut writer);
        recorded.lease = writer.lease;
        recorded.counts = counter.counts;
        recorded.ergs = writer.ergs;
        recorded.trail = writer.trail;
        recorded.builds = builds;
        recorded.taken = taker.map(|it| Box::new(it.taken));
        recorded.variants = steer.map(|it| it.used).unwrap_or_default();
        recorded.is_reusable = !usage.contains(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
        recorded.is_simultaneous = usage.contains(vk::CommandBufferUsageFlags::SIMULTANEOUS_USE);
        buffer.recorded.lock().replace(Arc::new(recorded))
    });
    // SAFETY: the command buffer is recording.
    unsafe { (hooked.device.next.end_command_buffer)(handle) }
}

command_hooks! {
    cmd_execute_commands(count: u32, buffers: *const vk::CommandBuffer) => |recording| {
        let secondaries: Vec<_> = slice(buffers, count).iter().copied().map(to_run).collect();
        let ergs: u32 = secondaries.iter().map(|it| it.ergs).sum();
        recording.tracker.execute(&mut recording.writer, secondaries);
        recording.writer.ergs += ergs;
    };
}
