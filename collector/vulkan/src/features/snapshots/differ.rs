//! Finds changed tiles on the GPU, with `differ.comp`, and reads the log in which it leaves them.
//!
//! A whole copy for each draw would be gigabytes, and waiting for the host in between could hang the GPU.

use std::collections::HashMap;
use std::ptr::null;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use vulkanalia_sys::{self as vk, AccessFlags as Access, Handle, PipelineStageFlags as Stage};

use crate::api::ffi::{check, spirv_words};
use crate::state::device::{Device, OwnedObject};
use crate::state::memory::{HostBuffer, local_buffer};

const CODE: &[u8] = include_bytes!("differ.spv");
/// The log is counted in units of this size. A row of a tile has as many units as a pixel has bytes.
pub const UNIT_BYTES: usize = 16;
/// The size of the log's head, which holds the run that is being logged, and then where each of the last runs ended.
const HEAD_WORDS: u32 = 4096;
const FIRST_UNIT: u32 = HEAD_WORDS / 4;
/// Where the control buffer holds how many units of the log are used, and where it holds the [`CompareJob`].
const USED_OFFSET: u64 = 4;
const JOB_OFFSET: u64 = 8;

/// One comparison, laid out as the shader's `Control` block expects it.
#[repr(C)]
#[derive(Default)]
pub struct CompareJob {
    pub log: u64,
    pub now: u64,
    pub before: u64,
    pub first_tile: [u32; 2],
    pub capacity: u32,
    pub number: u32,
    pub row_units: u32,
    pub columns: u32,
    pub mask: u32,
    pub padding: u32,
}

/// One run of command buffers in the frame with snapshots.
#[derive(Clone, Copy)]
pub struct LoggedRun {
    pub epoch: u64,
    /// The number of the run, which is never zero.
    run: u32,
}

impl LoggedRun {
    pub fn new(epoch: u64) -> Self {
        static RUNS: AtomicU32 = AtomicU32::new(1);
        Self { epoch, run: RUNS.fetch_add(1, Relaxed) }
    }

    /// Returns the word of the log's head that says where this run's entries end.
    fn end_word(self) -> u32 {
        1 + self.run % (HEAD_WORDS - 1)
    }
}

/// What the log holds for one run.
#[derive(Default)]
pub struct LogEntries {
    /// The index and the pixels of each changed tile, by the number of its snapshot.
    pub tiles: HashMap<u32, Vec<(u32, Vec<u8>)>>,
    /// Whether the log ran out of room. The last snapshot may then be cut short.
    pub is_full: bool,
}

/// How far the log has been read.
#[derive(Default)]
struct ReadPosition {
    epoch: u64,
    unit: u32,
}

pub struct Differ {
    pipeline: vk::Pipeline,
    control: vk::Buffer,
    log: HostBuffer,
    log_address: u64,
    capacity: u32,
    /// The epoch for which the log was last emptied.
    written: Mutex<u64>,
    read: Mutex<ReadPosition>,
}

/// Creates the pipeline of `differ.comp`, which gets the address of its control buffer as two constants.
///
/// # Safety
/// The device is live, and has buffer device addresses.
unsafe fn pipeline(device: &Device, control_address: u64) -> Result<vk::Pipeline, vk::Result> {
    let next = &device.next;
    let handle = device.handle;
    let code = spirv_words(CODE);
    let entries =
        [0, 1].map(|half| vk::SpecializationMapEntry { constant_id: half, offset: 4 * half, size: 4 });
    let data = control_address.to_le_bytes();
    let constants = vk::SpecializationInfo {
        map_entry_count: 2,
        map_entries: entries.as_ptr(),
        data_size: 8,
        data: data.as_ptr().cast(),
    };
    let mut module = vk::ShaderModule::null();
    let mut layout = vk::PipelineLayout::null();
    let mut pipeline = vk::Pipeline::null();
    // SAFETY: by the contract above, and the infos point to what is on this stack.
    unsafe {
        check((next.create_pipeline_layout)(handle, &Default::default(), null(), &mut layout))?;
        device.owned.lock().push(OwnedObject::Layout(layout));
        let info =
            vk::ShaderModuleCreateInfo { code_size: CODE.len(), code: code.as_ptr(), ..Default::default() };
        check((next.create_shader_module)(handle, &info, null(), &mut module))?;
        let stage = vk::ShaderStageFlags::COMPUTE;
        let name = c"main".as_ptr();
        let stage = vk::PipelineShaderStageCreateInfo {
            stage,
            module,
            name,
            specialization_info: &constants,
            ..Default::default()
        };
        let info = vk::ComputePipelineCreateInfo { stage, layout, ..Default::default() };
        let made =
            check((next.create_compute_pipelines)(handle, Handle::null(), 1, &info, null(), &mut pipeline));
        (next.destroy_shader_module)(handle, module, null());
        made?;
    }
    device.owned.lock().push(OwnedObject::Pipeline(pipeline));
    Ok(pipeline)
}

