//! Every draw that the device has, each for a tile of its own.

use anyhow::Result;
use vulkanalia::vk::{BufferUsageFlags as Usage, ImageLayout as Layout};

use crate::cases::tile_pass;
use crate::gpu::{
    Attachment, Buffer, Capability, Commands, Gpu, GraphicsDescription, Image, Pass, Pipeline, Subpass,
    word_bytes,
};
use crate::quad::{Quad, shaded_by};

/// The `xfb_stride` in `feedback.vert`.
const VERTEX_BYTES: u32 = 8;
const TILES: u32 = 12;

type Draw = Box<dyn Fn(&mut Commands)>;

pub struct Draws {
    pass: Pass,
    tiles: Pipeline,
    indices: Buffer,
    draws: Vec<Draw>,
    feedback: Option<Feedback>,
}

struct Feedback {
    second_pass: Pass,
    pipeline: Pipeline,
    vertices: Buffer,
    counter: Buffer,
}

impl Draws {
    pub fn new(gpu: &Gpu, output: Image) -> Result<Self> {
        let words = |name, words: &[u32], usage| gpu.host_buffer_for(name, &word_bytes(words), usage);
        let arguments = |name, values| words(name, values, Usage::INDIRECT_BUFFER);
        let whole = arguments("Whole", &[6, 1, 0, 0, 0])?;
        let mut draws: Vec<Draw> = vec![
            Box::new(|commands| commands.draw(0..6, 0..1)),
            Box::new(|commands| commands.draw_indexed(0..6, 0..1)),
            Box::new(move |commands| commands.draw_indirect(whole, 0)),
            Box::new(move |commands| commands.draw_indexed_indirect(whole)),
        ];
        if gpu.has(Capability::IndirectCount) {
            let count = arguments("Count", &[2])?;
            let halves = arguments("Halves", &[3, 1, 0, 0, 3, 1, 3, 0])?;
            let indexed = arguments("Indexed halves", &[3, 1, 0, 0, 0, 3, 1, 3, 0, 0])?;
            draws.push(Box::new(move |commands| commands.draw_indirect_count(halves, count)));
            draws.push(Box::new(move |commands| commands.draw_indexed_indirect_count(indexed, count)));
        }
        if gpu.has(Capability::MultiDraw) {
            draws.push(Box::new(|commands| commands.draw_multi()));
            draws.push(Box::new(|commands| commands.draw_multi_indexed()));
        }
        if gpu.has(Capability::ConditionalRendering) {
            let predicate = words("Predicate", &[1], Usage::CONDITIONAL_RENDERING_EXT)?;
            draws.push(Box::new(move |commands| {
                commands.if_nonzero(predicate, |commands| commands.draw(0..6, 0..1))
            }));
        }
        let (pass, tiles) = tile_pass(gpu, Attachment::loaded(output, Layout::TRANSFER_DST_OPTIMAL))?;
        let indices = words("Indices", &[0, 1, 2, 3, 4, 5], Usage::INDEX_BUFFER)?;
        let feedback = gpu.draws_from_feedback().then(|| Feedback::new(gpu, output)).transpose()?;
        Ok(Self { pass, tiles, indices, draws, feedback })
    }

    pub fn record(&self, commands: &mut Commands) {
        commands.pass(&self.pass, |commands| {
            commands.clear_attachment(4, [1.0, 0.9, 0.2, 1.0]);
            commands.bind(self.tiles);
            commands.bind_indices(self.indices);
            for (index, draw) in (0..).zip(&self.draws) {
                Quad::tile(index, TILES).push(commands);
                draw(commands);
            }
            if let Some(Feedback { pipeline, vertices, counter, .. }) = self.feedback {
                commands.bind(pipeline);
                commands.capture_vertices(vertices, counter, |commands| Quad::tile(9, TILES).draw(commands));
            }
        });
        if let Some(Feedback { second_pass, counter, .. }) = &self.feedback {
            commands.barrier2();
            commands.pass(second_pass, |commands| {
                commands.bind(self.tiles);
                Quad::tile(10, TILES).push(commands);
                commands.draw_byte_count(*counter, VERTEX_BYTES);
            });
        }
    }
}

impl Feedback {
    fn new(gpu: &Gpu, output: Image) -> Result<Self> {
        let loaded = Attachment::loaded(output, Layout::TRANSFER_SRC_OPTIMAL).output();
        let second_pass = gpu.pass("Second pass", &[loaded], &[Subpass::COLOR])?;
        let graphics = GraphicsDescription { vertex: "feedback.vert", ..shaded_by("cheap.frag") };
        let counter_usage = Usage::TRANSFORM_FEEDBACK_COUNTER_BUFFER_EXT | Usage::INDIRECT_BUFFER;
        Ok(Self {
            pipeline: gpu.graphics_pipeline("Feedback", &second_pass.target(0), graphics)?,
            vertices: gpu.buffer(
                "Captured",
                (6 * VERTEX_BYTES).into(),
                Usage::TRANSFORM_FEEDBACK_BUFFER_EXT,
            )?,
            counter: gpu.buffer("Counter", 4, counter_usage)?,
            second_pass,
        })
    }
}
