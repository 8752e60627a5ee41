//! Turns the records of all processes into the tables of one capture.

mod notices;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use ergscope_capture::{Result, Writer, schema};
use ergscope_model::{DeviceInfo, FrameSource, NoticeKind, SpanKind, TrackKind};
use ergscope_protocol::record::{Batch, Event, Record};
use ergscope_shader::SourceDir;

use self::notices::Costs;
use crate::counters::Counters;
use crate::crash::Crash;
use crate::cuda::Cuda;
use crate::listen::{Key, Process};
use crate::losses::Losses;
use crate::snapshots::Snapshots;
use crate::structures::Structures;
use crate::tables::Tables;
use crate::trigger::{Passed, State};
use crate::{frames, nesting};

/// How far the program got towards GPU work.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reached {
    #[default]
    Nothing,
    Instance,
    Device,
    Cuda,
    Work,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Progress {
    pub frames: u32,
    pub ergs: u32,
    pub program_ended: bool,
    pub state: State,
}

/// A queue or thread. It gets a row in the table when it first does something.
struct Source {
    name: String,
    track: Option<u32>,
}

#[derive(Default)]
pub struct Assembler {
    reached: Reached,
    tables: Tables,
    counters: Counters,
    crash: Crash,
    structures: Structures,
    snapshots: Snapshots,
    is_finished: bool,
    cuda: Cuda,
    sources: HashMap<Key, Source>,
    queues: HashMap<Key, (nesting::Queue, usize)>,
    device_numbers: HashMap<Key, usize>,
    swapchains: HashSet<Key>,
    last_swapchain: Option<Key>,
    frame_end: Option<String>,
    launch_ns: u64,
    /// Whether a trigger chooses the frames.
    is_gated: bool,
    has_cuda: bool,
    losses: Losses,
    costs: Costs,
}

impl Assembler {
    pub fn new(frame_range: Option<String>, frame_end: Option<String>) -> Self {
        Self { tables: Tables::new(u64::MAX), cuda: Cuda::new(frame_range), frame_end, ..Self::default() }
    }

    /// The capture starts now, or after a trigger with its first frame. Earlier samples are left out.
    pub fn start_clock(&mut self, launch_ns: u64, is_gated: bool) {
        self.launch_ns = launch_ns;
        self.is_gated = is_gated;
        self.tables.origin_ns = if is_gated { u64::MAX } else { launch_ns };
    }

    pub fn pass(&mut self, passed: Passed) {
        match passed {
            Passed::Record(process, record) => self.take(process, record),
            Passed::Resume { start_ns, is_presented } => {
                self.tables.origin_ns = self.tables.origin_ns.min(start_ns);
                self.tables.frames.resume(self.tables.since_origin(start_ns), is_presented);
                self.queues.values_mut().for_each(|(queue, _)| queue.resume());
            }
            // CUDA's rows refer to the ergs so far.
            Passed::TakeBack if self.has_cuda => {}
            Passed::TakeBack => {
                self.tables.take_back();
                self.counters.take_back();
                self.structures.take_back();
                self.tables.origin_ns = u64::MAX;
                self.reached = Reached::Device;
                (self.losses, self.costs, self.snapshots) = Default::default();
            }
        }
    }

    /// Also those that did no work.
    pub fn devices(&self) -> Vec<DeviceInfo> {
        self.tables.devices.iter().map(|device| device.info.clone()).collect()
    }

    pub fn reached(&self) -> Reached {
        if self.tables.rows.next_erg > 0 { Reached::Work } else { self.reached }
    }

    pub fn progress(&self) -> Progress {
        let ergs = self.tables.rows.next_erg + self.cuda.waiting_ergs();
        Progress { frames: self.tables.frames.count, ergs, ..Progress::default() }
    }

    /// Whether `--frame-end` has named something that never ran, in a program that ends no frames itself.
    pub fn lacks_frame_end(&self) -> bool {
        let has_frames = matches!(
            self.tables.frames.source,
            Some(FrameSource::NamedWork | FrameSource::Presents | FrameSource::Boundaries)
        );
        self.frame_end.is_some() && !has_frames
    }

    pub fn has_snapshots(&self) -> bool {
        self.snapshots.has_frame()
    }

    pub fn is_full(&self) -> bool {
        self.tables.is_full()
    }

    pub fn cuda_wants_hardware(&self) -> bool {
        self.cuda.wants_hardware
    }

    pub fn set_sampler(&mut self, process: Process) {
        self.counters.sampler = Some(process);
    }

    pub fn notice(&mut self, kind: NoticeKind, detail: String) {
        self.tables.notice(kind, detail, 1);
    }

