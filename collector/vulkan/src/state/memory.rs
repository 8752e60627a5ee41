//! Allocates the layer's own buffers, which live as long as their device.
//!
//! These functions run within a call that the program makes on the device, so the device is live.

use std::ptr::{NonNull, null};

use vulkanalia_sys::{self as vk, BufferUsageFlags as Usage, MemoryPropertyFlags as Kind};

use super::device::{Device, OwnedObject};
use crate::api::ffi::check;

const MAPPED: Kind = Kind::HOST_VISIBLE.union(Kind::HOST_COHERENT);
/// The kinds of memory for what the host reads, best first.
const READABLE: [Kind; 2] = [MAPPED.union(Kind::HOST_CACHED), MAPPED];
/// The kinds of memory for what only the GPU uses, best first.
const LOCAL: [Kind; 2] = [Kind::DEVICE_LOCAL, Kind::empty()];
/// The usage of a buffer that shaders reach by its address.
const ADDRESSED: Usage = Usage::TRANSFER_SRC
    .union(Usage::TRANSFER_DST)
    .union(Usage::STORAGE_BUFFER)
    .union(Usage::SHADER_DEVICE_ADDRESS);

/// A buffer whose memory is mapped and coherent.
#[derive(Clone, Copy)]
pub struct HostBuffer {
    pub buffer: vk::Buffer,
    pub mapped: NonNull<u8>,
}

// SAFETY: mapped memory may be used from any thread.
unsafe impl Send for HostBuffer {}
// SAFETY: as above.
unsafe impl Sync for HostBuffer {}

/// Allocates memory of the first of `kinds` that the device has.
fn allocate(
    device: &Device,
    needs: vk::MemoryRequirements,
    kinds: [Kind; 2],
    is_addressed: bool,
) -> Result<vk::DeviceMemory, vk::Result> {
    let available = &device.adapter.memory;
    let first_type_of = |kind| {
        let fits = |&number: &u32| available.memory_types[number as usize].property_flags.contains(kind);
        (0..available.memory_type_count)
            .filter(|number| needs.memory_type_bits & (1 << number) != 0)
            .find(fits)
    };
    let flags =
        vk::MemoryAllocateFlagsInfo { flags: vk::MemoryAllocateFlags::DEVICE_ADDRESS, ..Default::default() };
    let info = vk::MemoryAllocateInfo {
        next: if is_addressed { (&raw const flags).cast() } else { null() },
        allocation_size: needs.size,
        memory_type_index: kinds
            .into_iter()
            .find_map(first_type_of)
            .ok_or(vk::Result::ERROR_OUT_OF_HOST_MEMORY)?,
        ..Default::default()
    };
    let mut memory = Default::default();
    // SAFETY: the device is live, and has this type of memory.
    check(unsafe { (device.next.allocate_memory)(device.handle, &info, null(), &mut memory) })?;
    device.owned.lock().push(OwnedObject::Memory(memory));
    Ok(memory)
}

/// Returns a new buffer, its memory, and its address. The address is zero unless `usage` asks for one.
fn create(
    device: &Device,
    size: u64,
    usage: Usage,
    kinds: [Kind; 2],
) -> Result<(vk::Buffer, vk::DeviceMemory, u64), vk::Result> {
    let next = &device.next;
    let handle = device.handle;
    let mut buffer = vk::Buffer::default();
    let mut needs = vk::MemoryRequirements::default();
    // SAFETY: the device is live, and has addresses if one is asked for.
    unsafe {
        check((next.create_buffer)(
            handle,
            &vk::BufferCreateInfo { size, usage, ..Default::default() },
            null(),
            &mut buffer,
        ))?;
        device.owned.lock().push(OwnedObject::Buffer(buffer));
        (next.get_buffer_memory_requirements)(handle, buffer, &mut needs);
        let memory = allocate(device, needs, kinds, usage == ADDRESSED)?;
        check((next.bind_buffer_memory)(handle, buffer, memory, 0))?;
        if usage != ADDRESSED {
            return Ok((buffer, memory, 0));
        }
        let get_address = next.get_buffer_device_address.ok_or(vk::Result::ERROR_FEATURE_NOT_PRESENT)?;
        let address = get_address(handle, &vk::BufferDeviceAddressInfo { buffer, ..Default::default() });
        Ok((buffer, memory, address))
    }
}

/// Returns a new buffer in the GPU's own memory, and its address.
pub fn local_buffer(device: &Device, size: u64) -> Result<(vk::Buffer, u64), vk::Result> {
    create(device, size, ADDRESSED, LOCAL).map(|(buffer, _, address)| (buffer, address))
}

pub fn local_memory(device: &Device, needs: vk::MemoryRequirements) -> Result<vk::DeviceMemory, vk::Result> {
    allocate(device, needs, LOCAL, false)
}

impl HostBuffer {
    /// Creates a buffer that commands can copy to.
    pub fn new(device: &Device, size: u64) -> Result<Self, vk::Result> {
        Self::with_usage(device, size, Usage::TRANSFER_DST).map(|(buffer, _)| buffer)
    }

    /// Creates a buffer that shaders can use too, and returns it with its address.
    pub fn addressed(device: &Device, size: u64) -> Result<(Self, u64), vk::Result> {
        Self::with_usage(device, size, ADDRESSED)
    }

    fn with_usage(device: &Device, size: u64, usage: Usage) -> Result<(Self, u64), vk::Result> {
        let (buffer, memory, address) = create(device, size, usage, READABLE)?;
        let mut mapped = std::ptr::null_mut();
        // SAFETY: the device is live, and the host can map this memory.
        check(unsafe {
            (device.next.map_memory)(device.handle, memory, 0, size, Default::default(), &mut mapped)
        })?;
        let mapped = NonNull::new(mapped.cast()).ok_or(vk::Result::ERROR_MEMORY_MAP_FAILED)?;
        Ok((Self { buffer, mapped }, address))
    }
}
