//! What the layer keeps for a command buffer, and the stamps that it writes into it.

use std::sync::{Arc, LazyLock};

use ergscope_probe::guard;
use ergscope_probe::record::ObjectId;
use parking_lot::Mutex;
use vulkanalia_sys as vk;

use crate::Map;
use crate::device::Device;
use crate::slots::{Lease, Slot};
use crate::split::{Piece, Split};
use crate::tracker::{Recorded, Stamper, Tracker};

pub static BUFFERS: LazyLock<Map<vk::CommandBuffer, Arc<CommandBuffer>>> = LazyLock::new(Map::default);

pub struct CommandBuffer {
    pub device: Arc<Device>,
    pub secondary: bool,
    /// Why it takes no timestamps.
    pub untimed: Option<&'static str>,
    /// Never contended: the program may use a command buffer from one thread at a time only.
    pub recording: Mutex<Option<Recording>>,
    pub recorded: Mutex<Option<Arc<Recorded>>>,
}

pub struct Recording {
    pub tracker: Tracker,
    pub writer: StampWriter,
    pub programs: BoundPrograms,
    /// Whether the current render pass ends by being suspended.
    pub suspends: bool,
}

#[derive(Default)]
pub struct BoundPrograms {
    pub graphics: Option<ObjectId>,
    pub compute: Option<ObjectId>,
    pub rays: Option<ObjectId>,
}

pub struct StampWriter {
    pub device: Arc<Device>,
    pub buffer: vk::CommandBuffer,
    pub lease: Lease,
    pub inside_pass: bool,
    /// The current render pass, if stamps cut it into pieces.
    pub split: Option<Split>,
}

impl Stamper for StampWriter {
    fn stamp(&mut self) -> Option<Slot> {
        let (device, buffer) = (&*self.device, self.buffer);
        self.lease.reserve(device).ok()?;
        // SAFETY: the buffer is recording, and the tracker asks for a stamp only where one is allowed.
        unsafe {
            let Some(split) = &self.split else {
                return self
                    .lease
                    .write(device, buffer, !self.inside_pass && device.policy.waits_before_stamp())
                    .ok();
            };
            split.end(device, buffer);
            let slot = self.lease.write(device, buffer, true);
            split.begin(device, buffer, Piece::Middle);
            slot.ok()
        }
    }
}

/// A hooked command's way to its device and to the state of its command buffer.
pub struct Hooked {
    pub device: Arc<Device>,
    pub buffer: Option<Arc<CommandBuffer>>,
}

impl Hooked {
    /// # Safety
    /// `handle` is a live command buffer.
    pub unsafe fn of(handle: vk::CommandBuffer) -> Option<Self> {
        let buffer = BUFFERS.get(&handle).map(|buffer| Arc::clone(&buffer));
        let device = match &buffer {
            Some(buffer) => Arc::clone(&buffer.device),
            // SAFETY: by the contract above.
            None => unsafe { Device::of(handle) }?,
        };
        Some(Self { device, buffer })
    }

    /// Runs the layer's part of a command, under the panic guard.
    pub fn track<T>(&self, work: impl FnOnce(&mut Recording) -> T) -> Option<T> {
        guard(|| self.buffer.as_ref()?.recording.lock().as_mut().map(work)).flatten()
    }
}

/// What `handle` held when it was last ended.
pub fn recorded(handle: vk::CommandBuffer) -> Arc<Recorded> {
    let recorded = BUFFERS.get(&handle).and_then(|buffer| buffer.recorded.lock().clone());
    // An unknown buffer may hold anything, so the layer puts nothing after it but the end of the batch.
    recorded
        .unwrap_or_else(|| Arc::new(Recorded { has_work: true, ends_suspended: true, ..Recorded::default() }))
}
