//! What the layer keeps for a device.

use std::collections::HashSet;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, LazyLock};

use ergscope_probe::clock::GpuClock;
use ergscope_protocol::record::ObjectId;
use parking_lot::{Mutex, RwLock};
use vulkanalia_sys::{self as vk, Handle};

use crate::Map;
use crate::addresses::{Addresses, Object};
use crate::commands::Next;
use crate::crash::Watch;
use crate::ffi::{check, dispatch_key};
use crate::instance::Adapter;
use crate::kit::Kit;
use crate::offers::Offered;
use crate::policy::Policy;
use crate::programs::Programs;
use crate::resets::ResetPools;
use crate::slots::FreeChunks;
use crate::snapshots::Snapshots;
use crate::snapshots::images::Images;
use crate::split::RenderPass;
use crate::steer::store::Store;
use crate::structures::Structures;

static DEVICES: LazyLock<Map<usize, Arc<Device>>> = LazyLock::new(Map::default);

pub struct Device {
    pub id: ObjectId,
    pub handle: vk::Device,
    pub next: Next,
    pub get_proc_addr: vk::PFN_vkGetDeviceProcAddr,
    pub set_loader_data: Option<vk::layer::PFN_vkSetDeviceLoaderData>,
    pub adapter: Adapter,
    pub policy: Policy,
    /// Whether ergs get pipeline statistics, or why they cannot. `None` where none are wanted.
    pub statistics: Option<Result<(), &'static str>>,
    /// What pipelines are made to keep for the layer. Empty where the driver tells nothing.
    pub captures: vk::PipelineCreateFlags,
    pub resets_on_host: bool,
    /// The extensions that the layer answers for, because the driver lacks them.
    pub offered: Offered,
    pub objects: Objects,
    /// `None` unless the layer is steered.
    pub store: Option<Arc<Store>>,
    /// `None` without `--crash-report`.
    pub watch: Option<Watch>,
    /// `None` without `--snapshots`.
    pub snapshots: Option<Snapshots>,
    pub habit: Habit,
    /// The [`crate::readback::Pending::weight`] of the submits that have not been read.
    pub unread_weight: AtomicUsize,
    pub reset_pools: ResetPools,
    pub free_chunks: FreeChunks,
    pub free_kits: Mutex<Vec<Kit>>,
    pub clock: Mutex<GpuClock>,
    /// The layer's own objects. They are reused until the device goes.
    pub owned: Mutex<Vec<Owned>>,
    /// The probe's thread holds this while it calls the driver, so that the device cannot go meanwhile.
    pub alive: RwLock<bool>,
}

/// The program's objects, by handle. Each entry goes with its object, because drivers reuse handles.
#[derive(Default)]
pub struct Objects {
    pub queues: Map<vk::Queue, Arc<Queue>>,
    pub pools: Map<vk::CommandPool, CommandPool>,
    pub programs: Programs,
    pub statistics_pools: Map<vk::QueryPool, ()>,
    pub render_passes: Map<vk::RenderPass, RenderPass>,
    pub swapchains: Map<vk::SwapchainKHR, ObjectId>,
    pub addresses: Arc<Mutex<Addresses>>,
    pub structures: Structures,
    names: Map<(vk::ObjectType, u64), Arc<str>>,
}

pub struct Queue {
    pub id: ObjectId,
    pub family: u32,
    pub last_end_ns: AtomicU64,
}

pub struct CommandPool {
    /// Why its command buffers take no timestamps.
    pub untimed: Option<&'static str>,
    pub reads_on_host: bool,
    pub buffers: HashSet<vk::CommandBuffer>,
}

/// Whether the program runs its command buffers more than once. Some never do, yet do not say so with
/// `ONE_TIME_SUBMIT`.
#[derive(Default)]
pub struct Habit {
    first_runs: AtomicU64,
    reuses: AtomicBool,
}

