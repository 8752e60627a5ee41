//! Records one thread's share of a frame.

use anyhow::Result;
use vulkanalia::vk::{self, ImageLayout as Layout, QueryPipelineStatisticFlags as Counted};

use super::Bench;
use super::measures::thread_cpu_ns;
use crate::gpu::{Attachment, Buffer, Commands, Gpu, Image, Pass, Pipeline, Pool, Recorded, Subpass};
use crate::quad::{Quad, shaded_by};

const COUNTED: Counted = Counted::INPUT_ASSEMBLY_VERTICES
    .union(Counted::INPUT_ASSEMBLY_PRIMITIVES)
    .union(Counted::VERTEX_SHADER_INVOCATIONS)
    .union(Counted::CLIPPING_INVOCATIONS)
    .union(Counted::CLIPPING_PRIMITIVES)
    .union(Counted::FRAGMENT_SHADER_INVOCATIONS);

/// The passes and the pipeline that all threads draw with.
pub struct BenchPasses {
    bench: Bench,
    clearing: Pass,
    loading: Pass,
    tiles: Pipeline,
}

impl BenchPasses {
    pub fn new(gpu: &Gpu, output: Image, bench: Bench) -> Result<Self> {
        let pass = |attachment: Attachment| gpu.pass("Main pass", &[attachment.output()], &[Subpass::COLOR]);
        let clearing = pass(Attachment::cleared(output))?;
        let loading = pass(Attachment::loaded(output, Layout::TRANSFER_SRC_OPTIMAL))?;
        let shader = if bench.iterations == 0 { "cheap.frag" } else { "heavy.frag" };
        let tiles = gpu.graphics_pipeline("Tiles", &clearing.target(0), shaded_by(shader))?;
        Ok(Self { bench, clearing, loading, tiles })
    }
}

/// One thread's share of the draws, with its command buffers.
pub struct ThreadShare<'a> {
    gpu: &'a Gpu,
    work: &'a BenchPasses,
    pass: &'a Pass,
    /// The push constants of each draw. They are worked out beforehand, so that the draw loop holds nothing but Vulkan calls.
    constants: Vec<[f32; 10]>,
    slots: Vec<FrameSlot>,
}

/// The command buffer and the queries of one frame in flight.
#[derive(Clone, Copy)]
struct FrameSlot {
    pool: Pool,
    recorded: Option<Recorded>,
    timestamps: Option<(vk::QueryPool, Buffer)>,
    statistics: Option<(vk::QueryPool, Buffer)>,
}

impl<'a> ThreadShare<'a> {
    pub fn new(gpu: &'a Gpu, work: &'a BenchPasses, thread: u32) -> Result<Self> {
        let Bench { draws, threads, iterations, own_timestamps, own_statistics, in_flight, .. } = work.bench;
        let indices = draws * thread / threads..draws * (thread + 1) / threads;
        let count = indices.len() as u32;
        let with_results = |pool: Result<vk::QueryPool>, values: u32| -> Result<_> {
            Ok((pool?, gpu.host_buffer("Query results", &vec![0; (8 * values * count) as usize])?))
        };
        let slot = |_| {
            let timestamps = || with_results(gpu.timestamp_queries(count), 1);
            let statistics =
                || with_results(gpu.statistics_queries(COUNTED, count), COUNTED.bits().count_ones());
            Ok(FrameSlot {
                pool: gpu.new_pool(gpu.queue, vk::CommandPoolCreateFlags::empty())?,
                recorded: None,
                timestamps: (own_timestamps || own_statistics).then(timestamps).transpose()?,
                statistics: own_statistics.then(statistics).transpose()?,
            })
        };
        Ok(Self {
            gpu,
            work,
            pass: if thread == 0 { &work.clearing } else { &work.loading },
            constants: indices
                .map(|index| Quad { iterations, ..Quad::tile(index, draws) }.constants())
                .collect(),
            slots: (0..in_flight).map(slot).collect::<Result<_>>()?,
        })
    }

    /// Records the draws for one frame in flight. Also returns the CPU time of the draw loop, in nanoseconds.
    pub fn record(&mut self, slot_index: usize) -> Result<(Recorded, u64)> {
        let slot = self.slots[slot_index];
        let count = self.constants.len() as u32;
        let queries = || [slot.timestamps, slot.statistics].into_iter().flatten();
        let mut cpu_ns = 0;
        let record = |commands: &mut Commands| {
            for (pool, _) in queries() {
                commands.reset_queries(pool, count);
            }
            commands.label("Bench", |commands| {
                commands.pass(self.pass, |commands| {
                    commands.bind(self.work.tiles);
                    let start_ns = thread_cpu_ns();
                    self.draw(commands, &slot);
                    cpu_ns = thread_cpu_ns() - start_ns;
                });
            });
            for (pool, results) in queries() {
                commands.copy_queries(pool, count, results);
            }
        };
        let mut usage = vk::CommandBufferUsageFlags::empty();
        usage.set(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT, self.work.bench.rerecord);
        let recorded = match slot.recorded {
            Some(old) => self.gpu.reset_pool_and_record(old, record),
            None => self.gpu.record_in(slot.pool, usage, None, record),
        }?;
        self.slots[slot_index].recorded = Some(recorded);
        Ok((recorded, cpu_ns))
    }

    fn draw(&self, commands: &mut Commands, slot: &FrameSlot) {
        for (index, constants) in (0..).zip(&self.constants) {
            commands.push(constants);
            match slot.statistics {
                Some((pool, _)) => commands.count(pool, index, |commands| commands.draw(0..6, 0..1)),
                None => commands.draw(0..6, 0..1),
            }
            if let Some((pool, _)) = slot.timestamps {
                commands.timestamp(pool, index);
            }
        }
    }
}