    pub fn take(&mut self, process: Process, record: Record) {
        match record {
            Record::Process(_) => {}
            Record::Loaded => self.reached = self.reached.max(Reached::Instance),
            Record::Device { id, info, uuid } => {
                self.reached = self.reached.max(Reached::Device);
                self.device_numbers.insert((process, id), self.tables.add_device(info, uuid));
            }
            Record::Queue { id, device, name } => {
                self.sources.insert((process, id), Source { name, track: None });
                let device = self.device_numbers.get(&(process, device));
                self.queues.extend(device.map(|&device| ((process, id), (nesting::Queue::new(), device))));
            }
            Record::Thread { id, name, .. } => {
                drop(self.sources.insert((process, id), Source { name, track: None }))
            }
            Record::Module { id, spirv } => self.tables.programs.add_module((process, id), spirv),
            Record::Glsl { id, stage, text, extensions } => {
                self.tables.programs.add_glsl((process, id), stage, text, extensions)
            }
            Record::Codeless { id, key } => self.tables.programs.add_codeless((process, id), key),
            Record::Program { id, stages, executables } => {
                self.tables.programs.add_program((process, id), stages, &executables)
            }
            Record::Name { object, name } if self.structures.name((process, object), &name) => {}
            Record::Name { object, name } => self.name((process, object), name),
            Record::Span { thread, name, kind, start_ns, end_ns, .. } => {
                let Some(track) = self.track((process, thread), TrackKind::Thread) else { return };
                self.tables.add_span(track, (name.into_owned(), kind), start_ns, end_ns, 0..0);
            }
            Record::Submit { queue, number, at_ns, batches } => {
                self.submit((process, queue), number, at_ns, batches)
            }
            Record::QueueLabel { queue, name } => {
                if let Some((queue, _)) = self.queues.get_mut(&(process, queue)) {
                    queue.label(&mut self.tables.rows, name);
                }
            }
            Record::FrameEnd { swapchain, number, at_ns } => {
                self.end_frame(swapchain.map(|it| (process, it)), number, at_ns)
            }
            Record::Notice { kind, detail, count } if self.counters.sampler == Some(process) => {
                self.counters.notice(kind, detail, count)
            }
            Record::Notice { kind, detail, count } => self.tables.notice(kind, detail, count),
            Record::Cuda(activities) => {
                self.reached = self.reached.max(Reached::Cuda);
                if !std::mem::replace(&mut self.has_cuda, true) && self.is_gated {
                    self.tables.notice(NoticeKind::NoTrigger, "", 1);
                    if self.tables.origin_ns == u64::MAX {
                        self.tables.origin_ns = self.launch_ns;
                    }
                }
                activities
                    .into_iter()
                    .for_each(|activity| self.cuda.take(&mut self.tables, process, activity));
                if self.cuda.wants_hardware && self.tables.rows.next_erg == 0 {
                    self.counters.discard();
                }
            }
            Record::Counter { name, source, device } => {
                self.counters.add(name, source, self.tables.gpu(device))
            }
            Record::Samples { counter, samples } => {
                self.counters.add_samples(counter, samples, self.tables.origin_ns)
            }
            Record::Structure { id, bytes } => self.structures.add((process, id), bytes),
            Record::StructureDestroyed { id, at_ns } => self.structures.destroy((process, id), at_ns),
            Record::StructureBuilds(all) => {
                all.into_iter().for_each(|built| self.structures.built_unseen(process, built))
            }
            Record::Crash(loss) => {
                self.reached = Reached::Work;
                self.notice(NoticeKind::Crash, loss.cause.words().into());
                self.crash.lose(loss);
            }
            Record::Flushed
            | Record::EndsFrames
            | Record::KeyPressed
            | Record::Variant { .. }
            | Record::EditApplied { .. } => {}
        }
    }

    fn name(&mut self, key: Key, name: String) {
        let Some(source) = self.sources.get_mut(&key) else { return self.tables.programs.name(key, &name) };
        if let Some(track) = source.track {
            self.tables.tracks[track as usize].name.clone_from(&name);
        }
        source.name = name;
    }

    fn track(&mut self, key: Key, kind: TrackKind) -> Option<u32> {
        let source = self.sources.get_mut(&key)?;
        let device = self.queues.get(&key).map(|(_, device)| *device);
        Some(*source.track.get_or_insert_with(|| self.tables.add_track(kind, source.name.clone(), device)))
    }

