//! Copies of what builds read, in memory that the layer can read once they have run.

use std::sync::Arc;

use parking_lot::Mutex;
use vulkanalia_sys as vk;

use crate::device::Device;
use crate::memory::HostBuffer;

const SMALLEST_BLOCK: u64 = 1 << 18;
/// For a device. A block is free again once its command buffer has been reset or freed, and its results read.
const MOST_BYTES: u64 = 1 << 30;

/// The free blocks with their sizes, and the size of all.
pub type Pool = Arc<Mutex<(Vec<(HostBuffer, u64)>, u64)>>;

#[derive(Clone, Copy)]
pub struct Staged {
    block: HostBuffer,
    offset: usize,
    bytes: usize,
}

impl Staged {
    /// # Safety
    /// The device is live, and the copy has run.
    pub unsafe fn read(self) -> Vec<u8> {
        // SAFETY: by the contract above.
        unsafe { std::slice::from_raw_parts(self.block.mapped.as_ptr().add(self.offset), self.bytes) }
            .to_vec()
    }
}

/// The blocks of one command buffer.
#[derive(Default)]
pub struct Staging {
    blocks: Vec<(HostBuffer, u64)>,
    used: u64,
    home: Pool,
}

impl Drop for Staging {
    fn drop(&mut self) {
        self.home.lock().0.append(&mut self.blocks);
    }
}

impl Staging {
    fn grow(&mut self, device: &Device, bytes: u64) -> Option<()> {
        let size = bytes.checked_next_power_of_two()?.max(SMALLEST_BLOCK);
        self.home = Arc::clone(&device.objects.structures.pool);
        let (free, all) = &mut *self.home.lock();
        let fitting =
            free.iter().enumerate().filter(|(_, it)| it.1 >= size).min_by_key(|(_, it)| it.1).map(|it| it.0);
        let block = fitting.map(|at| free.swap_remove(at)).or_else(|| {
            let block = (*all + size <= MOST_BYTES).then(|| HostBuffer::new(device, size).ok())??;
            *all += size;
            Some((block, size))
        })?;
        self.blocks.push(block);
        self.used = 0;
        Some(())
    }

    /// Up to `bytes` from `address`: the stride of the last item may reach past its buffer's end.
    ///
    /// # Safety
    /// `buffer` is recording outside a render pass.
    pub unsafe fn copy(
        &mut self,
        device: &Device,
        buffer: vk::CommandBuffer,
        address: u64,
        bytes: u64,
    ) -> Result<Staged, &'static str> {
        let found = device.objects.addresses.lock().input(address);
        let (from, src_offset, rest) =
            found.ok_or("their input lies in no buffer whose address the program has asked for")?;
        let size = bytes.clamp(1, rest);
        if self.blocks.last().is_none_or(|block| self.used + size > block.1) {
            self.grow(device, size).ok_or("the copies of their input would pass 1 GiB")?;
        }
        let block = self.blocks[self.blocks.len() - 1].0;
        let dst_offset = self.used;
        self.used += size;
        // SAFETY: by the contract above. Both ranges lie in their buffers, and the layer has made inputs sources.
        unsafe {
            (device.next.cmd_copy_buffer)(
                buffer,
                from,
                block.buffer,
                1,
                &vk::BufferCopy { src_offset, dst_offset, size },
            )
        };
        Ok(Staged { block, offset: dst_offset as usize, bytes: size as usize })
    }
}
