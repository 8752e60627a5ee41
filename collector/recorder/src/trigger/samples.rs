//! Holds counter samples until it is known whether their frames are kept.

use std::collections::VecDeque;
use std::ops::Range;

use ergscope_protocol::record::{Record, Sample};

use super::Passed;
use crate::listen::Process;

#[derive(Default)]
pub struct Samples {
    /// For CUDA's work, to which triggers do not apply.
    pub keeps_all: bool,
    held: VecDeque<(Process, u32, Vec<Sample>)>,
    /// In order, and apart from each other.
    wanted_ns: Vec<Range<u64>>,
}

impl Samples {
    pub fn hold(&mut self, process: Process, record: Record) {
        if let Record::Samples { counter, samples } = record {
            self.held.push_back((process, counter, samples));
        }
    }

    pub fn want(&mut self, range_ns: Range<u64>) {
        match self.wanted_ns.last_mut().filter(|last| range_ns.start <= last.end) {
            Some(last) => last.end = last.end.max(range_ns.end),
            None => self.wanted_ns.push(range_ns),
        }
    }

    /// Every frame before `decided_ns` has been kept or dropped.
    pub fn release(&mut self, decided_ns: u64, passed: &mut Vec<Passed>) {
        let is_decided = |samples: &[Sample]| samples.last().is_none_or(|last| last.end_ns <= decided_ns);
        let decided =
            self.held.iter().take_while(|(_, _, samples)| self.keeps_all || is_decided(samples)).count();
        for (process, counter, mut samples) in self.held.drain(..decided) {
            samples.retain(|sample| {
                let next = self.wanted_ns.partition_point(|range| range.end <= sample.start_ns);
                self.keeps_all || self.wanted_ns.get(next).is_some_and(|range| range.start < sample.end_ns)
            });
            passed.push(Passed::Record(process, Record::Samples { counter, samples }));
        }
    }
}
