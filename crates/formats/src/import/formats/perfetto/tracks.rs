//! Names the tracks of track events, and tells which hold GPU work.

use std::collections::HashMap;

use super::proto::{Text, Thread, Track, TrackCounter, text};
use crate::import::build::{Output, ProcessInfo, Timeline, TrackInfo};
use crate::{Options, Result};

const MAX_ANCESTORS: usize = 16;

/// The scope within which begins and ends are paired.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Lane {
    Track(u64),
    Thread(u64),
    /// The hash of a legacy event's id and name.
    Async(u64),
}

impl Lane {
    pub fn thread(pid: i32, tid: i64) -> Self {
        Self::Thread((u64::from(pid as u32) << 32) | u64::from(tid as u32))
    }
}

#[derive(Default)]
pub struct Tracks {
    /// The memory that the descriptors and names take, roughly.
    pub bytes: usize,
    described: HashMap<u64, Described>,
    thread_names: HashMap<Lane, Text>,
    /// The timeline's tracks, by their name and by the lane or its parent.
    made: HashMap<(String, Option<Lane>), u32>,
}

/// A track's descriptor, and the memory that is counted for it.
struct Described {
    track: Track,
    bytes: usize,
}

fn own_name(track: &Track) -> Option<&Text> {
    track.name.as_ref().or(track.static_name.as_ref()).or(track.atrace_name.as_ref())
}

/// Whether a name is that of a GPU's track. Many threads have "GPU" in their names because they feed it, so a thread's
/// name must say no more than a queue's.
fn names_gpu(name: &str, is_thread: bool) -> bool {
    let mut words = name.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty());
    let is_plain =
        words.clone().all(|word| ["gpu", "queue", "stream", "graphics", "compute", "copy"].contains(&word));
    words.any(|word| word == "gpu") && (is_plain || !is_thread)
}

impl Tracks {
    pub fn name_thread(&mut self, thread: &Thread) {
        if let Some(name) = &thread.name {
            let before = self.thread_names.insert(Lane::thread(thread.pid, thread.tid), name.clone());
            self.bytes = self.bytes + name.len() + 64 - before.map_or(0, |old_name| old_name.len() + 64);
        }
    }

    pub fn describe(&mut self, mut track: Track, bytes: usize) {
        // A later descriptor need not repeat the name.
        let known = self.described.get(&track.uuid).and_then(|entry| own_name(&entry.track));
        track.name = own_name(&track).or(known).cloned();
        if let Some(thread) = &track.thread {
            self.name_thread(&Thread { name: thread.name.clone().or(track.name.clone()), ..*thread });
        }
        let bytes = bytes + track.name.as_ref().map_or(0, Vec::len) + size_of::<Track>();
        self.bytes += bytes;
        self.bytes -=
            self.described.insert(track.uuid, Described { track, bytes }).map_or(0, |entry| entry.bytes);
    }

    /// The lane of a track. One thread can have several descriptors, which share a lane.
    pub fn lane(&self, uuid: u64) -> Lane {
        let thread = self.described.get(&uuid).and_then(|entry| entry.track.thread.as_ref());
        thread.map_or(Lane::Track(uuid), |descriptor| Lane::thread(descriptor.pid, descriptor.tid))
    }

    pub fn counter(&self, uuid: u64) -> Option<&TrackCounter> {
        self.described.get(&uuid)?.track.counter.as_ref()
    }

    /// A track's name with those of its parents, up to their thread or process.
    pub fn name(&self, uuid: u64) -> String {
        let find = |uuid: u64| self.described.get(&uuid).map(|entry| &entry.track);
        let lineage = std::iter::successors(find(uuid), |track| find(track.parent?)).take(MAX_ANCESTORS);
        let ancestors = lineage.take_while(|track| track.process.is_none() && track.thread.is_none());
        let mut names: Vec<_> = ancestors
            .filter_map(|track| track.name.as_ref())
            .map(|name| text(name.get(..1024).unwrap_or(name)))
            .collect();
        names.reverse();
        match find(uuid).and_then(|track| track.process.as_ref()) {
            Some(process) => format!("Process {}", process.pid),
            None if names.is_empty() => "Track".to_owned(),
            None => names.join(", "),
        }
    }

    /// Finds or adds the timeline's track for a lane, and also returns whether it is a GPU's.
    pub fn make(
        &mut self,
        lane: Lane,
        options: &Options,
        gpu: u32,
        timeline: &mut Timeline,
        out: &Output,
    ) -> Result<(u32, bool)> {
        let name = match lane {
            Lane::Track(uuid) => self.name(uuid),
            Lane::Thread(id) => {
                self.thread_names.get(&lane).map_or(format!("Thread {}", id as u32), |name| text(name).into())
            }
            Lane::Async(_) => "Async events".to_owned(),
        };
        let lower = name.to_lowercase();
        let is_gpu = names_gpu(&lower, matches!(lane, Lane::Thread(_)))
            || options.gpu_tracks.iter().any(|part| lower.contains(&part.to_lowercase()));
        // Chrome makes a track for each async slice. As in Perfetto, siblings of one name share a row.
        let owner = match lane {
            Lane::Track(uuid) if !is_gpu => {
                self.described.get(&uuid).and_then(|entry| entry.track.parent).map(Lane::Track)
            }
            Lane::Async(_) => None,
            _ => Some(lane),
        };
        let key = (name, owner);
        if let Some(track) = self.made.get(&key) {
            return Ok((*track, is_gpu));
        }
        let track = timeline.track(out)?;
        let mut info = TrackInfo { name: key.0.clone(), gpu: is_gpu.then_some(gpu), ..TrackInfo::default() };
        match lane {
            Lane::Thread(id) => {
                info.process = Some(id >> 32).filter(|pid| *pid > 0).map(ProcessInfo::of_pid);
                info.thread_id = Some((id as u32).into());
            }
            Lane::Track(_) => info.source = Some("track_event"),
            Lane::Async(_) => info.source = Some("async"),
        }
        timeline.describe(track, info);
        self.made.insert(key, track);
        Ok((track, is_gpu))
    }
}
