//! The layer's own command buffers around a submit that is timed, and the memory for its results.

use std::ptr::{NonNull, null};

use vulkanalia_sys::{self as vk, Handle};

use crate::crash::crumbs::{BEGUN, Cell, ENDED};
use crate::device::{Device, Owned};
use crate::ffi::check;
use crate::memory::HostBuffer;
use crate::on_host::{self, Reading};
use crate::plan::Run;
use crate::slots::{Lease, Queries};

const WORD_BYTES: u64 = 8;
/// How long the probe's thread waits for a fence before it looks whether the device is going.
const WAIT_SLICE_NS: u64 = 20_000_000;

/// What one submit needs until its results have been read. Kits are reused.
pub struct Kit {
    family: u32,
    pool: vk::CommandPool,
    buffers: Vec<vk::CommandBuffer>,
    pub fence: vk::Fence,
    results: Option<Results>,
    /// The first and last stamp of each run.
    ends: Vec<[Lease; 2]>,
    /// Where the host reads the queries: all of them, in the order of the results.
    readings: Vec<Reading>,
    /// With `--crash-report`, whether each run has begun or ended.
    pub cells: Vec<Cell>,
}

struct Results {
    buffer: vk::Buffer,
    mapped: NonNull<u64>,
    words: usize,
}

// SAFETY: a kit has one owner at a time, and mapped memory may be read from any thread.
unsafe impl Send for Results {}

/// The layer's command buffers for before and after one run.
#[derive(Clone, Copy)]
pub struct Around {
    pub before: vk::CommandBuffer,
    pub after: vk::CommandBuffer,
}

impl Kit {
    /// Takes a kit and records its command buffers, one pair for each of `runs`.
    ///
    /// # Safety
    /// The device is live, and `family` takes timestamps.
    pub unsafe fn prepare(
        device: &Device,
        family: u32,
        runs: &[&Run],
    ) -> Result<(Self, Vec<Around>), vk::Result> {
        let free = {
            let mut kits = device.free_kits.lock();
            kits.iter().rposition(|kit| kit.family == family).map(|position| kits.swap_remove(position))
        };
        // SAFETY: a free kit's fence has signalled, so the GPU is done with all of it.
        unsafe {
            let mut kit = match free {
                Some(kit) => kit,
                None => Self::create(device, family)?,
            };
            match kit.record(device, runs) {
                Ok(around) => Ok((kit, around)),
                Err(error) => {
                    kit.release(device);
                    Err(error)
                }
            }
        }
    }

    /// Call this only when the GPU does not use the kit.
    pub fn release(mut self, device: &Device) {
        self.ends.clear();
        self.readings.clear();
        self.cells.clear();
        device.free_kits.lock().push(self);
    }

    unsafe fn create(device: &Device, family: u32) -> Result<Self, vk::Result> {
        let pool = device.own_command_pool(family, vk::CommandPoolCreateFlags::TRANSIENT)?;
        let mut fence = vk::Fence::null();
        // SAFETY: the device is live.
        unsafe {
            check((device.next.create_fence)(device.handle, &Default::default(), null(), &mut fence))?;
            device.owned.lock().push(Owned::Fence(fence));
        }
        Ok(Self {
            family,
            pool,
            buffers: Vec::new(),
            fence,
            results: None,
            ends: Vec::new(),
            readings: Vec::new(),
            cells: Vec::new(),
        })
    }

