//! Turns the records of all processes into the tables of one capture.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::mem::take;

use ergscope_capture::{Result, Writer, schema};
use ergscope_model::{DeviceInfo, FrameSource, NoticeKind, Timing, TrackKind};
use ergscope_probe::record::{Batch, Event, ObjectId, Record};

use crate::listen::Process;
use crate::nesting::{self, Rows};
use crate::programs::Programs;

const PART_ROWS: usize = 256 * 1024;
/// A stamp costs about 0.6 µs on the GPUs measured, which is much of an erg below this.
const TINY_ERG_NS: u64 = 2000;
const STAMP_NS: u64 = 600;

pub type Key = (Process, ObjectId);

/// How far the program got towards GPU work.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reached {
    #[default]
    Nothing,
    Instance,
    Device,
    Work,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Progress {
    pub frames: u32,
    pub ergs: u32,
    pub program_ended: bool,
}

/// A queue or thread. It gets a row in the table when it first does something.
struct Source {
    name: String,
    track: Option<u32>,
}

struct Device {
    info: DeviceInfo,
    /// `None` until it has been given work.
    ergs: Option<u64>,
}

#[derive(Default)]
struct Frames {
    rows: Vec<schema::Frame>,
    count: u32,
    start_ns: u64,
    first_erg: u32,
    first_pass: u32,
}

impl Frames {
    fn end(&mut self, rows: &Rows, end_ns: u64) {
        let Self { count: id, start_ns, first_erg, first_pass, .. } = *self;
        let (erg_count, pass_count) = (rows.next_erg - first_erg, rows.next_pass - first_pass);
        let duration_ns = end_ns.saturating_sub(start_ns);
        self.rows.push(schema::Frame {
            id,
            start_ns,
            duration_ns,
            first_erg,
            erg_count,
            first_pass,
            pass_count,
        });
        (self.count, self.start_ns) = (id + 1, start_ns + duration_ns);
        (self.first_erg, self.first_pass) = (rows.next_erg, rows.next_pass);
    }
}

#[derive(Default)]
pub struct Assembler {
    origin_ns: u64,
    reached: Reached,
    rows: Rows,
    spans: Vec<schema::Span>,
    tracks: Vec<schema::Track>,
    sources: HashMap<Key, Source>,
    queues: HashMap<Key, (nesting::Queue, usize)>,
    devices: Vec<Device>,
    device_numbers: HashMap<Key, usize>,
    programs: Programs,
    /// Submits, until the first present shows that the program has real frames.
    frames: Frames,
    swapchains: HashSet<Key>,
    last_swapchain: Option<Key>,
    /// Whether submits that have been written as frames must be taken back.
    frames_stale: bool,
    notices: BTreeMap<(NoticeKind, String), u64>,
    stamped_ns: u64,
    tiny_ergs: u64,
}

impl Assembler {
    pub fn new(origin_ns: u64) -> Self {
        Self { origin_ns, ..Self::default() }
    }

    pub fn reached(&self) -> Reached {
        self.reached
    }

    pub fn progress(&self) -> Progress {
        Progress { frames: self.frames.count, ergs: self.rows.next_erg, program_ended: false }
    }

    pub fn is_full(&self) -> bool {
        self.rows.ergs.len().max(self.rows.passes.len()).max(self.spans.len()) >= PART_ROWS
    }

    pub fn take(&mut self, process: Process, record: Record) {
        match record {
            Record::Loaded => self.reached = self.reached.max(Reached::Instance),
            Record::Device { id, info } => {
                self.reached = self.reached.max(Reached::Device);
                self.device_numbers.insert((process, id), self.devices.len());
                self.devices.push(Device { info, ergs: None });
            }
            Record::Queue { id, device, name } => {
                self.sources.insert((process, id), Source { name, track: None });
                let device = self.device_numbers.get(&(process, device));
                self.queues.extend(device.map(|&device| ((process, id), (nesting::Queue::new(), device))));
            }
            Record::Thread { id, name } => {
                drop(self.sources.insert((process, id), Source { name, track: None }))
            }
            Record::Module { id, spirv } => self.programs.add_module((process, id), spirv),
            Record::Program { id, stages } => self.programs.add_program((process, id), stages),
            Record::Name { object, name } => self.name((process, object), name),
            Record::Span { thread, name, start_ns, end_ns } => {
                let Some(track) = self.track((process, thread), TrackKind::Thread) else { return };
                let duration_ns = end_ns.saturating_sub(start_ns);
                let start_ns = start_ns.saturating_sub(self.origin_ns);
                self.spans.push(schema::Span { track, name: name.into_owned(), start_ns, duration_ns });
            }
            Record::Submit { queue, at_ns, batches } => self.submit((process, queue), at_ns, batches),
            Record::QueueLabel { queue, name } => {
                if let Some((queue, _)) = self.queues.get_mut(&(process, queue)) {
                    queue.label(&mut self.rows, name);
                }
            }
            Record::Present { swapchain, at_ns } => self.present((process, swapchain), at_ns),
            Record::Notice { kind, detail, count } => {
                *self.notices.entry((kind, detail)).or_default() += count
            }
            Record::Settled => {}
        }
    }

    fn name(&mut self, key: Key, name: String) {
        let Some(source) = self.sources.get_mut(&key) else { return self.programs.name(key, &name) };
        if let Some(track) = source.track {
            self.tracks[track as usize].name.clone_from(&name);
        }
        source.name = name;
    }

