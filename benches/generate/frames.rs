//! Generates frames that draw a scene, with culling and noise. The scene changes until every program has been used.

use std::iter::Cycle;
use std::vec::IntoIter;

use ergscope_capture::builder::{NewErg, NewFrame, NewSpan, NewTrack, TrackHandle};
use ergscope_capture::{CaptureBuilder, Result, Writer};
use ergscope_model::{ErgKind, PassKind, ProgramId, SpanKind, Statistic};
use fastrand::Rng;

use crate::Shape;
use crate::shaders::Programs;

const STAGES: [&str; 6] = ["Shadows", "Depth", "G-buffer", "Lighting", "Transparent", "Post"];
/// The objects of one innermost pass.
const BATCH_OBJECTS: usize = 24;
/// How often each object of the scene is replaced, over the whole capture.
const SCENES: u64 = 30;
/// One frame in this many takes three times as long.
const FRAMES_PER_HITCH: u32 = 2000;
const THREADS_PER_GROUP: u64 = 64;
const SUBMIT_CALL_NS: u64 = 90;
const BETWEEN_SUBMITS_NS: u64 = 100;
/// The time from a submit's call to the start of its work.
const SUBMIT_LATENCY_NS: u64 = 1000;

/// One draw or dispatch of the scene.
struct Object {
    is_draw: bool,
    program: ProgramId,
    vertices: u64,
    invocations: u64,
    cost_ns: u64,
    args: String,
}

/// A queue, and the objects that it runs in each frame. The first queue draws, and the others dispatch.
struct Queue {
    track: TrackHandle,
    objects: Vec<Object>,
}

struct Generator<'a> {
    builder: &'a mut CaptureBuilder,
    writer: &'a mut Writer,
    shape: &'a Shape,
    random: Rng,
    /// New objects take these programs in rotation.
    draw_programs: Cycle<IntoIter<ProgramId>>,
    dispatch_programs: Cycle<IntoIter<ProgramId>>,
    /// The time on the queue that is being generated.
    now_ns: u64,
}