impl Differ {
    /// # Safety
    /// The device is live, and has buffer device addresses.
    pub unsafe fn new(device: &Device, budget: u64) -> Result<Self, vk::Result> {
        let capacity = FIRST_UNIT + (budget / UNIT_BYTES as u64) as u32;
        let (log, log_address) =
            HostBuffer::addressed(device, (u64::from(capacity) + 1) * UNIT_BYTES as u64)?;
        let (control, control_address) = local_buffer(device, JOB_OFFSET + size_of::<CompareJob>() as u64)?;
        // SAFETY: by the contract above, and the log is mapped and not yet in use.
        let pipeline = unsafe {
            log.mapped.write_bytes(0, 4 * HEAD_WORDS as usize);
            pipeline(device, control_address)?
        };
        Ok(Self {
            pipeline,
            control,
            log,
            log_address,
            capacity,
            written: Mutex::default(),
            read: Mutex::default(),
        })
    }

    unsafe fn copy_word(
        device: &Device,
        buffer: vk::CommandBuffer,
        (from, src_offset): (vk::Buffer, u64),
        (to, dst_offset): (vk::Buffer, u64),
    ) {
        let region = vk::BufferCopy { src_offset, dst_offset, size: 4 };
        // SAFETY: the caller's buffer is recording outside a render pass, and both words exist.
        unsafe { (device.next.cmd_copy_buffer)(buffer, from, to, 1, &region) };
    }

    /// Records the comparison of a job's tiles. This leaves the differ's compute pipeline bound.
    ///
    /// # Safety
    /// `buffer` is recording outside a render pass, and the job's tiles lie in its buffers.
    pub unsafe fn compare(
        &self,
        device: &Device,
        buffer: vk::CommandBuffer,
        job: CompareJob,
        [columns, rows]: [u32; 2],
    ) {
        let next = &device.next;
        let job = CompareJob { log: self.log_address, capacity: self.capacity, ..job };
        // SAFETY: by the contract above.
        unsafe {
            Self::copy_word(device, buffer, (self.log.buffer, 0), (self.control, 0));
            (next.cmd_update_buffer)(
                buffer,
                self.control,
                JOB_OFFSET,
                size_of::<CompareJob>() as u64,
                (&raw const job).cast(),
            );
            device.drain(buffer);
            (next.cmd_bind_pipeline)(buffer, vk::PipelineBindPoint::COMPUTE, self.pipeline);
            (next.cmd_dispatch)(buffer, columns, rows, 1);
            device.drain(buffer);
        }
    }

    /// Records the commands that switch logging on for a run.
    ///
    /// # Safety
    /// `buffer` is recording, and runs right before the run.
    pub unsafe fn open(&self, device: &Device, buffer: vk::CommandBuffer, logged: LoggedRun) {
        // SAFETY: by the contract above.
        unsafe {
            if std::mem::replace(&mut *self.written.lock(), logged.epoch) != logged.epoch {
                (device.next.cmd_fill_buffer)(buffer, self.control, USED_OFFSET, 4, FIRST_UNIT);
            }
            (device.next.cmd_fill_buffer)(buffer, self.log.buffer, 0, 4, logged.run);
        }
    }

    /// Records the commands that switch logging off, and let the host read the run's entries.
    ///
    /// # Safety
    /// `buffer` is recording, and runs right after the run.
    pub unsafe fn close(&self, device: &Device, buffer: vk::CommandBuffer, logged: LoggedRun) {
        // SAFETY: by the contract above.
        unsafe {
            device.drain(buffer);
            Self::copy_word(
                device,
                buffer,
                (self.control, USED_OFFSET),
                (self.log.buffer, 4 * u64::from(logged.end_word())),
            );
            (device.next.cmd_fill_buffer)(buffer, self.log.buffer, 0, 4, 0);
            let all = Access::HOST_READ | Access::MEMORY_READ | Access::MEMORY_WRITE;
            device.barrier(
                buffer,
                (Stage::ALL_COMMANDS, Access::MEMORY_WRITE),
                (Stage::HOST | Stage::ALL_COMMANDS, all),
            );
        }
    }

    /// Reads the tiles that one run has logged.
    ///
    /// # Safety
    /// The device is live, and has finished the run. Runs are read in order.
    pub unsafe fn entries(&self, logged: LoggedRun) -> LogEntries {
        // SAFETY: by the contract above, and no place that is asked for lies beyond the capacity.
        let words =
            |unit: u32| unsafe { self.log.mapped.cast::<[u32; 4]>().add(unit as usize).read_volatile() };
        let end = words(logged.end_word() / 4)[logged.end_word() as usize % 4];
        let mut read = self.read.lock();
        let mut unit = if read.epoch == logged.epoch { read.unit } else { FIRST_UNIT };
        let mut entries = LogEntries { is_full: end > self.capacity, ..LogEntries::default() };
        while unit < end.min(self.capacity) {
            let [run, number, tile, count] = words(unit);
            if run == 0 || count >= self.capacity - unit {
                break;
            }
            // SAFETY: as above.
            let pixels = unsafe {
                std::slice::from_raw_parts(
                    self.log.mapped.as_ptr().add((unit as usize + 1) * UNIT_BYTES),
                    count as usize * UNIT_BYTES,
                )
            };
            if run == logged.run {
                entries.tiles.entry(number).or_default().push((tile, pixels.to_vec()));
            }
            unit += 1 + count;
        }
        *read = ReadPosition { epoch: logged.epoch, unit: end };
        entries
    }
}
