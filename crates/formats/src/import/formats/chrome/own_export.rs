//! Reads Ergscope's own export, whose events say which rows they were, straight into the tables.

use ergscope_capture::builder::{CounterHandle, NewSpan, ShaderHandle, TrackHandle};
use ergscope_model::{NoticeKind, ProgramId};

use super::event::{Args, Event, ns, number, text};
use super::scan::{ScanError, ScanResult, cause};
use crate::Result;
use crate::export::row::{Row, VERSION};
use crate::import::build::{Erg, Output};

/// The state of reading an export. Each list gives the new handles by the ids in the file.
#[derive(Default)]
pub struct ExportReader {
    tracks: Vec<TrackHandle>,
    shaders: Vec<ShaderHandle>,
    programs: Vec<ProgramId>,
    counters: Vec<Option<CounterHandle>>,
    /// The ends of the open passes.
    open: Vec<Option<u64>>,
    /// How many ergs have been read.
    ergs: u32,
    has_frames: bool,
}

fn declared<T: Copy>(list: &[T], id: u32, what: &str) -> ScanResult<T> {
    list.get(id as usize).copied().ok_or_else(|| ScanError::Bad(format!("{what} {id} has not been declared")))
}

impl ExportReader {
    fn close_to(&mut self, out: &mut Output, depth: usize) -> Result<()> {
        self.open.drain(depth.min(self.open.len())..).rev().try_for_each(|end_ns| out.end_pass(end_ns))
    }

    pub fn event(&mut self, out: &mut Output, event: &Event) -> ScanResult {
        out.lists_all_work = true;
        let Some(row) = event.ergscope else {
            out.skip("events that were added after the export", (text(event.ph) != "M").into());
            return Ok(());
        };
        let row = serde_json::from_str(row.get())
            .map_err(|error| ScanError::Bad(format!("\"ergscope\": {}", cause(&error))))?;
        let time = |field, key| {
            let negative = |_| ScanError::Bad(format!("\"{key}\" is negative"));
            ns(field, key)?.map(u64::try_from).transpose().map_err(negative)
        };
        let name = text(event.name);
        let start_ns = time(event.ts, "ts")?.unwrap_or(0);
        let duration_ns = time(event.dur, "dur")?;
        let required_duration_ns = || duration_ns.ok_or_else(|| ScanError::Bad("\"dur\" is missing".into()));
        match row {
            Row::Capture { version: VERSION, about, lacks_code } => {
                out.set_program(&about.program);
                let imported = out.about();
                imported.devices = about.devices;
                imported.frames_from = about.frames_from;
                imported.recorded_unix_s = about.recorded_unix_s;
                let lack = "The export left out shader code and stall samples, so there are no listings, stalls by \
                    shader or estimates from code";
                out.caveat(lack, lacks_code.into());
            }
            Row::Capture { .. } => {
                return Err(ScanError::Bad("another version of Ergscope exported it".into()));
            }
            Row::Notice(notice) if notice.kind() == Some(NoticeKind::Reconstructed) => {
                out.mark_reconstructed()
            }
            Row::Notice(notice) => out.repeat_notice(notice),
            Row::Track { name, gpu: Some(gpu) } => self.tracks.push(out.add_queue(&name, gpu)?),
            Row::Track { name, gpu: None } => self.tracks.push(out.add_thread(&name)?),
            Row::Shader { stage, name, hash, resources } => {
                let shader = out.shader(stage, &name, hash.as_deref());
                out.add_resources(shader, resources);
                self.shaders.push(shader);
            }
            Row::Program { name, shaders } => {
                let shaders = shaders
                    .iter()
                    .map(|&id| declared(&self.shaders, id, "shader"))
                    .collect::<ScanResult<Vec<_>>>()?;
                self.programs.push(out.program(name.as_deref(), &shaders));
            }
            Row::Counter { name, unit, source, kind, gpu } => {
                self.counters.push(out.add_counter(&name, &unit, &source, kind, gpu))
            }
            Row::Pass { track, depth, kind } => {
                self.close_to(out, depth)?;
                out.begin_pass(declared(&self.tracks, track, "track")?, kind, &name, start_ns)?;
                self.open.push(duration_ns.map(|ns| start_ns.saturating_add(ns)));
            }
            Row::Erg { track, depth, kind, program, statistics } => {
                self.close_to(out, depth)?;
                let program = program.map(|id| declared(&self.programs, id, "program")).transpose()?;
                let args = Args::of(event.args)
                    .get("args")
                    .map(|args| args.get().to_owned())
                    .filter(|args| args.starts_with('{'));
                let erg = Erg {
                    kind,
                    name: &name,
                    duration_ns,
                    program,
                    args: args.map(Into::into),
                    statistics: statistics.into_iter().collect(),
                };
                self.ergs = out.add_erg(declared(&self.tracks, track, "track")?, start_ns, erg)? + 1;
            }
            Row::FramesBegin if self.has_frames => {
                return Err(ScanError::Bad("its frames begin twice".into()));
            }
            Row::FramesBegin => {
                self.close_to(out, 0)?;
                out.begin_frames();
            }
            Row::Frame => {
                self.has_frames = true;
                self.close_to(out, 0)?;
                out.end_frame(start_ns, required_duration_ns()?)?;
            }
            Row::Span { track, kind, ergs: (first, end) } => {
                let launched = if end <= self.ergs { first..end } else { 0..0 };
                let span = NewSpan {
                    kind,
                    name: &name,
                    start_ns,
                    duration_ns: required_duration_ns()?,
                    launched,
                    caller: None,
                };
                out.add_span(declared(&self.tracks, track, "track")?, span)?;
            }
            Row::Sample(counter, duration_ns, weight) => {
                let value = number::<f64>(Args::of(event.args).get("value"));
                if let Some((counter, value)) = declared(&self.counters, counter, "counter")?.zip(value) {
                    out.add_sample(counter, start_ns, duration_ns, value, weight.map(f64::from))?;
                }
            }
        }
        Ok(())
    }

    pub fn finish(mut self, out: &mut Output) -> Result<()> {
        self.close_to(out, 0)
    }
}