impl Habit {
    /// For a buffer that may be reused.
    pub fn note_run(&self, is_first: bool) {
        if is_first {
            self.first_runs.fetch_add(1, Relaxed);
        } else {
            self.reuses.store(true, Relaxed);
        }
    }

    pub fn has_reused(&self) -> bool {
        self.reuses.load(Relaxed)
    }

    /// A bolder guess than [`Habit::may_reuse`], for what would cost frames their times.
    pub fn seems_to_reuse(&self) -> bool {
        self.reuses.load(Relaxed) || self.first_runs.load(Relaxed) < 4
    }

    pub fn may_reuse(&self) -> bool {
        self.reuses.load(Relaxed) || self.first_runs.load(Relaxed) < 100
    }
}

pub enum Owned {
    QueryPool(vk::QueryPool),
    CommandPool(vk::CommandPool),
    Fence(vk::Fence),
    Buffer(vk::Buffer),
    Memory(vk::DeviceMemory),
    Image(vk::Image),
    Layout(vk::PipelineLayout),
    Pipeline(vk::Pipeline),
}

impl Objects {
    pub fn name<H: Handle<Repr = u64>>(&self, object: H) -> Option<Arc<str>> {
        self.name_of((H::TYPE, object.as_raw()))
    }

    pub fn name_of(&self, object: Object) -> Option<Arc<str>> {
        self.names.get(&object).map(|name| Arc::clone(&name))
    }

    /// For a buffer or an image that is about to be destroyed.
    pub fn free<H: Handle<Repr = u64>>(&self, object: H) {
        if crate::crash::HANG_AFTER.is_some() || *crate::structures::ARE_WANTED {
            self.addresses.lock().free((H::TYPE, object.as_raw()), None, self.name(object));
        }
        self.forget_name(object);
    }

    /// An empty name removes the old one.
    pub fn set_name(&self, kind: vk::ObjectType, handle: u64, name: &str) {
        if name.is_empty() {
            self.names.remove(&(kind, handle));
        } else {
            self.names.insert((kind, handle), name.into());
        }
    }

    pub fn forget_name<H: Handle<Repr = u64>>(&self, object: H) {
        self.set_name(H::TYPE, object.as_raw(), "");
    }
}

impl Device {
    pub fn register(self) {
        // SAFETY: the device was just created.
        DEVICES.insert(unsafe { dispatch_key(self.handle) }, Arc::new(self));
    }

    /// # Safety
    /// `handle` is null, or a live device, queue or command buffer.
    pub unsafe fn of(handle: impl vk::DispatchableHandle) -> Option<Arc<Self>> {
        // SAFETY: by the contract above.
        DEVICES.get(&unsafe { dispatch_key(handle) }).map(|device| Arc::clone(&device))
    }

    /// Destroys the layer's objects and forgets the device.
    ///
    /// # Safety
    /// The device is live and idle, and the program is about to destroy it.
    pub unsafe fn retire(&self) {
        *self.alive.write() = false;
        self.store.iter().for_each(|store| store.retire());
        let next = &self.next;
        let device = self.handle;
        let null = std::ptr::null();
        // SAFETY: nothing uses these objects now, and `alive` keeps the probe's thread away from them.
        unsafe {
            DEVICES.remove(&dispatch_key(device));
            self.watch.iter().filter_map(|watch| watch.listener.lock().take()).for_each(|it| it.end());
            for owned in self.owned.lock().drain(..) {
                match owned {
                    Owned::QueryPool(pool) => (next.destroy_query_pool)(device, pool, null),
                    Owned::CommandPool(pool) => (next.destroy_command_pool)(device, pool, null),
                    Owned::Fence(fence) => (next.destroy_fence)(device, fence, null),
                    Owned::Buffer(buffer) => (next.destroy_buffer)(device, buffer, null),
                    Owned::Image(image) => (next.destroy_image)(device, image, null),
                    Owned::Layout(layout) => (next.destroy_pipeline_layout)(device, layout, null),
                    Owned::Pipeline(pipeline) => (next.destroy_pipeline)(device, pipeline, null),
                    Owned::Memory(memory) => (next.free_memory)(device, memory, null),
                }
            }
        }
    }

