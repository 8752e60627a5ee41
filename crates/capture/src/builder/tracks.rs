//! Adds processes, and the tracks that belong to them.

use ergscope_model::TrackKind;

use super::{CaptureBuilder, ProcessHandle, TrackHandle, truncate_name};
use crate::{QueueEnd, schema};

/// What is known of a process. See [`schema::Process`] for the fields.
#[derive(Debug, Clone, Copy, Default)]
pub struct NewProcess<'a> {
    /// The program's path or name. Only the file name is kept.
    pub program: Option<&'a str>,
    pub pid: Option<u32>,
    pub rank: Option<u32>,
    pub origin_clock_ns: Option<u64>,
    pub origin_unix_ns: Option<u64>,
}

/// What is known of a track. See [`schema::Track`] for the fields.
#[derive(Debug, Clone, Copy)]
pub struct NewTrack<'a> {
    pub kind: TrackKind,
    pub name: &'a str,
    pub device: Option<u32>,
    pub process: Option<ProcessHandle>,
    pub thread_id: Option<u64>,
    pub parent: Option<TrackHandle>,
    pub source: Option<&'a str>,
}

impl<'a> NewTrack<'a> {
    /// A track on the CPU's side of the timeline.
    pub fn thread(name: &'a str) -> Self {
        let kind = TrackKind::Thread;
        Self { kind, name, device: None, process: None, thread_id: None, parent: None, source: None }
    }

    /// A track on the GPU's side of the timeline. `device` is the GPU's number within the capture.
    pub fn queue(name: &'a str, device: Option<u32>) -> Self {
        Self { kind: TrackKind::Queue, device, ..Self::thread(name) }
    }
}

impl CaptureBuilder {
    pub fn add_process(&mut self, process: NewProcess) -> ProcessHandle {
        let NewProcess { program, pid, rank, origin_clock_ns, origin_unix_ns } = process;
        let id = self.processes.next_id();
        // A folder could give away the user's name.
        let file_name = program.and_then(|path| path.rsplit(['/', '\\']).next());
        let program = file_name.map(|name| truncate_name(name).to_owned());
        let row = schema::Process { id, program, pid, rank, origin_clock_ns, origin_unix_ns };
        self.processes.rows_mut().push(row);
        ProcessHandle(id)
    }

    /// Gives access to a process for facts that arrive late, such as the capture's start after a trigger.
    pub fn process_mut(&mut self, process: ProcessHandle) -> &mut schema::Process {
        &mut self.processes.rows_mut()[process.index()]
    }

    pub fn processes(&self) -> &[schema::Process] {
        self.processes.rows()
    }

    pub fn add_track(&mut self, track: NewTrack) -> TrackHandle {
        let id = self.tracks.next_id();
        self.tracks.rows_mut().push(schema::Track {
            id,
            kind: track.kind,
            name: truncate_name(track.name).to_owned(),
            device: track.device,
            process: track.process.map(ProcessHandle::id),
            thread_id: track.thread_id,
            parent: track.parent.map(TrackHandle::id),
            source: track.source.map(str::to_owned),
        });
        self.queue_ends.push(QueueEnd::default());
        TrackHandle(id)
    }

    pub fn rename_track(&mut self, track: TrackHandle, name: &str) {
        truncate_name(name).clone_into(&mut self.tracks.rows_mut()[track.index()].name);
    }

    pub fn tracks(&self) -> &[schema::Track] {
        self.tracks.rows()
    }
}
