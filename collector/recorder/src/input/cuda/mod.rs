//! Decodes CUDA's activities into the same definitions and work that the other APIs give.
//!
//! Activities wait in the [`LaunchOrder`] until nothing earlier is expected. They then go through the open NVTX ranges,
//! which give each launch its passes and end the frames.

mod kernels;
mod objects;
mod order;
mod ranges;

use std::collections::HashMap;
use std::mem::take;
use std::path::PathBuf;

use ergscope_capture::nvtx::RangeName;
use ergscope_model::SpanKind;
use ergscope_protocol::cuda::{Activity, WorkKind};
use kernels::Kernels;
use objects::CudaObjects;
use order::{LaunchOrder, Pending, PendingLaunch, Timed};
use ranges::OpenRanges;

use crate::items::{ConnectionId, CpuSpan, CudaErg, Definition, Launch, Work};

/// How often activities are released for a filter. Each release looks at all that wait, which is a fraction of a second.
const FILTER_RELEASE_INTERVAL_NS: u64 = 50_000_000;
/// How often they are released for a capture of the whole run, where several seconds of them wait.
const WHOLE_RUN_RELEASE_INTERVAL_NS: u64 = 1_000_000_000;

/// What CUDA has done, in the order of the program's calls.
pub enum CudaEvent {
    Definition(Definition),
    Work(Work),
    FrameRangeBegin,
    FrameRangeEnd { connection: ConnectionId, at_ns: u64 },
}

/// Tells how many launches a process took with it, as when it was killed.
#[derive(Default)]
struct LaunchCounts {
    /// The file in which the process counts its launches.
    file: Option<PathBuf>,
    reported: u64,
}

impl LaunchCounts {
    fn unreported(&self) -> u64 {
        let bytes = self.file.as_ref().and_then(|file| std::fs::read(file).ok()).unwrap_or_default();
        let launched = bytes.first_chunk().copied().map_or(0, u64::from_ne_bytes);
        launched.saturating_sub(self.reported)
    }
}

pub struct CudaDecoder {
    /// Whether a filter waits for the frames, so that they are to be released as soon as they are complete.
    is_for_filter: bool,
    next_release_ns: u64,
    is_in_use: bool,
    order: LaunchOrder,
    objects: CudaObjects,
    kernels: Kernels,
    ranges: OpenRanges,
    launch_counts: HashMap<ConnectionId, LaunchCounts>,
}

impl CudaDecoder {
    /// `frame_range` is the name that `--frame-range` gives.
    pub fn new(frame_range: Option<String>, is_for_filter: bool) -> Self {
        Self {
            is_for_filter,
            next_release_ns: 0,
            is_in_use: false,
            order: LaunchOrder::default(),
            objects: CudaObjects::default(),
            kernels: Kernels::default(),
            ranges: OpenRanges::new(frame_range),
            launch_counts: HashMap::new(),
        }
    }

    /// Whether any process has launched work.
    pub fn is_in_use(&self) -> bool {
        self.is_in_use
    }

    pub fn waiting_ergs(&self) -> u64 {
        self.order.waiting_ergs
    }

    /// The time up to which activities have been released.
    pub fn released_ns(&self) -> u64 {
        self.order.released_ns
    }

    /// Returns the definitions among the activities. The rest waits to be released.
    pub fn add(&mut self, connection: ConnectionId, activities: Vec<Activity>) -> Vec<Definition> {
        self.launch_counts.entry(connection).or_default();
        for activity in activities {
            self.add_activity(connection, activity);
        }
        take(&mut self.objects.new_definitions)
    }

    #[deny(clippy::wildcard_enum_match_arm)]
    fn add_activity(&mut self, connection: ConnectionId, activity: Activity) {
        match activity {
            Activity::Device { number, info, uuid, warps_per_sm } => {
                self.kernels.add_device(connection, number, warps_per_sm);
                self.objects.add_device(connection, number, info, uuid);
            }
            Activity::Thread { id, name, is_main } => {
                let thread = self.objects.thread(connection, id);
                if self.ranges.describe_thread(thread, &name, is_main) {
                    self.objects.name(thread, name);
                }
            }
            Activity::ThreadName { id, name } => {
                let thread = self.objects.thread(connection, id);
                self.ranges.rename_thread(thread, &name);
                self.objects.name(thread, name);
            }
            Activity::StreamName { stream, name } => {
                let stream = self.objects.stream(connection, stream);
                self.objects.name(stream, name);
            }
            Activity::Symbol(symbol) => self.kernels.add_symbol(connection, symbol),
            Activity::Binary { crc, cubin } => {
                self.objects.new_definitions.push(Definition::Cubin { crc, bytes: cubin.into() });
            }
            Activity::WantsHardware => self.objects.new_definitions.push(Definition::SamplerPreempted),

            Activity::RangeBegin { id, thread, domain, name, at_ns } => {
                let name = RangeName::new(domain, &name);
                self.ranges.preview(&name);
                self.order.add_range_event(connection, at_ns, Pending::RangeBegin { id, thread, name });
            }
            Activity::RangeEnd { id, at_ns } => {
                self.order.add_range_event(connection, at_ns, Pending::RangeEnd { id })
            }
            Activity::Call(call) => self.order.add_call(connection, call),
            Activity::Work(work) => {
                self.is_in_use = true;
                self.order.add_work(connection, work);
            }
            Activity::Stall(stall) => self.order.add_stall(connection, stall),

            Activity::CompleteBefore { at_ns } => self.order.set_watermark(connection, at_ns),
            Activity::LaunchCountFile(path) => {
                self.launch_counts.entry(connection).or_default().file = Some(path)
            }
            Activity::Reported { launches } => {
                self.launch_counts.entry(connection).or_default().reported = launches
            }
        }
    }

