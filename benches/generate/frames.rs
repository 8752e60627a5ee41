//! Frames that draw a scene, with culling and noise. The scene changes until every program has been used.

use std::ops::Range;

use ergscope_capture::{Result, Writer, schema};
use ergscope_model::{ErgKind, PassKind, ProgramId, SpanKind, Statistic};
use fastrand::Rng;

use crate::shaders::Programs;
use crate::{PART_ROWS, Rows, Shape};

const STAGES: [&str; 6] = ["Shadows", "Depth", "G-buffer", "Lighting", "Transparent", "Post"];
const PASS_ERGS: usize = 24;
/// How often each object of the scene is replaced, over the whole capture.
const SCENES: u64 = 30;

/// One draw or dispatch of the scene.
struct Object {
    program: u32,
    vertices: u64,
    invocations: u64,
    cost_ns: u64,
    args: String,
}

struct Generator<'a> {
    shape: &'a Shape,
    random: Rng,
    ergs: Rows<schema::Erg>,
    passes: Rows<schema::Pass>,
    /// Positions in `passes`.
    open: Vec<usize>,
    track: u32,
    now_ns: u64,
}

impl Generator<'_> {
    /// Programs are taken in turn.
    fn object(&mut self, programs: &Range<u32>, made: &mut u32, is_draw: bool) -> Object {
        let random = &mut self.random;
        let program = programs.start + *made % programs.len() as u32;
        *made += 1;
        let vertices = 3 * random.u64(1..20_000);
        let invocations = 64 * random.u64(1..4000);
        let args = if is_draw {
            let first = random.u32(..1 << 24);
            format!(
                r#"{{"index_count":{vertices},"instance_count":1,"first_index":{first},"vertex_offset":0}}"#
            )
        } else {
            format!(r#"{{"groups":[{},1,1]}}"#, invocations / 64)
        };
        Object { program, vertices, invocations, cost_ns: (500.0 * (4.0 * random.f64()).exp()) as u64, args }
    }

    fn innermost(&self) -> Option<u32> {
        self.open.last().map(|&row| self.passes.held[row].id)
    }

    fn begin(&mut self, kind: PassKind, name: String) {
        let id = self.passes.next_id();
        let track = self.track;
        let parent = self.innermost();
        let first_erg = self.ergs.next_id();
        self.open.push(self.passes.held.len());
        let start_ns = Some(self.now_ns);
        let duration_ns = None;
        let erg_count = 0;
        self.passes.held.push(schema::Pass {
            id,
            track,
            kind,
            name,
            parent,
            start_ns,
            duration_ns,
            first_erg,
            erg_count,
        });
        self.now_ns += self.random.u64(..600);
    }

    fn end_down_to(&mut self, depth: usize) {
        for row in self.open.drain(depth..).rev() {
            let pass = &mut self.passes.held[row];
            pass.duration_ns = pass.start_ns.map(|start_ns| self.now_ns - start_ns);
            pass.erg_count = self.ergs.next_id() - pass.first_erg;
        }
    }

    fn erg(&mut self, object: &Object, may_overlap: bool) {
        let random = &mut self.random;
        let is_draw = self.track == 0;
        let gpu_time_ns = object.cost_ns + random.u64(..object.cost_ns / 10);
        let overlap_ns = if may_overlap && random.u8(..10) == 0 { random.u64(..400) } else { 0 };
        let statistics = if is_draw {
            let pixels = object.invocations + random.u64(..object.invocations / 50);
            let vertices =
                [Statistic::Vertices, Statistic::VertexInvocations].map(|it| (it, object.vertices));
            let others =
                [(Statistic::Primitives, object.vertices / 3), (Statistic::PixelInvocations, pixels)];
            vertices.into_iter().chain(others).collect()
        } else {
            [(Statistic::ComputeInvocations, object.invocations)].into_iter().collect()
        };
        let (kind, name) =
            if is_draw { (ErgKind::Draw, "vkCmdDrawIndexed") } else { (ErgKind::Dispatch, "vkCmdDispatch") };
        self.ergs.held.push(schema::Erg {
            id: self.ergs.next_id(),
            track: self.track,
            kind,
            name: name.to_owned(),
            pass: self.innermost(),
            program: Some(ProgramId(object.program)),
            start_ns: Some(self.now_ns - overlap_ns),
            duration_ns: Some(gpu_time_ns + overlap_ns),
            gpu_time_ns: Some(gpu_time_ns),
            args: Some(object.args.clone()),
            statistics,
        });
        self.now_ns += gpu_time_ns;
    }

    fn submit(&mut self, objects: &[Object], writer: &mut Writer) -> Result<()> {
        self.begin(PassKind::Submit, "Submit".into());
        for (stage, objects) in
            STAGES.iter().zip(objects.chunks(objects.len().div_ceil(STAGES.len()).max(PASS_ERGS)))
        {
            self.begin(
                PassKind::Label,
                if self.track == 0 { (*stage).into() } else { format!("Async {stage}") },
            );
            (2..self.shape.depth).for_each(|depth| self.begin(PassKind::Label, format!("Level {depth}")));
            for (nth, objects) in objects.chunks(PASS_ERGS).enumerate() {
                let depth = self.open.len();
                let first_erg = self.ergs.next_id();
                if self.shape.depth > 1 {
                    self.begin(PassKind::Label, format!("Batch {nth}"));
                }
                for object in objects {
                    if self.random.u8(..10) > 0 && self.ergs.next_id() < self.shape.ergs {
                        self.erg(object, self.ergs.next_id() > first_erg);
                    }
                }
                self.end_down_to(depth);
                self.ergs.write(writer, PART_ROWS)?;
            }
            self.end_down_to(1);
        }
        self.end_down_to(0);
        self.passes.write(writer, PART_ROWS)
    }
}

