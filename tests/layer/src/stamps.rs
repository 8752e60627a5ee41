//! Puts every timestamp that reaches the host on the pretended clock.

use std::ffi::c_void;

use vulkanalia_sys::{self as vk, QueryResultFlags as Flags};

use crate::copies::TimestampCopies;
use crate::creation::Device;
use crate::slice;

impl Device {
    /// Moves the stamps that have become readable to the pretended clock. The lock on `copies` keeps another thread that
    /// saw the same fence from reading them too early.
    pub fn convert_stamps(&self, copies: &mut TimestampCopies) {
        for stamp in copies.take_readable().into_iter().map(|address| address as *mut u64) {
            // SAFETY: the memory is mapped, 64-bit results are aligned, and the GPU has finished writing this one.
            unsafe { *stamp = self.clock.ticks(*stamp) };
        }
    }
}

/// Declares hooks that call the driver, and then take note of what happened.
macro_rules! after {
    ($($name:ident($handle:ident: $kind:ty $(, $arg:ident: $type:ty)*) $(-> $out:ty)?
        => |$device:pat_param, $result:pat_param| $note:block)+) => {$(
        pub unsafe extern "system" fn $name($handle: $kind $(, $arg: $type)*) $(-> $out)? {
            // SAFETY: the arguments are valid and go on unchanged, and a note reads only what a call has written.
            unsafe {
                let device = Device::of($handle);
                let result = (device.next.$name)($handle $(, $arg)*);
                let ($device, $result) = (&device, result);
                $note
                result
            }
        }
    )+};
}

after! {
    calibrated(
        handle: vk::Device, count: u32, infos: *const vk::CalibratedTimestampInfoKHR, times: *mut u64,
        deviation: *mut u64
    ) -> vk::Result => |device, result| {
        for (number, info) in slice(infos, count).iter().enumerate() {
            if result == vk::Result::SUCCESS && info.time_domain == vk::TimeDomainKHR::DEVICE {
                *times.add(number) = device.clock.ticks(*times.add(number));
            }
        }
    }
    create_query_pool(
        handle: vk::Device, info: *const vk::QueryPoolCreateInfo, allocator: *const vk::AllocationCallbacks,
        pool: *mut vk::QueryPool
    ) -> vk::Result => |device, result| {
        if result == vk::Result::SUCCESS {
            let pools = &mut device.copies.lock().timestamp_pools;
            if (*info).query_type == vk::QueryType::TIMESTAMP { pools.insert(*pool) } else { pools.remove(&*pool) };
        }
    }
    begin_command_buffer(buffer: vk::CommandBuffer, info: *const vk::CommandBufferBeginInfo) -> vk::Result
    => |device, _| {
        device.copies.lock().recorded.remove(&buffer);
    }
    copy_results(
        buffer: vk::CommandBuffer, pool: vk::QueryPool, first: u32, count: u32, target: vk::Buffer, offset: u64,
        stride: u64, flags: Flags
    ) => |device, _| {
        let mut copies = device.copies.lock();
        if copies.timestamp_pools.contains(&pool) && flags.contains(Flags::_64 | Flags::WAIT)
            && let Some(&(memory, start)) = copies.bound.get(&target)
        {
            let places = (0..u64::from(count)).map(|number| (memory, start + offset + number * stride));
            copies.recorded.entry(buffer).or_default().extend(places);
        }
    }
    bind_memory(handle: vk::Device, buffer: vk::Buffer, memory: vk::DeviceMemory, offset: u64) -> vk::Result
    => |device, _| {
        device.copies.lock().bound.insert(buffer, (memory, offset));
    }
    bind_memory2(handle: vk::Device, count: u32, infos: *const vk::BindBufferMemoryInfo) -> vk::Result
    => |device, _| {
        let bound = slice(infos, count).iter().map(|info| (info.buffer, (info.memory, info.memory_offset)));
        device.copies.lock().bound.extend(bound);
    }
    map_memory(
        handle: vk::Device, memory: vk::DeviceMemory, offset: u64, size: u64, flags: vk::MemoryMapFlags,
        data: *mut *mut c_void
    ) -> vk::Result => |device, result| {
        if result == vk::Result::SUCCESS {
            // Lavapipe's memory is all mapped, whatever range was asked for.
            let mut copies = device.copies.lock();
            copies.mapped.insert(memory, (*data as usize).wrapping_sub(offset as usize));
            device.convert_stamps(&mut copies);
        }
    }
    fence_status(handle: vk::Device, fence: vk::Fence) -> vk::Result => |device, result| {
        if result == vk::Result::SUCCESS {
            let mut copies = device.copies.lock();
            copies.signalled(fence);
            device.convert_stamps(&mut copies);
        }
    }
    wait_for_fences(handle: vk::Device, count: u32, fences: *const vk::Fence, all: vk::Bool32, timeout: u64)
    -> vk::Result => |_, _| {
        for &fence in slice(fences, count) {
            _ = fence_status(handle, fence);
        }
    }
}

