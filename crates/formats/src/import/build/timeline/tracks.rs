//! What a format says of its tracks and their processes, which it may learn only after their slices.

use std::collections::HashMap;

use ergscope_capture::builder::{NewProcess, NewTrack, ProcessHandle, TrackHandle};

use crate::Result;
use crate::import::build::Output;

/// What a file says of a process. Equal values stand for one process.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct ProcessInfo {
    /// Tells apart equal pids in different files, or on different machines.
    pub namespace: u64,
    pub pid: Option<u32>,
    pub program: Option<String>,
    pub rank: Option<u32>,
    /// What the format has added to the process's timestamps, to bring them onto the timeline's clock.
    pub clock_offset_ns: i64,
    /// The time since 1970 at which the process's clock read 0.
    pub clock_zero_unix_ns: Option<i64>,
}

impl ProcessInfo {
    pub fn of_pid(pid: impl TryInto<u32>) -> Self {
        Self { pid: pid.try_into().ok(), ..Self::default() }
    }
}

/// What a file says of a track.
#[derive(Debug, Clone, Default)]
pub struct TrackInfo {
    pub name: String,
    /// The number of its GPU, which makes it a queue. Without one, all of its slices are spans.
    pub gpu: Option<u32>,
    pub process: Option<ProcessInfo>,
    pub thread_id: Option<u64>,
    /// Where its events come from, if not from one thread or one queue.
    pub source: Option<&'static str>,
}

/// A track of the timeline.
#[derive(Default)]
pub struct Track {
    pub info: TrackInfo,
    pub has_slices: bool,
}

impl Track {
    pub fn is_queue(&self) -> bool {
        self.info.gpu.is_some()
    }
}

/// Adds the tracks that have slices to the capture, with their processes, and says whose the frames are. `origin_ns` is
/// the capture's start on the timeline's clock.
pub fn add_to_capture(
    tracks: &[Track],
    frame_process: Option<&ProcessInfo>,
    origin_ns: i64,
    out: &mut Output,
) -> Result<Vec<Option<TrackHandle>>> {
    let mut processes = HashMap::<ProcessInfo, ProcessHandle>::new();
    let mut process_handle = |process: &ProcessInfo, out: &mut Output| {
        *processes.entry(process.clone()).or_insert_with(|| add_process(process, origin_ns, out))
    };

    let mut handles = Vec::new();
    for Track { info, has_slices } in tracks {
        if !has_slices {
            handles.push(None);
            continue;
        }
        let plain = if info.gpu.is_some() {
            NewTrack::queue(&info.name, info.gpu)
        } else {
            NewTrack::thread(&info.name)
        };
        let process = info.process.as_ref().map(|process| process_handle(process, out));
        let track = NewTrack { process, thread_id: info.thread_id, source: info.source, ..plain };
        handles.push(Some(out.add_track(track)?));
    }
    out.frame_process = frame_process.map(|process| process_handle(process, out));
    Ok(handles)
}

fn add_process(process: &ProcessInfo, origin_ns: i64, out: &mut Output) -> ProcessHandle {
    let origin_clock_ns = origin_ns.saturating_sub(process.clock_offset_ns);
    let origin_unix_ns = process.clock_zero_unix_ns.and_then(|zero_ns| zero_ns.checked_add(origin_clock_ns));
    out.add_process(NewProcess {
        program: process.program.as_deref(),
        pid: process.pid,
        rank: process.rank,
        origin_clock_ns: origin_clock_ns.try_into().ok(),
        origin_unix_ns: origin_unix_ns.and_then(|ns| ns.try_into().ok()),
    })
}