impl Generator<'_> {
    fn new_object(&mut self, is_draw: bool) -> Object {
        let programs = if is_draw { &mut self.draw_programs } else { &mut self.dispatch_programs };
        let program = programs.next().expect("ten shaders make a program of each kind");
        let vertices = 3 * self.random.u64(1..20_000);
        let invocations = THREADS_PER_GROUP * self.random.u64(1..4000);
        let args = if is_draw {
            let first = self.random.u32(..1 << 24);
            format!(
                r#"{{"index_count":{vertices},"instance_count":1,"first_index":{first},"vertex_offset":0}}"#
            )
        } else {
            format!(r#"{{"groups":[{},1,1]}}"#, invocations / THREADS_PER_GROUP)
        };
        // Costs are spread evenly on a logarithmic scale, from 0.5 to 27 µs.
        let cost_ns = (500.0 * (4.0 * self.random.f64()).exp()) as u64;
        Object { is_draw, program, vertices, invocations, cost_ns, args }
    }

    /// Nine tenths of the objects are draws, unless that leaves the other queues nothing.
    fn new_scene(&mut self) -> Vec<Queue> {
        let Shape { frame_ergs, queues, .. } = *self.shape;
        let dispatches = (frame_ergs / 10 / (queues - 1).max(1)).max(4).min(frame_ergs / queues).max(1);
        let draws = frame_ergs.saturating_sub(dispatches * (queues - 1)).max(1);

        let new_queue = |number: u32| {
            let track = self.builder.add_track(NewTrack::queue(&format!("Queue {number}"), Some(0)));
            let count = if number == 0 { draws } else { dispatches };
            Queue { track, objects: (0..count).map(|_| self.new_object(number == 0)).collect() }
        };
        (0..queues).map(new_queue).collect()
    }

    fn replace_random_object(&mut self, scene: &mut [Queue]) {
        let count: usize = scene.iter().map(|queue| queue.objects.len()).sum();
        let position = self.random.u32(..count as u32) as usize;
        if let Some(object) = scene.iter_mut().flat_map(|queue| &mut queue.objects).nth(position) {
            *object = self.new_object(object.is_draw);
        }
    }

    /// A pass spends up to 600 ns before its first work.
    fn begin_pass(&mut self, track: TrackHandle, kind: PassKind, name: &str) {
        self.builder.begin_pass(track, kind, name, Some(self.now_ns));
        self.now_ns += self.random.u64(..600);
    }

    fn end_passes_down_to(&mut self, depth: usize) {
        while self.builder.pass_depth() > depth {
            self.builder.end_pass(Some(self.now_ns));
        }
    }

    /// One erg in ten starts before the one before it has ended, if it `may_overlap`.
    fn add_erg(&mut self, track: TrackHandle, object: &Object, may_overlap: bool) {
        let random = &mut self.random;
        let gpu_time_ns = object.cost_ns + random.u64(..object.cost_ns / 10);
        let overlap_ns = if may_overlap && random.u8(..10) == 0 { random.u64(..400) } else { 0 };
        let start_end_ns = Some((self.now_ns - overlap_ns, self.now_ns + gpu_time_ns));
        self.now_ns += gpu_time_ns;

        let erg = if object.is_draw {
            let pixels = object.invocations + random.u64(..object.invocations / 50);
            let counts = [
                (Statistic::Vertices, object.vertices),
                (Statistic::VertexInvocations, object.vertices),
                (Statistic::Primitives, object.vertices / 3),
                (Statistic::PixelInvocations, pixels),
            ];
            let statistics = counts.into_iter().collect();
            NewErg { statistics, ..NewErg::new(ErgKind::Draw, "vkCmdDrawIndexed", start_end_ns) }
        } else {
            let statistics = [(Statistic::ComputeInvocations, object.invocations)].into_iter().collect();
            NewErg { statistics, ..NewErg::new(ErgKind::Dispatch, "vkCmdDispatch", start_end_ns) }
        };
        self.builder
            .add_erg(track, NewErg { program: Some(object.program), args: Some(&object.args), ..erg });
    }

    /// Adds the objects that survive culling, which takes one in ten.
    fn add_batch(&mut self, track: TrackHandle, number: usize, objects: &[Object]) -> Result<()> {
        let depth = self.builder.pass_depth();
        let first_erg = self.builder.next_erg();
        if self.shape.depth > 1 {
            self.begin_pass(track, PassKind::Label, &format!("Batch {number}"));
        }
        for object in objects {
            if self.random.u8(..10) > 0 && self.builder.next_erg() < self.shape.ergs {
                self.add_erg(track, object, self.builder.next_erg() > first_erg);
            }
        }
        self.end_passes_down_to(depth);
        self.builder.write_full_parts(Some(self.writer))
    }

    fn add_submit(&mut self, Queue { track, objects }: &Queue) -> Result<()> {
        self.begin_pass(*track, PassKind::Submit, "Submit");
        let stage_objects = objects.len().div_ceil(STAGES.len()).max(BATCH_OBJECTS);
        for (stage, objects) in STAGES.iter().zip(objects.chunks(stage_objects)) {
            let prefix = if objects[0].is_draw { "" } else { "Async " };
            self.begin_pass(*track, PassKind::Label, &format!("{prefix}{stage}"));
            for depth in 2..self.shape.depth {
                self.begin_pass(*track, PassKind::Label, &format!("Level {depth}"));
            }
            for (number, batch) in objects.chunks(BATCH_OBJECTS).enumerate() {
                self.add_batch(*track, number, batch)?;
            }
            self.end_passes_down_to(1);
        }
        self.end_passes_down_to(0);
        self.builder.write_full_parts(Some(self.writer))
    }

    /// Returns the frame's end.
    fn add_frame(&mut self, scene: &[Queue], thread: TrackHandle, start_ns: u64) -> Result<u64> {
        // The other queues start at some time during the draws, which take over 3 µs each.
        let max_delay_ns = scene[0].objects.len() as u64 * 3000;
        let mut work_end_ns = start_ns;
        for (number, queue) in (0..).zip(scene) {
            let first_erg = self.builder.next_erg();
            let called_ns = start_ns + number * BETWEEN_SUBMITS_NS;
            let delay_ns = if number == 0 { 0 } else { self.random.u64(..max_delay_ns) };
            self.now_ns = called_ns + SUBMIT_LATENCY_NS + delay_ns;
            self.add_submit(queue)?;
            work_end_ns = work_end_ns.max(self.now_ns);

            let call = NewSpan::new(SpanKind::Call, "vkQueueSubmit", called_ns, called_ns + SUBMIT_CALL_NS);
            self.builder.add_span(thread, NewSpan { launched: first_erg..self.builder.next_erg(), ..call });
        }

        let is_hitch = self.random.u32(..FRAMES_PER_HITCH) == 0;
        let hitch_ns = if is_hitch { 2 * (work_end_ns - start_ns) } else { 0 };
        let end_ns = work_end_ns + self.shape.idle_ns + hitch_ns;
        self.builder.end_frame(NewFrame::new(start_ns, end_ns));
        Ok(end_ns)
    }
}

/// Returns the end of the last frame.
pub fn generate(
    builder: &mut CaptureBuilder,
    writer: &mut Writer,
    shape: &Shape,
    programs: Programs,
    random: Rng,
) -> Result<u64> {
    let mut generator = Generator {
        builder,
        writer,
        shape,
        random,
        draw_programs: programs.draws.into_iter().cycle(),
        dispatch_programs: programs.dispatches.into_iter().cycle(),
        now_ns: 0,
    };
    let mut scene = generator.new_scene();
    let thread = generator.builder.add_track(NewTrack::thread("Render"));

    let mut now_ns = 0;
    let mut replaced_objects = 0;
    while generator.builder.next_erg() < shape.ergs {
        now_ns = generator.add_frame(&scene, thread, now_ns)?;

        let ergs_so_far = u64::from(generator.builder.next_erg());
        let due = ergs_so_far * SCENES * u64::from(shape.frame_ergs) / u64::from(shape.ergs);
        while replaced_objects < due {
            generator.replace_random_object(&mut scene);
            replaced_objects += 1;
        }
    }
    Ok(now_ns)
}