pub unsafe extern "system" fn unmap_memory(handle: vk::Device, memory: vk::DeviceMemory) {
    // SAFETY: the arguments are valid, and go on unchanged.
    unsafe {
        let device = Device::of(handle);
        device.copies.lock().mapped.remove(&memory);
        (device.next.unmap_memory)(handle, memory);
    }
}

pub unsafe extern "system" fn free_memory(
    handle: vk::Device,
    memory: vk::DeviceMemory,
    allocator: *const vk::AllocationCallbacks,
) {
    // SAFETY: the arguments are valid, and go on unchanged.
    unsafe {
        let device = Device::of(handle);
        device.copies.lock().free(memory);
        (device.next.free_memory)(handle, memory, allocator);
    }
}

/// Asks for whole stamps and their availability, because a stamp that is not ready must stay as it was.
pub unsafe extern "system" fn get_results(
    handle: vk::Device,
    pool: vk::QueryPool,
    first: u32,
    count: u32,
    size: usize,
    data: *mut c_void,
    stride: u64,
    flags: Flags,
) -> vk::Result {
    // SAFETY: the arguments are valid, so `data` has room for `count` aligned results of the form in `flags`.
    unsafe {
        let device = Device::of(handle);
        let next = device.next.get_results;
        if !device.copies.lock().timestamp_pools.contains(&pool) {
            return next(handle, pool, first, count, size, data, stride, flags);
        }
        let mut pairs = vec![[0u64; 2]; count as usize];
        let full_flags = flags | Flags::_64 | Flags::WITH_AVAILABILITY;
        let pair_bytes = size_of::<[u64; 2]>();
        let result = next(
            handle,
            pool,
            first,
            count,
            pair_bytes * pairs.len(),
            pairs.as_mut_ptr().cast(),
            pair_bytes as u64,
            full_flags,
        );
        for (number, [real_ns, available]) in pairs.into_iter().enumerate() {
            let at = data.byte_add(number * stride as usize);
            let write = |word, value: u64| match flags.contains(Flags::_64) {
                true => at.cast::<u64>().add(word).write(value),
                false => at.cast::<u32>().add(word).write(value as u32),
            };
            if available != 0 {
                write(0, device.clock.ticks(real_ns));
            }
            if flags.contains(Flags::WITH_AVAILABILITY) {
                write(1, available);
            }
        }
        result
    }
}

pub unsafe extern "system" fn execute_commands(
    buffer: vk::CommandBuffer,
    count: u32,
    secondaries: *const vk::CommandBuffer,
) {
    // SAFETY: the arguments are valid, and go on unchanged or cut short.
    unsafe {
        let device = Device::of(buffer);
        let secondaries = crate::faults::secondaries_to_run(buffer, slice(secondaries, count));
        (device.next.execute_commands)(buffer, secondaries.len() as u32, secondaries.as_ptr());
        let recorded = &mut device.copies.lock().recorded;
        let places: Vec<_> =
            secondaries.iter().filter_map(|secondary| recorded.get(secondary)).flatten().copied().collect();
        recorded.entry(buffer).or_default().extend(places);
    }
}
