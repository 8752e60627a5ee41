//! Honours `cudaProfilerStart` and `cudaProfilerStop`: once a program has started profiling, only that work is wanted.
//!
//! Often only one rank of a job makes these calls, so they hold for all processes.

use std::collections::HashSet;

use super::CudaEvent;
use crate::items::{ConnectionId, Work};

#[derive(Default)]
pub struct ProfilerRange {
    has_started: bool,
    /// The processes that have started profiling, and have not stopped it since.
    profiling: HashSet<ConnectionId>,
    /// Whether the running frame holds ergs. It then gets its end, even if profiling stops before that.
    frame_has_ergs: bool,
}

impl ProfilerRange {
    pub fn filter(&mut self, events: Vec<CudaEvent>) -> Vec<CudaEvent> {
        events.into_iter().filter_map(|event| self.pass(event)).collect()
    }

    fn pass(&mut self, event: CudaEvent) -> Option<CudaEvent> {
        let is_off = self.has_started && self.profiling.is_empty();
        match &event {
            &CudaEvent::Profiling { connection, is_on: true, at_ns } => {
                let is_first = !std::mem::replace(&mut self.has_started, true);
                self.profiling.insert(connection);
                self.frame_has_ergs &= !is_first;
                (is_first || is_off).then_some(CudaEvent::ProfilerStart { at_ns, is_first })
            }
            CudaEvent::Profiling { connection, is_on: false, .. } => {
                self.profiling.remove(connection);
                None
            }
            CudaEvent::Work(Work::Launch(launch)) if is_off => {
                Some(CudaEvent::LeftOut(launch.ergs.len() as u64))
            }
            CudaEvent::Work(Work::Launch(launch)) => {
                self.frame_has_ergs |= !launch.ergs.is_empty();
                Some(event)
            }
            CudaEvent::Work(Work::Span(_)) if is_off && !self.frame_has_ergs => None,
            CudaEvent::FrameRangeEnd { .. } | CudaEvent::StepEnd { .. } => {
                let has_ergs = std::mem::take(&mut self.frame_has_ergs);
                (has_ergs || !is_off).then_some(event)
            }
            _ => Some(event),
        }
    }
}
