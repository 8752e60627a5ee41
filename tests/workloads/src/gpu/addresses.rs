//! Memory that commands find by its device address.

use anyhow::Result;
use vulkanalia::prelude::v1_3::*;
use vulkanalia::vk::BufferUsageFlags as Usage;

use super::Gpu;

/// The strictest alignment that Vulkan lets a device ask of scratch memory, shader tables and the inputs of a build.
const ALIGNMENT: u64 = 256;

impl Gpu {
    /// Copies `contents` to the device, and returns the aligned address of the copy.
    pub fn upload(&self, name: &str, contents: &[u8], usage: Usage) -> Result<vk::DeviceAddress> {
        let room = vec![0; contents.len() + ALIGNMENT as usize];
        let buffer = self.host_buffer_for(name, &room, usage | Usage::SHADER_DEVICE_ADDRESS)?;
        let start = self.address(buffer.raw);
        let aligned = start.next_multiple_of(ALIGNMENT);
        self.map(buffer, |bytes| {
            bytes[(aligned - start) as usize..][..contents.len()].copy_from_slice(contents)
        })?;
        Ok(aligned)
    }

    pub(super) fn scratch(&self, size_bytes: u64) -> Result<vk::DeviceAddress> {
        let buffer = self.buffer(
            "Scratch",
            size_bytes + ALIGNMENT,
            Usage::STORAGE_BUFFER | Usage::SHADER_DEVICE_ADDRESS,
        )?;
        Ok(self.address(buffer.raw).next_multiple_of(ALIGNMENT))
    }

    pub(super) fn address(&self, buffer: vk::Buffer) -> vk::DeviceAddress {
        // SAFETY: the buffer is bound, and was made to have an address.
        unsafe {
            self.device.get_buffer_device_address(&vk::BufferDeviceAddressInfo::builder().buffer(buffer))
        }
    }
}
