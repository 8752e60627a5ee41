//! The life of command pools and command buffers.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use ergscope_model::Timing;
use ergscope_probe::{arming, guard};
use vulkanalia_sys::{self as vk, Handle};

use super::macros::{UNKNOWN_HANDLE, command_hooks, destroy_hooks};
use super::passes::{unstamped_reason, views};
use crate::api::ffi::{find, slice};
use crate::state::objects::CommandPool;
use crate::timing::callbacks::CommandBufferStart;
use crate::timing::command_buffer::{CommandBuffer, HookedBuffer, recorded_for_run};
use crate::timing::device::TimedDevice;
use crate::timing::recording::Recording;
use crate::timing::stamps::StampWriter;
use crate::timing::statistics::StatisticsRecorder;
use crate::timing::submit::PROTECTED;
use crate::timing::tracker::{PassState, Tracker};

pub unsafe extern "system" fn create_command_pool(
    handle: vk::Device,
    info: *const vk::CommandPoolCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    pool: *mut vk::CommandPool,
) -> vk::Result {
    // SAFETY: the device is live, the arguments go on unchanged, and on success `pool` is written.
    unsafe {
        let Some(device) = TimedDevice::of(handle) else { return UNKNOWN_HANDLE };
        let result = (device.next.create_command_pool)(handle, info, allocator, pool);
        if result == vk::Result::SUCCESS {
            guard(|| {
                let protected = (*info).flags.contains(vk::CommandPoolCreateFlags::PROTECTED);
                let untimed = device.untimed_family((*info).queue_family_index);
                let untimed = untimed.or(protected.then_some(PROTECTED));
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
        let Some(device) = TimedDevice::of(handle) else { return UNKNOWN_HANDLE };
        let result = (device.next.allocate_command_buffers)(handle, info, buffers);
        if result == vk::Result::SUCCESS {
            guard(|| {
                let Some(mut pool) = device.objects.pools.get_mut(&(*info).command_pool) else { return };
                for &buffer in slice(buffers, (*info).command_buffer_count) {
                    pool.buffers.insert(buffer);
                    let state = CommandBuffer {
                        timed_device: Arc::clone(&device),
                        device: Arc::clone(&device.base),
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
        let Some(device) = TimedDevice::of(handle) else { return };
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
        let Some(hooked) = HookedBuffer::of(handle) else { return UNKNOWN_HANDLE };
        if let Some(buffer) = hooked.buffer {
            guard(|| {
                let last_recording = buffer.recorded.lock().take();
                let ran_once = last_recording.is_some_and(|recorded| !recorded.has_run_again.load(Relaxed));
                if let Some(recording) = hooked.recording() {
                    *recording = Some(start_recording(buffer, handle, &*info, ran_once));
                }
            });
        }
        (hooked.device.next.begin_command_buffer)(handle, info)
    }
}

/// `ran_once` says whether the buffer was recorded before, and that recording ran at most once.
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
    let has_flag = |flag| info.flags.contains(flag);
    // A second run would write its queries again without a reset.
    let may_repeat = match has_flag(vk::CommandBufferUsageFlags::SIMULTANEOUS_USE) {
        true if buffer.secondary => Some("they are in a secondary command buffer for simultaneous use"),
        true if buffer.reads_on_host => {
            Some("they are in a command buffer for simultaneous use on a transfer queue")
        }
        _ => None,
    };

    let continues = buffer.secondary && has_flag(vk::CommandBufferUsageFlags::RENDER_PASS_CONTINUE);
    let views = if continues {
        // SAFETY: a secondary command buffer's begin info has valid inheritance info.
        unsafe { inherited_views(&buffer.timed_device, &*info.inheritance_info) }
    } else {
        1
    };
    let inherited = continues.then(|| PassState {
        unstamped_reason: unstamped_reason(device, Err("it runs secondary command buffers")),
        ..PassState::default()
    });

    // While the probe waits, only a buffer that may still run after the trigger gets stamps.
    let is_reusable = !has_flag(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
    let tracker = if arming::is_armed() || (is_reusable && device.reuse.may_reuse() && !arming::is_stopped())
    {
        Tracker::new(device.policy.timing != Timing::Pass, buffer.untimed.or(may_repeat), inherited)
    } else {
        Tracker::passive(inherited)
    };
    // SAFETY: a secondary command buffer's begin info has valid inheritance info.
    let has_program_query = buffer.secondary
        && unsafe { info.inheritance_info.as_ref() }
            .is_some_and(|inherited| !inherited.pipeline_statistics.is_empty());

    let mut writer = StampWriter {
        device: Arc::clone(device),
        buffer: handle,
        lease: Default::default(),
        inside_pass: inherited.is_some(),
        views,
        split: None,
        ergs: 0,
        observers: Vec::new(),
    };
    let mut features = Vec::new();
    if !tracker.is_passive() {
        let start = CommandBufferStart {
            is_reusable,
            last_recording_ran_once: ran_once,
            continues_pass: continues,
            takes_stamps: tracker.takes_stamps(),
        };
        for feature in buffer.timed_device.features.iter() {
            features.extend(Arc::clone(feature).begin_command_buffer(start, &mut writer));
        }
    }
    Recording {
        tracker,
        writer,
        statistics: StatisticsRecorder { has_program_query, ..StatisticsRecorder::default() },
        programs: Default::default(),
        features,
        suspends: false,
        usage: info.flags,
    }
}

/// Returns how many views the render pass has that a secondary command buffer continues.
///
/// # Safety
/// `info` is valid.
unsafe fn inherited_views(device: &TimedDevice, info: &vk::CommandBufferInheritanceInfo) -> u32 {
    if !info.render_pass.is_null() {
        return device.render_passes.get(&info.render_pass).map_or(u32::BITS, |pass| views(pass.view_mask));
    }
    // SAFETY: by the contract above.
    let rendering: Option<&vk::CommandBufferInheritanceRenderingInfo> =
        unsafe { find(info.next, vk::StructureType::COMMAND_BUFFER_INHERITANCE_RENDERING_INFO) };
    rendering.map_or(1, |rendering| views(rendering.view_mask))
}

pub unsafe extern "system" fn end_command_buffer(handle: vk::CommandBuffer) -> vk::Result {
    // SAFETY: the command buffer is live.
    let Some(hooked) = (unsafe { HookedBuffer::of(handle) }) else { return UNKNOWN_HANDLE };
    guard(|| {
        let buffer = hooked.buffer?;
        // SAFETY: this is the only use of the recording.
        let recorded = unsafe { hooked.recording() }?.take()?.finish();
        buffer.recorded.lock().replace(Arc::new(recorded))
    });
    // SAFETY: the command buffer is recording.
    unsafe { (hooked.device.next.end_command_buffer)(handle) }
}

command_hooks! {
    cmd_execute_commands(count: u32, buffers: *const vk::CommandBuffer) => |recording| {
        let secondaries: Vec<_> = slice(buffers, count).iter().copied().map(recorded_for_run).collect();
        let ergs: u32 = secondaries.iter().map(|secondary| secondary.ergs).sum();
        recording.tracker.execute(&mut recording.writer, secondaries);
        recording.writer.ergs += ergs;
    };
}
