//! Turns CUDA's work into ergs on their streams, and lays the ranges of their launches over them as passes.

use std::collections::HashMap;

use ergscope_capture::schema::{Erg, Pass};
use ergscope_model::{DeviceInfo, ErgKind, NoticeKind, PassKind, Statistic, Statistics, TrackKind};
use ergscope_protocol::cuda::{Stream, Work, WorkKind};
use ergscope_protocol::record::Uuid;
use serde_json::json;

use super::kernels::Kernels;
use super::ranges::Range;
use crate::listen::Process;
use crate::tables::Tables;

#[derive(Default)]
struct Queue {
    name: Option<String>,
    track: Option<u32>,
    end: ergscope_capture::QueueEnd,
}

#[derive(Default)]
pub struct Ergs {
    pub kernels: Kernels,
    /// Into `Tables::devices`.
    devices: HashMap<(Process, u32), usize>,
    queues: HashMap<(Process, Stream), Queue>,
    /// The ranges around the last erg, each with its place in `Rows::passes`.
    open: Vec<(Range, usize)>,
}

impl Ergs {
    pub fn add_device(
        &mut self,
        tables: &mut Tables,
        process: Process,
        number: u32,
        info: DeviceInfo,
        uuid: Uuid,
    ) {
        self.devices.entry((process, number)).or_insert_with(|| tables.add_device(info, Some(uuid)));
    }

    pub fn name_stream(&mut self, tables: &mut Tables, process: Process, stream: Stream, name: String) {
        let queue = self.queues.entry((process, stream)).or_default();
        if let Some(track) = queue.track {
            tables.tracks[track as usize].name.clone_from(&name);
        }
        queue.name = Some(name);
    }

    /// Call this before the rows are written or a frame ends.
    pub fn end_passes(&mut self) {
        self.open.clear();
    }

    pub fn add(
        &mut self,
        tables: &mut Tables,
        process: Process,
        work: &Work,
        call: Option<&str>,
        around: &[Range],
    ) {
        let device = self.devices.get(&(process, work.stream.device)).copied();
        if let Some(device) = device {
            *tables.devices[device].ergs.get_or_insert(0) += 1;
        }
        let queue = self.queues.entry((process, work.stream)).or_default();
        let track = *queue.track.get_or_insert_with(|| {
            let name = queue.name.clone().unwrap_or_else(|| match work.stream {
                Stream { device: 0, id, .. } => format!("Stream {id}"),
                Stream { device, id, .. } => format!("GPU {device}, stream {id}"),
            });
            tables.add_track(TrackKind::Queue, name, device)
        });
        let times =
            work.start_end_ns.map(|(start, end)| (tables.since_origin(start), tables.since_origin(end)));
        let gpu_time_ns = times.map(|ns| queue.end.gpu_time_ns(ns));
        if times.is_none() {
            tables.notice(
                NoticeKind::Untimed,
                "they had not run when the program or its own profiler ended",
                1,
            );
        }

        let mut statistics = Statistics::default();
        let (kind, name, program, mut args) = match &work.kind {
            WorkKind::Kernel { kernel, grid, block, dynamic_shared_bytes, graph } => {
                let known = self.kernels.get(tables, process, work.stream.device, *kernel);
                let threads =
                    grid.iter().chain(block).try_fold(1u64, |all, &side| all.checked_mul(side.into()));
                statistics.set(Statistic::ComputeInvocations, threads);
                let mut args = json!({
                    "grid": grid,
                    "block": block,
                    "registers": kernel.registers,
                    "static_shared_bytes": kernel.static_shared_bytes,
                    "dynamic_shared_bytes": dynamic_shared_bytes,
                    "local_bytes": kernel.local_bytes,
                });
                if let Some(graph) = graph {
                    args["graph"] = json!(graph);
                }
                (ErgKind::Kernel, known.name.clone(), Some(known.program), args)
            }
            WorkKind::Copy { direction, bytes } => {
                (ErgKind::Copy, format!("Memcpy {direction}"), None, json!({ "bytes": bytes }))
            }
            WorkKind::Set { value, bytes } => {
                (ErgKind::Clear, "Memset".into(), None, json!({ "bytes": bytes, "value": value }))
            }
        };
        if let Some(call) = call {
            args["launched_by"] = json!(call);
        }
        let pass = self.enter(tables, track, around, times);
        let (start_ns, duration_ns) = times.map(|(start, end)| (start, end - start)).unzip();
        let id = tables.rows.next_erg;
        let args = Some(args.to_string());
        tables.rows.ergs.push(Erg {
            id,
            track,
            kind,
            name,
            pass,
            program,
            start_ns,
            duration_ns,
            gpu_time_ns,
            args,
            statistics,
        });
        tables.rows.next_erg += 1;
    }

    /// Stretches the passes of `around` over the next erg, and returns the innermost. A pass holds neighbouring
    /// ergs of one track, so a range whose launches change stream has a piece for each change.
    fn enter(
        &mut self,
        tables: &mut Tables,
        track: u32,
        around: &[Range],
        times: Option<(u64, u64)>,
    ) -> Option<u32> {
        let rows = &mut tables.rows;
        let stays = |((open, row), range): &(&(Range, usize), &Range)| {
            open == *range && rows.passes[*row].track == track
        };
        self.open.truncate(self.open.iter().zip(around).take_while(stays).count());
        for range in &around[self.open.len()..] {
            let parent = self.open.last().map(|(_, row)| rows.passes[*row].id);
            self.open.push((range.clone(), rows.passes.len()));
            rows.passes.push(Pass {
                id: rows.next_pass,
                track,
                kind: PassKind::Range,
                name: range.pass_name.to_string(),
                parent,
                start_ns: None,
                duration_ns: None,
                first_erg: rows.next_erg,
                erg_count: 0,
            });
            rows.next_pass += 1;
        }
        for (_, row) in &self.open {
            let pass = &mut rows.passes[*row];
            pass.erg_count += 1;
            let so_far =
                pass.start_ns.zip(pass.duration_ns).map(|(start, duration)| (start, start + duration));
            let hull = so_far.into_iter().chain(times).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
            (pass.start_ns, pass.duration_ns) = hull.map(|(start, end)| (start, end - start)).unzip();
        }
        self.open.last().map(|(_, row)| rows.passes[*row].id)
    }
}
