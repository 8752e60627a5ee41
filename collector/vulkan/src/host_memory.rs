//! Buffers that the GPU writes and the layer reads.

use std::ptr::{NonNull, null};

use vulkanalia_sys as vk;

use crate::device::{Device, Owned};
use crate::ffi::check;

/// It is mapped and coherent, and lives as long as its device.
#[derive(Clone, Copy)]
pub struct HostBuffer {
    pub buffer: vk::Buffer,
    pub mapped: NonNull<u8>,
}

// SAFETY: mapped memory may be used from any thread.
unsafe impl Send for HostBuffer {}
// SAFETY: as above.
unsafe impl Sync for HostBuffer {}

impl HostBuffer {
    /// The program is using `device`, so it is live.
    pub fn new(device: &Device, size: u64) -> Result<Self, vk::Result> {
        let (next, handle) = (&device.next, device.handle);
        let info =
            vk::BufferCreateInfo { size, usage: vk::BufferUsageFlags::TRANSFER_DST, ..Default::default() };
        let (mut buffer, mut needs, mut memory) = Default::default();
        let mut mapped = std::ptr::null_mut();
        // SAFETY: the device is live, and the memory type is one that the buffer allows and the host can map.
        unsafe {
            check((next.create_buffer)(handle, &info, null(), &mut buffer))?;
            device.owned.lock().push(Owned::Buffer(buffer));
            (next.get_buffer_memory_requirements)(handle, buffer, &mut needs);
            let memory_type_index = readable_memory(&device.adapter.memory, needs.memory_type_bits)?;
            let info = vk::MemoryAllocateInfo {
                allocation_size: needs.size,
                memory_type_index,
                ..Default::default()
            };
            check((next.allocate_memory)(handle, &info, null(), &mut memory))?;
            device.owned.lock().push(Owned::Memory(memory));
            check((next.bind_buffer_memory)(handle, buffer, memory, 0))?;
            check((next.map_memory)(handle, memory, 0, size, vk::MemoryMapFlags::empty(), &mut mapped))?;
        }
        Ok(Self { buffer, mapped: NonNull::new(mapped.cast()).ok_or(vk::Result::ERROR_MEMORY_MAP_FAILED)? })
    }
}

fn readable_memory(memory: &vk::PhysicalDeviceMemoryProperties, allowed: u32) -> Result<u32, vk::Result> {
    let needed = vk::MemoryPropertyFlags::HOST_VISIBLE | vk::MemoryPropertyFlags::HOST_COHERENT;
    let with = |flags| {
        let fits = |&number: &u32| memory.memory_types[number as usize].property_flags.contains(flags);
        (0..memory.memory_type_count).filter(|number| allowed & (1 << number) != 0).find(fits)
    };
    with(needed | vk::MemoryPropertyFlags::HOST_CACHED)
        .or(with(needed))
        .ok_or(vk::Result::ERROR_OUT_OF_HOST_MEMORY)
}