    fn submit(&mut self, key: Key, number: u64, at_ns: u64, mut batches: Vec<Batch>) {
        let track = self.track(key, TrackKind::Queue);
        for batch in &mut batches {
            self.losses.take(batch);
            for (track, event) in batch.events.iter().filter_map(|event| Some((track?, event))) {
                if let Event::Barriers { ref name, count, start_ns, end_ns } = *event {
                    let name = if count == 1 { name.to_string() } else { format!("{count} barriers") };
                    self.tables.add_span(track, (name, SpanKind::Barrier), start_ns, end_ns, 0..0);
                }
            }
        }
        let Some(((queue, device), track)) = self.queues.get_mut(&key).zip(track) else { return };
        self.reached = Reached::Work;
        let Tables { rows, programs, devices, frames, origin_ns, .. } = &mut self.tables;
        let first_row = rows.ergs.len();
        let first_pass_row = rows.passes.len();
        self.structures.catch_up(at_ns, rows.next_erg);
        let mut end_ns = at_ns.saturating_sub(*origin_ns);
        for mut batch in batches {
            rebase(&mut batch, *origin_ns);
            end_ns = end_ns.max(batch.end_ns.unwrap_or(0));
            let first = rows.next_erg;
            let progress = std::mem::take(&mut batch.progress);
            for (position, built) in std::mem::take(&mut batch.structure_builds) {
                self.structures.built(key.0, first + position, built);
            }
            if let Some(taken) = batch.snapshots.take() {
                frames.disturb(taken.read_ns.saturating_sub(*origin_ns));
                self.snapshots.add(key.0, first, *taken);
            }
            let disturbed_until_ns = batch.disturbed_until_ns;
            let untimed_passes = rows.untimed_passes;
            queue.batch(rows, track, batch, |program| programs.id((key.0, program)));
            if let Some(ns) = disturbed_until_ns.map(|ns| ns.saturating_sub(*origin_ns)) {
                frames.disturb(ns);
                end_ns = end_ns.max(ns);
                rows.untimed_passes = untimed_passes;
            }
            self.crash.add(first..rows.next_erg, progress);
        }

        let device = &mut devices[*device];
        let ergs = &rows.ergs[first_row..];
        *device.ergs.get_or_insert(0) += ergs.len() as u64;
        self.costs.add(&device.info, ergs);
        let passes = &rows.passes[first_pass_row..];
        let is_named = self.frame_end.as_ref().is_some_and(|wanted| frames::holds(ergs, passes, wanted));
        let source = if is_named { FrameSource::NamedWork } else { FrameSource::Submits };
        frames.end(source, rows, end_ns, self.is_gated.then_some(number));
    }

    fn end_frame(&mut self, swapchain: Option<Key>, number: u64, at_ns: u64) {
        self.reached = Reached::Work;
        if let Some(swapchain) = swapchain {
            // A new swapchain may be the old window resized. Going back to an older one cannot be.
            let is_known = !self.swapchains.insert(swapchain);
            if self.last_swapchain.replace(swapchain) != Some(swapchain) && is_known {
                self.tables.notice(NoticeKind::SeveralPresenters, "", 1);
            }
        }
        let source = if swapchain.is_some() { FrameSource::Presents } else { FrameSource::Boundaries };
        let end_ns = self.tables.since_origin(at_ns);
        self.tables.frames.end(source, &mut self.tables.rows, end_ns, self.is_gated.then_some(number));
    }

    /// Takes in what has been held back for records that might still come.
    pub fn finish(&mut self, disassembler: impl FnOnce() -> Option<PathBuf>, source_dir: &SourceDir) {
        self.cuda.finish(&mut self.tables, disassembler);
        if let Some((why, count)) = self.tables.programs.compile_glsl() {
            self.tables.notice(NoticeKind::NotCompiled, why, count);
        }
        self.tables.programs.finish(source_dir);
        self.is_finished = true;
    }

    /// Writes all that has been taken, and sets a checkpoint.
    pub fn write(&mut self, writer: &mut Writer) -> Result<()> {
        self.cuda.release_settled(&mut self.tables);
        self.tables.write(writer)?;
        self.counters.write(writer)?;
        self.crash.write(writer)?;
        if self.is_finished {
            self.snapshots.write(writer)?;
        }
        self.structures.write(writer, self.tables.origin_ns)?;
        writer.replace(&self.notices().into_iter().map(schema::Notice::from).collect::<Vec<_>>())?;
        writer.checkpoint()
    }
}

fn rebase(batch: &mut Batch, origin_ns: u64) {
    let in_events = batch.events.iter_mut().flat_map(|event| match event {
        Event::Erg { start_end_ns: Some((start, end)), .. } => [Some(start), Some(end)],
        Event::Erg { start_end_ns: None, .. } | Event::Barriers { .. } | Event::OverrideTag(_) => {
            [None, None]
        }
        Event::Begin { at_ns, .. } | Event::End { at_ns, .. } => [at_ns.as_mut(), None],
    });
    for ns in in_events.flatten().chain(&mut batch.start_ns).chain(&mut batch.end_ns) {
        *ns = ns.saturating_sub(origin_ns);
    }
}