    pub fn images(&self) -> Option<&Images> {
        self.snapshots.as_ref().map(|it| &it.images)
    }

    /// Why a queue family takes no timestamps from the layer.
    pub fn untimed_family(&self, family: u32) -> Option<&'static str> {
        let plain = vk::QueueFlags::TRANSFER | vk::QueueFlags::SPARSE_BINDING | vk::QueueFlags::PROTECTED;
        match self.adapter.families.get(family as usize).filter(|it| it.timestamp_valid_bits > 0) {
            None => Some("their queue has no timestamps"),
            Some(_) if !self.reads_on_host(family) => None,
            Some(it) if !plain.contains(it.queue_flags) => Some("they ran on a video or other special queue"),
            Some(_) if !self.resets_on_host => {
                Some("they ran on a transfer queue without VK_EXT_host_query_reset")
            }
            Some(_) => None,
        }
    }

    /// Whether the family's queues can neither reset nor copy queries.
    pub fn reads_on_host(&self, family: u32) -> bool {
        !self.adapter.resets_queries(family)
    }

    pub fn own_command_pool(
        &self,
        family: u32,
        flags: vk::CommandPoolCreateFlags,
    ) -> Result<vk::CommandPool, vk::Result> {
        let info = vk::CommandPoolCreateInfo { flags, queue_family_index: family, ..Default::default() };
        let mut pool = vk::CommandPool::null();
        // SAFETY: the device is live, because the program is submitting on it.
        check(unsafe { (self.next.create_command_pool)(self.handle, &info, std::ptr::null(), &mut pool) })?;
        self.owned.lock().push(Owned::CommandPool(pool));
        Ok(pool)
    }

    /// # Safety
    /// No other thread uses `command_pool`.
    pub unsafe fn own_command_buffer(
        &self,
        command_pool: vk::CommandPool,
    ) -> Result<vk::CommandBuffer, vk::Result> {
        let set_loader_data = self.set_loader_data.ok_or(vk::Result::ERROR_INITIALIZATION_FAILED)?;
        let info =
            vk::CommandBufferAllocateInfo { command_pool, command_buffer_count: 1, ..Default::default() };
        let mut buffer = vk::CommandBuffer::null();
        // SAFETY: by the contract above. The loader did not see the allocation, so it is told.
        unsafe {
            check((self.next.allocate_command_buffers)(self.handle, &info, &mut buffer))?;
            check(set_loader_data(self.handle, buffer.as_raw() as *mut _))?;
        }
        Ok(buffer)
    }

    /// Makes all earlier work on the queue finish before any later work starts.
    ///
    /// # Safety
    /// `buffer` is recording, outside a render pass.
    pub unsafe fn drain(&self, buffer: vk::CommandBuffer) {
        let all = vk::PipelineStageFlags::ALL_COMMANDS;
        let access = vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE;
        // SAFETY: by the contract above.
        unsafe { self.barrier(buffer, (all, vk::AccessFlags::MEMORY_WRITE), (all, access)) }
    }

    /// # Safety
    /// `buffer` is recording, outside a render pass.
    pub unsafe fn barrier(
        &self,
        buffer: vk::CommandBuffer,
        (from, src_access_mask): (vk::PipelineStageFlags, vk::AccessFlags),
        (to, dst_access_mask): (vk::PipelineStageFlags, vk::AccessFlags),
    ) {
        use std::ptr::null;
        let barrier = vk::MemoryBarrier { src_access_mask, dst_access_mask, ..Default::default() };
        let flags = vk::DependencyFlags::empty();
        // SAFETY: by the contract above.
        unsafe {
            (self.next.cmd_pipeline_barrier)(buffer, from, to, flags, 1, &barrier, 0, null(), 0, null())
        }
    }
}
