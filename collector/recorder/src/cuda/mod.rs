//! Joins CUDA's activities, which arrive late and in no order, and puts them in the order of their launches.

mod ergs;
mod kernels;
mod ranges;
#[cfg(test)]
mod tests;
mod unreported;

use std::collections::HashMap;
use std::path::PathBuf;

use ergs::Ergs;
use ergscope_model::{FrameSource, NoticeKind, SpanKind};
use ergscope_protocol::cuda::{Activity, Call, Stall, Work};
use ranges::{Label, Ranges};
pub use unreported::Unreported;

use crate::listen::Process;
use crate::tables::Tables;

/// How long a launch waits for earlier ones that have not been reported yet.
const SETTLING_NS: u64 = 5_000_000_000;

/// A call, and what it started. Either may be missing.
#[derive(Default)]
struct Launch {
    call: Option<Call>,
    work: Vec<Work>,
    stalls: Vec<Stall>,
}

impl Launch {
    fn at_ns(&self) -> Option<u64> {
        let first_work =
            || self.work.iter().filter_map(|work| work.start_end_ns).min().map(|(start, _)| start);
        self.call.as_ref().map(|call| call.start_ns).or_else(first_work)
    }
}

enum Event {
    Begin { id: u32, thread: u32, label: Label },
    End { id: u32 },
    Launch(Launch),
}

#[derive(Default)]
pub struct Cuda {
    pub wants_hardware: bool,
    launches: HashMap<(Process, u32), Launch>,
    markers: Vec<(u64, Process, Event)>,
    released_ns: u64,
    waiting_ergs: u32,
    ranges: Ranges,
    ergs: Ergs,
}

impl Cuda {
    pub fn new(frame_range: Option<String>) -> Self {
        Self { ranges: Ranges::new(frame_range), ..Self::default() }
    }

    pub fn waiting_ergs(&self) -> u32 {
        self.waiting_ergs
    }

    pub fn take(&mut self, tables: &mut Tables, process: Process, activity: Activity) {
        match activity {
            Activity::Device { number, info, uuid, warps_per_sm } => {
                self.ergs.kernels.add_device(process, number, warps_per_sm);
                self.ergs.add_device(tables, process, number, info, uuid)
            }
            Activity::Thread { id, name, is_main } => {
                self.ranges.add_thread(tables, (process, id), name, is_main)
            }
            Activity::ThreadName { id, name } => self.ranges.rename_thread(tables, (process, id), name),
            Activity::LaunchCountFile(_) | Activity::Reported { .. } | Activity::CompleteBefore { .. } => {}
            Activity::StreamName { stream, name } => self.ergs.name_stream(tables, process, stream, name),
            Activity::Symbol(name) => self.ergs.kernels.add_symbol(process, name),
            Activity::Binary { crc, cubin } => self.ergs.kernels.add_binary(crc, cubin),
            Activity::WantsHardware => self.wants_hardware = true,
            Activity::RangeBegin { id, thread, domain, name, at_ns } => {
                let label = Label { domain, name };
                self.ranges.expect(&label);
                self.markers.push((at_ns, process, Event::Begin { id, thread, label }));
            }
            Activity::RangeEnd { id, at_ns } => self.markers.push((at_ns, process, Event::End { id })),
            Activity::Call(call) => {
                // The runtime's call and the driver's call within it may both be reported.
                let known = &mut self.launches.entry((process, call.correlation)).or_default().call;
                if known.as_ref().is_none_or(|known| call.start_ns < known.start_ns) {
                    *known = Some(call);
                }
            }
            Activity::Work(work) => {
                self.waiting_ergs += 1;
                self.launches.entry((process, work.correlation)).or_default().work.push(work);
            }
            Activity::Stall(stall) => {
                self.launches.entry((process, stall.correlation)).or_default().stalls.push(stall)
            }
        }
    }

    /// Beside a graphics API, CUDA's work would land in frames that ended long after it, so it waits for the end.
    fn has_other_frames(tables: &Tables) -> bool {
        tables.frames.source.is_some_and(|source| source != FrameSource::Ranges)
    }

    pub fn release_settled(&mut self, tables: &mut Tables) {
        let newest_ns =
            self.launches.values().filter(|launch| !launch.work.is_empty()).filter_map(Launch::at_ns).max();
        if let Some(newest_ns) = newest_ns.filter(|_| !Self::has_other_frames(tables)) {
            self.release(tables, newest_ns.saturating_sub(SETTLING_NS));
        }
    }

    pub fn finish(&mut self, tables: &mut Tables, disassembler: impl FnOnce() -> Option<PathBuf>) {
        let waiting = self.waiting_ergs.into();
        self.release(tables, u64::MAX);
        if Self::has_other_frames(tables) {
            tables.notice(
                NoticeKind::Unframed,
                "they are CUDA work in a program whose frames come from Vulkan",
                waiting,
            );
        } else if tables.frames.count == 0 {
            tables.notice(NoticeKind::Unframed, self.ranges.why_no_frames(), tables.rows.next_erg.into());
        }
        self.ergs.kernels.write_code(tables, disassembler);
    }

    fn release(&mut self, tables: &mut Tables, until_ns: u64) {
        let is_due = |at_ns: u64| at_ns <= until_ns;
        let mut launches: Vec<_> =
            self.launches.extract_if(|_, it| is_due(it.at_ns().unwrap_or(u64::MAX))).collect();
        launches.sort_by_key(|((process, correlation), _)| (process.0, *correlation));
        let mut events: Vec<_> = self.markers.extract_if(.., |(at_ns, ..)| is_due(*at_ns)).collect();
        for ((process, _), launch) in launches {
            events.push((launch.at_ns().unwrap_or(u64::MAX), process, Event::Launch(launch)));
        }
        events.sort_by_key(|(at_ns, ..)| *at_ns);
        for (at_ns, process, event) in events {
            match event {
                Event::Begin { id, thread, label } => self.ranges.begin((process, thread), id, label, at_ns),
                Event::End { id } => {
                    if self.ranges.end(tables, process, id, at_ns) {
                        self.ergs.end_passes();
                        let end_ns = tables.since_origin(at_ns);
                        tables.frames.end(FrameSource::Ranges, &mut tables.rows, end_ns, None);
                    }
                }
                Event::Launch(launch) => self.launch(tables, process, launch, at_ns < self.released_ns),
            }
        }
        self.ergs.end_passes();
        self.released_ns = self.released_ns.max(until_ns);
    }

    fn launch(&mut self, tables: &mut Tables, process: Process, launch: Launch, is_late: bool) {
        let Launch { call, mut work, stalls } = launch;
        self.waiting_ergs -= work.len() as u32;
        if is_late {
            tables.notice(NoticeKind::Late, "", work.len() as u64);
        }
        let around =
            call.as_ref().filter(|_| !is_late).map(|call| self.ranges.around((process, call.thread)));
        let around = around.unwrap_or_default();
        let first_erg = tables.rows.next_erg;
        work.sort_by_key(|work| work.start_end_ns.map_or(u64::MAX, |(start_ns, _)| start_ns));
        let call_name = call.as_ref().map(|call| &*call.name);
        work.iter().for_each(|work| self.ergs.add(tables, process, work, call_name, &around));
        self.ergs.kernels.add_stalls(tables, process, first_erg, &work, stalls);
        if let Some(call) = call {
            let track = self.ranges.track(tables, (process, call.thread));
            let ergs = first_erg..tables.rows.next_erg;
            tables.add_span(
                track,
                (call.name.into_owned(), SpanKind::Call),
                call.start_ns,
                call.end_ns,
                ergs,
            );
        }
    }
}