    fn track(&mut self, key: Key, kind: TrackKind) -> Option<u32> {
        let source = self.sources.get_mut(&key)?;
        Some(*source.track.get_or_insert_with(|| {
            let id = self.tracks.len() as u32;
            self.tracks.push(schema::Track { id, kind, name: source.name.clone() });
            id
        }))
    }

    fn submit(&mut self, key: Key, at_ns: u64, batches: Vec<Batch>) {
        let track = self.track(key, TrackKind::Queue);
        let Some(((queue, device), track)) = self.queues.get_mut(&key).zip(track) else { return };
        self.reached = Reached::Work;
        let first_row = self.rows.ergs.len();
        let mut end_ns = at_ns.saturating_sub(self.origin_ns);
        for mut batch in batches {
            rebase(&mut batch, self.origin_ns);
            end_ns = end_ns.max(batch.end_ns.unwrap_or(0));
            queue.batch(&mut self.rows, track, batch, |program| self.programs.id((key.0, program)));
        }

        let (device, ergs) = (&mut self.devices[*device], &self.rows.ergs[first_row..]);
        *device.ergs.get_or_insert(0) += ergs.len() as u64;
        if device.info.timing == Timing::Erg && !device.info.software {
            for gpu_time_ns in ergs.iter().filter_map(|erg| erg.gpu_time_ns) {
                self.stamped_ns += gpu_time_ns;
                self.tiny_ergs += u64::from(gpu_time_ns < TINY_ERG_NS);
            }
        }
        if self.last_swapchain.is_none() {
            self.end_frame(end_ns);
        }
    }

    fn present(&mut self, swapchain: Key, at_ns: u64) {
        self.reached = Reached::Work;
        match self.last_swapchain.replace(swapchain) {
            None => (self.frames, self.frames_stale) = (Frames::default(), true),
            // A new swapchain may be the old window resized. Going back to an older one cannot be.
            Some(last) if last != swapchain && self.swapchains.contains(&swapchain) => {
                *self.notices.entry((NoticeKind::SeveralPresenters, String::new())).or_default() += 1;
            }
            Some(_) => {}
        }
        self.swapchains.insert(swapchain);
        self.end_frame(at_ns.saturating_sub(self.origin_ns));
    }

    fn end_frame(&mut self, end_ns: u64) {
        self.frames.end(&self.rows, end_ns);
        self.rows.unnamed.clear();
    }

    /// Writes all that has been taken, and sets a checkpoint.
    pub fn write(&mut self, writer: &mut Writer) -> Result<()> {
        self.programs.write(writer)?;
        writer.append(&take(&mut self.rows.ergs))?;
        writer.append(&take(&mut self.rows.passes))?;
        writer.append(&take(&mut self.spans))?;
        let frames = take(&mut self.frames.rows);
        if take(&mut self.frames_stale) {
            writer.replace(&frames)?
        } else {
            writer.append(&frames)?
        }
        writer.replace(&self.tracks)?;
        writer.replace(&self.notice_rows())?;

        let about = writer.about();
        about.frames_from =
            if self.last_swapchain.is_some() { FrameSource::Presents } else { FrameSource::Submits };
        for device in self.devices.iter().filter(|device| device.ergs.is_some()) {
            if !about.devices.contains(&device.info) {
                about.devices.push(device.info.clone());
            }
        }
        writer.checkpoint()
    }

    fn notice_rows(&self) -> Vec<schema::Notice> {
        let ergs_in =
            |timing| self.devices.iter().filter(|it| it.info.timing == timing).filter_map(|it| it.ergs).sum();
        // Tiny ergs matter once their stamps are a twentieth of all that was measured.
        let tiny_ergs = if self.tiny_ergs * STAMP_NS * 20 > self.stamped_ns { self.tiny_ergs } else { 0 };
        let own = [
            (NoticeKind::IsolatedTiming, "", ergs_in(Timing::Isolated)),
            (NoticeKind::PassTiming, "", ergs_in(Timing::Pass)),
            (NoticeKind::UntimedPasses, "", self.rows.untimed_passes),
            (NoticeKind::TinyErgs, "", tiny_ergs),
            (NoticeKind::UnbalancedLabels, "", self.rows.unbalanced),
            (NoticeKind::Untimed, "the driver's timestamps ran backwards", self.rows.backwards),
        ];
        let reported = self.notices.iter().map(|((kind, detail), count)| (*kind, detail.as_str(), *count));
        let notices = own.into_iter().chain(reported).filter(|(_, _, count)| *count > 0);
        let notices = notices.map(|(kind, detail, count)| kind.notice(detail, count));
        notices
            .map(|notice| schema::Notice { code: notice.code, message: notice.message, count: notice.count })
            .collect()
    }
}

fn rebase(batch: &mut Batch, origin_ns: u64) {
    let in_events = batch.events.iter_mut().flat_map(|event| match event {
        Event::Erg { start_end_ns: Some((start, end)), .. } => [Some(start), Some(end)],
        Event::Erg { start_end_ns: None, .. } => [None, None],
        Event::Begin { at_ns, .. } | Event::End { at_ns, .. } => [at_ns.as_mut(), None],
    });
    for ns in in_events.flatten().chain(&mut batch.start_ns).chain(&mut batch.end_ns) {
        *ns = ns.saturating_sub(origin_ns);
    }
}