    /// Returns how many launches of a connection were never reported, or `None` if it is not CUDA's.
    pub fn close(&mut self, connection: ConnectionId) -> Option<u64> {
        self.order.close(connection);
        self.launch_counts.remove(&connection).map(|counts| counts.unreported())
    }

    /// Releases what is not expected to be overtaken by anything that is still to arrive.
    pub fn release_due(&mut self, now_ns: u64) -> Vec<CudaEvent> {
        if now_ns < self.next_release_ns {
            return Vec::new();
        }
        if self.is_for_filter {
            self.next_release_ns = now_ns + FILTER_RELEASE_INTERVAL_NS;
            self.release(self.order.complete_ns(now_ns))
        } else {
            self.next_release_ns = now_ns + WHOLE_RUN_RELEASE_INTERVAL_NS;
            self.release(self.order.settled_ns())
        }
    }

    pub fn release_all(&mut self) -> Vec<CudaEvent> {
        self.release(u64::MAX)
    }

    fn release(&mut self, until_ns: u64) -> Vec<CudaEvent> {
        let mut events = Vec::new();
        for Timed { at_ns, connection, event } in self.order.release(until_ns) {
            match event {
                Pending::RangeBegin { id, thread, name } => {
                    let thread = self.objects.thread(connection, thread);
                    let is_frame = self.ranges.begin(thread, id, &name, at_ns);
                    events.extend(is_frame.then_some(CudaEvent::FrameRangeBegin));
                }
                Pending::RangeEnd { id } => {
                    let Some(ended) = self.ranges.end(connection, id, at_ns) else { continue };
                    self.push_work(Work::Span(ended.span), &mut events);
                    events.extend(ended.is_frame.then_some(CudaEvent::FrameRangeEnd { connection, at_ns }));
                }
                Pending::Launch { launch, is_late } => {
                    let launch = self.resolve(connection, launch, at_ns, is_late);
                    self.push_work(Work::Launch(launch), &mut events);
                }
            }
        }
        events
    }

    fn push_work(&mut self, work: Work, events: &mut Vec<CudaEvent>) {
        events.extend(self.objects.new_definitions.drain(..).map(CudaEvent::Definition));
        events.push(CudaEvent::Work(work));
    }

    /// Gives a launch its thread, ranges, streams and kernels, so that it stands on its own.
    fn resolve(
        &mut self,
        connection: ConnectionId,
        launch: PendingLaunch,
        at_ns: u64,
        is_late: bool,
    ) -> Launch {
        let PendingLaunch { call, mut work, stalls } = launch;
        let call = call.map(|call| CpuSpan {
            thread: self.objects.thread(connection, call.thread),
            name: call.name,
            kind: SpanKind::Call,
            start_ns: call.start_ns,
            end_ns: call.end_ns,
            submit: None,
        });
        // The ranges that are open now are not those in which a late launch was made.
        let ranges = match &call {
            Some(call) if !is_late && !work.is_empty() => self.ranges.around(call.thread),
            _ => Vec::new(),
        };

        work.sort_by_key(|work| work.start_end_ns.map_or(u64::MAX, |(start_ns, _)| start_ns));
        let ergs = work.into_iter().map(|activity| {
            let kernel = match activity.kind {
                WorkKind::Kernel { kernel, .. } => {
                    Some(self.kernels.get(connection, activity.stream.device, kernel))
                }
                WorkKind::Copy { .. } | WorkKind::Set { .. } => None,
            };
            CudaErg { stream: self.objects.stream(connection, activity.stream), kernel, activity }
        });
        Launch { at_ns, call, ranges, ergs: ergs.collect(), stalls, is_late }
    }
}