/// Returns the end of the last frame.
pub fn write(writer: &mut Writer, shape: &Shape, programs: &Programs, random: Rng) -> Result<u64> {
    let (ergs, passes, open) = Default::default();
    let mut it = Generator { shape, random, ergs, passes, open, track: 0, now_ns: 0 };
    // Nine tenths of the work are draws, unless that leaves the other queues nothing.
    let beside = (shape.frame_ergs / 10 / (shape.queues - 1).max(1))
        .max(4)
        .min(shape.frame_ergs / shape.queues)
        .max(1);
    let drawn = shape.frame_ergs.saturating_sub(beside * (shape.queues - 1)).max(1);
    let mut draws = 0;
    let mut dispatches = 0;
    let mut object = |it: &mut Generator, queue: usize| match queue {
        0 => it.object(&programs.draws, &mut draws, true),
        _ => it.object(&programs.dispatches, &mut dispatches, false),
    };
    let of_queue =
        |queue| (0..if queue == 0 { drawn } else { beside }).map(|_| object(&mut it, queue)).collect();
    let mut scene: Vec<Vec<Object>> = (0..shape.queues as usize).map(of_queue).collect();

    let mut frames = Rows::default();
    let mut spans = Rows::default();
    let mut start_ns = 0;
    let mut replaced = 0;
    while it.ergs.next_id() < shape.ergs {
        let first_erg = it.ergs.next_id();
        let first_pass = it.passes.next_id();
        let mut end_ns = start_ns;
        for (track, objects) in (0..).zip(&scene) {
            let first = it.ergs.next_id();
            let called_ns = start_ns + u64::from(track) * 100;
            let late_ns = if track == 0 { 0 } else { it.random.u64(..u64::from(drawn) * 3000) };
            it.track = track;
            it.now_ns = called_ns + 1000 + late_ns;
            it.submit(objects, writer)?;
            end_ns = end_ns.max(it.now_ns);
            spans.held.push(schema::Span {
                track: shape.queues,
                name: "vkQueueSubmit".into(),
                start_ns: called_ns,
                duration_ns: 90,
                first_erg: Some(first),
                erg_count: Some(it.ergs.next_id() - first),
                kind: Some(SpanKind::Call),
                id: None,
            });
        }
        let hitch_ns = if it.random.u32(..2000) == 0 { 2 * (end_ns - start_ns) } else { 0 };
        let id = frames.next_id();
        let duration_ns = end_ns - start_ns + shape.idle_ns + hitch_ns;
        let erg_count = it.ergs.next_id() - first_erg;
        let pass_count = it.passes.next_id() - first_pass;
        let program_frame = None;
        frames.held.push(schema::Frame {
            id,
            start_ns,
            duration_ns,
            first_erg,
            erg_count,
            first_pass,
            pass_count,
            program_frame,
            disturbed: None,
            process: None,
        });
        start_ns += duration_ns;
        frames.write(writer, PART_ROWS)?;
        spans.write(writer, PART_ROWS)?;

        let due = u64::from(it.ergs.next_id()) * SCENES * u64::from(shape.frame_ergs) / u64::from(shape.ergs);
        for _ in std::mem::replace(&mut replaced, due)..due {
            let nth = it.random.u32(..drawn + beside * (shape.queues - 1));
            let (queue, at) = nth.checked_sub(drawn).map_or((0, nth), |nth| (1 + nth / beside, nth % beside));
            scene[queue as usize][at as usize] = object(&mut it, queue as usize);
        }
    }
    it.ergs.write(writer, 0)?;
    it.passes.write(writer, 0)?;
    frames.write(writer, 0)?;
    spans.write(writer, 0)?;
    Ok(start_ns)
}
