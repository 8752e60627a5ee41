//! Writes trace events, each on a named thread where it nests.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;
use std::io::{BufWriter, Write};

use ergscope_capture::schema;
use ergscope_model::TrackKind;
use serde_json::json;

use crate::export::lanes::Lanes;
use crate::export::row::Row;
use crate::{Error, Result};

const FRAMES_PID: u64 = 1;
const CPU_PID: u64 = 2;
const COUNTERS_PID: u64 = 3;
const FIRST_GPU_PID: u64 = 4;
/// Viewers take a tid that equals a pid for that process's main thread.
const FIRST_TID: usize = 1000;

/// A group of the trace's threads. Each but `Frames` belongs to the track with that id.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Place {
    Frames,
    Work(u32),
    Untimed(u32),
    Spans(u32),
}

struct Microseconds(u64);

impl fmt::Display for Microseconds {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{:03}", self.0 / 1000, self.0 % 1000)
    }
}

pub struct Events<'a> {
    out: BufWriter<&'a mut dyn Write>,
    tracks: Vec<schema::Track>,
    program: &'a str,
    lanes: HashMap<Place, Lanes>,
    /// The thread id of each lane of each place.
    tids: BTreeMap<(Place, usize), usize>,
    pids: BTreeSet<u64>,
    /// What is written before the next event.
    separator: &'static str,
}

fn failed(cause: impl ToString) -> Error {
    Error::new("cannot write the trace", cause)
}

impl<'a> Events<'a> {
    pub fn new(out: &'a mut dyn Write, tracks: Vec<schema::Track>, program: &'a str) -> Self {
        Self {
            out: BufWriter::new(out),
            tracks,
            program,
            lanes: HashMap::new(),
            tids: BTreeMap::new(),
            pids: BTreeSet::new(),
            separator: "{\"traceEvents\":[\n",
        }
    }

    fn begin(&mut self, phase: char, name: &str, pid: u64) -> Result<()> {
        let separator = std::mem::replace(&mut self.separator, ",\n");
        write!(self.out, r#"{separator}{{"ph":"{phase}","pid":{pid},"name":"#).map_err(failed)?;
        serde_json::to_writer(&mut self.out, name).map_err(failed)
    }

    /// Ends an event. `more` is further members of its object, each after a comma.
    pub fn end(&mut self, more: &str, row: Row) -> Result<()> {
        write!(self.out, r#"{more},"ergscope":"#).map_err(failed)?;
        serde_json::to_writer(&mut self.out, &row).map_err(failed)?;
        self.out.write_all(b"}").map_err(failed)
    }

    /// Writes an event that only an import reads.
    pub fn declare(&mut self, row: Row) -> Result<()> {
        self.begin('M', "ergscope", FRAMES_PID)?;
        self.end("", row)
    }

    pub fn reading(&mut self, name: &str, at_ns: u64, value: f64, row: Row) -> Result<()> {
        self.pids.insert(COUNTERS_PID);
        self.begin('C', name, COUNTERS_PID)?;
        self.end(&format!(r#","ts":{},"args":{{"value":{}}}"#, Microseconds(at_ns), json!(value)), row)
    }

    fn track(&self, place: Place) -> Option<&schema::Track> {
        let (Place::Work(id) | Place::Untimed(id) | Place::Spans(id)) = place else { return None };
        self.tracks.get(id as usize)
    }

    fn pid(&self, place: Place) -> u64 {
        self.track(place).map_or(FRAMES_PID, |track| match track.kind {
            TrackKind::Queue => FIRST_GPU_PID + u64::from(track.device.unwrap_or(0)),
            TrackKind::Thread => CPU_PID,
        })
    }

    /// Begins an event that [`Events::end`] ends. Without a duration it is an instant.
    pub fn slice(
        &mut self,
        place: Place,
        name: &str,
        (start_ns, duration_ns): (u64, Option<u64>),
        key: Option<u32>,
        is_parent: impl Fn(u32) -> bool,
    ) -> Result<()> {
        let lanes = self.lanes.entry(place).or_default();
        let lane =
            duration_ns.map_or(0, |ns| lanes.place(start_ns..start_ns.saturating_add(ns), key, is_parent));
        let next_tid = FIRST_TID + self.tids.len();
        let tid = *self.tids.entry((place, lane)).or_insert(next_tid);
        self.begin(if duration_ns.is_some() { 'X' } else { 'i' }, name, self.pid(place))?;
        write!(self.out, r#","tid":{tid},"ts":{}"#, Microseconds(start_ns)).map_err(failed)?;
        match duration_ns {
            Some(ns) => write!(self.out, r#","dur":{}"#, Microseconds(ns)),
            None => write!(self.out, r#","s":"t""#),
        }
        .map_err(failed)
    }

    fn name(&mut self, what: &str, pid: u64, tid: usize, name: &str) -> Result<()> {
        self.begin('M', what, pid)?;
        write!(self.out, r#","tid":{tid},"args":{}}}"#, json!({ "name": name })).map_err(failed)
    }

    /// Names the processes and threads that were used.
    pub fn finish(mut self) -> Result<()> {
        for ((place, lane), tid) in std::mem::take(&mut self.tids) {
            let pid = self.pid(place);
            let track = self.track(place).map_or("Frames", |track| &track.name);
            let what = match place {
                Place::Untimed(_) => " (untimed)",
                Place::Spans(_) if pid != CPU_PID => " (barriers and marks)",
                _ => "",
            };
            let name = if lane == 0 { format!("{track}{what}") } else { format!("{track}{what} +{lane}") };
            self.name("thread_name", pid, tid, &name)?;
            self.pids.insert(pid);
        }
        for pid in std::mem::take(&mut self.pids) {
            let name = match pid {
                FRAMES_PID => "Frames".to_owned(),
                CPU_PID => format!("CPU {}", self.program),
                COUNTERS_PID => "Counters".to_owned(),
                _ => format!("GPU {}", pid - FIRST_GPU_PID),
            };
            self.name("process_name", pid, 0, name.trim_end())?;
        }
        self.out
            .write_all(b"\n],\"displayTimeUnit\":\"ns\"}\n")
            .and_then(|()| self.out.flush())
            .map_err(failed)
    }
}