    unsafe fn record(&mut self, device: &Device, runs: &[&Run]) -> Result<Vec<Around>, vk::Result> {
        let next = &device.next;
        let wait = device.policy.waits_before_stamp();
        let begin = vk::CommandBufferBeginInfo {
            flags: vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT,
            ..Default::default()
        };
        let copy_flags = vk::QueryResultFlags::_64 | vk::QueryResultFlags::WAIT;
        // SAFETY: the GPU is done with this kit. Every query that is copied with WAIT is written by a command
        // between its reset and the copy, and the results buffer has room for all of them.
        unsafe {
            check((next.reset_fences)(device.handle, 1, &self.fence))?;
            check((next.reset_command_pool)(device.handle, self.pool, vk::CommandPoolResetFlags::empty()))?;
            while self.buffers.len() < 2 * runs.len() {
                self.buffers.push(device.own_command_buffer(self.pool)?);
            }
            let words = runs.iter().map(|run| run.word_count()).sum();
            let on_host = on_host::suits(device, self.family, runs);
            let results = if on_host { None } else { Some(self.reserve_results(device, words)?) };
            let mut offset = 0;
            let mut arounds = Vec::new();
            for (run, pair) in runs.iter().zip(self.buffers.chunks_exact(2)) {
                let before = pair[0];
                let after = pair[1];
                let mut first = Lease::default();
                let mut last = Lease::default();
                let ends = [first.reserve(device, 1)?, last.reserve(device, 1)?];

                check((next.begin_command_buffer)(before, &begin))?;
                if results.is_some() {
                    let mut reserved = ends.to_vec();
                    run.visit(&mut |recorded| {
                        on_host::save(device, recorded);
                        reserved.extend(recorded.reserved());
                    });
                    for range in reserved {
                        (next.cmd_reset_query_pool)(before, range.pool, range.first, range.count);
                    }
                } else {
                    self.readings.push(on_host::reset(device, &ends[..1], &ends[..1]));
                    run.visit(&mut |recorded| self.readings.push(on_host::renew(device, recorded)));
                    self.readings.push(on_host::reset(device, &ends[1..], &ends[1..]));
                }
                let cell = device
                    .watch
                    .as_ref()
                    .map(|_| Cell::take(device).ok_or(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY))
                    .transpose()?;
                if let Some(cell) = &cell {
                    cell.clear();
                    run.visit(&mut |recorded| {
                        recorded.trail.iter().for_each(|it| it.cell.write(device, before, 0))
                    });
                    cell.write(device, before, BEGUN);
                }
                check((next.begin_command_buffer)(after, &begin))?;
                device.snapshots.iter().for_each(|it| it.surround(device, [before, after], run));
                first.write(device, before, 1, wait)?;
                check((next.end_command_buffer)(before))?;

                last.write(device, after, 1, wait)?;
                if let Some(results) = results {
                    // The fence has ordered this after the kit's last copy, but validation does not always see that.
                    let copied = (vk::PipelineStageFlags::TRANSFER, vk::AccessFlags::TRANSFER_WRITE);
                    device.barrier(after, copied, copied);
                    let mut written = vec![ends[0]];
                    run.visit(&mut |recorded| written.extend(recorded.lease.written()));
                    written.push(ends[1]);
                    run.visit(&mut |recorded| {
                        written.extend(recorded.counts.0.iter().flat_map(Lease::written))
                    });
                    for Queries { kind, pool, first, count } in written {
                        let stride = kind.words() as u64 * WORD_BYTES;
                        (next.cmd_copy_query_pool_results)(
                            after, pool, first, count, results, offset, stride, copy_flags,
                        );
                        offset += u64::from(count) * stride;
                    }
                    device.barrier(after, copied, (vk::PipelineStageFlags::HOST, vk::AccessFlags::HOST_READ));
                }
                self.cells.extend(cell.inspect(|cell| cell.write(device, after, ENDED)));
                check((next.end_command_buffer)(after))?;
                self.ends.push([first, last]);
                arounds.push(Around { before, after });
            }
            Ok(arounds)
        }
    }

    fn reserve_results(&mut self, device: &Device, words: usize) -> Result<vk::Buffer, vk::Result> {
        if let Some(results) = self.results.as_ref().filter(|results| results.words >= words) {
            return Ok(results.buffer);
        }
        let words = words.next_power_of_two().max(512);
        let HostBuffer { buffer, mapped } = HostBuffer::new(device, words as u64 * WORD_BYTES)?;
        let mapped = mapped.cast();
        self.results = Some(Results { buffer, mapped, words });
        Ok(buffer)
    }

    /// Waits for the submit, on the probe's thread, and gives the kit back.
    pub fn ticks(self, device: &Device, count: usize) -> Result<Vec<u64>, &'static str> {
        loop {
            let alive = device.alive.read();
            if !*alive || ergscope_probe::is_exiting() {
                return Err("the program ended before they had run");
            }
            // SAFETY: `alive` is held, so the device and the fence are live.
            match unsafe {
                (device.next.wait_for_fences)(device.handle, 1, &self.fence, vk::TRUE, WAIT_SLICE_NS)
            } {
                vk::Result::TIMEOUT => continue,
                vk::Result::SUCCESS => {}
                _ => return Err("the device was lost"),
            }
            let ticks = if !self.readings.is_empty() {
                // SAFETY: `alive` is held, and the submit has ended.
                let each = self.readings.iter().map(|reading| unsafe { reading.read(device) });
                each.collect::<Option<Vec<_>>>().map(|each| each.concat())
            } else {
                self.results.as_ref().filter(|results| results.words >= count).map(|results| {
                    // SAFETY: the memory is mapped, coherent and that long, and the GPU has finished writing it.
                    unsafe { std::slice::from_raw_parts(results.mapped.as_ptr(), count) }.to_vec()
                })
            };
            self.release(device);
            return ticks.ok_or("their timestamps could not be read");
        }
    }
}
