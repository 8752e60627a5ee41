//! Adds counters with their samples, and the stalls of kernels.

use ergscope_model::CounterKind;

use super::{CaptureBuilder, CounterHandle, ProcessHandle, truncate_name};
use crate::schema;

/// What a counter measures. See [`schema::Counter`] for the fields.
#[derive(Debug, Clone, Copy, Default)]
pub struct NewCounter<'a> {
    pub name: &'a str,
    pub unit: &'a str,
    pub source: &'a str,
    pub kind: Option<CounterKind>,
    pub device: Option<u32>,
    pub process: Option<ProcessHandle>,
}

/// The value of a sample, with the precision that its source has.
#[derive(Debug, Clone, Copy)]
pub enum Reading {
    /// A ratio whose denominator was zero.
    Undefined,
    Single(f32),
    /// All of its digits are stored, so a count stays exact up to 2^53.
    Double(f64),
}

/// What a counter read over one interval.
#[derive(Debug, Clone, Copy)]
pub struct NewSample {
    pub start_ns: u64,
    pub duration_ns: u64,
    pub reading: Reading,
    /// A ratio's denominator. Without one, a mean is weighted by time. A total's samples all weigh 1.
    pub weight: Option<f32>,
}

impl CaptureBuilder {
    pub fn add_counter(&mut self, counter: NewCounter) -> CounterHandle {
        let id = self.counters.next_id();
        self.counters.rows_mut().push(schema::Counter {
            id,
            name: truncate_name(counter.name).to_owned(),
            unit: truncate_name(counter.unit).to_owned(),
            source: truncate_name(counter.source).to_owned(),
            device: counter.device,
            kind: counter.kind,
            process: counter.process.map(ProcessHandle::id),
        });
        CounterHandle(id)
    }

    pub fn counters(&self) -> &[schema::Counter] {
        self.counters.rows()
    }

    /// A counter's samples must come in order, and must not overlap.
    #[inline]
    pub fn add_sample(&mut self, counter: CounterHandle, sample: NewSample) {
        let (value, exact_value) = match sample.reading {
            Reading::Undefined => (None, None),
            Reading::Single(value) => (Some(value), None),
            Reading::Double(exact) => {
                let value = exact as f32;
                let has_more_digits = f64::from(value) != exact || schema::is_rounded_count(value);
                (Some(value), has_more_digits.then_some(exact))
            }
        };
        let is_total = self.counters.rows()[counter.index()].kind == Some(CounterKind::Total);
        self.samples.push(schema::CounterSample {
            counter: counter.id(),
            start_ns: sample.start_ns,
            duration_ns: sample.duration_ns,
            value,
            weight: if is_total { Some(1.0) } else { sample.weight },
            exact_value,
        });
    }

    /// Forgets all counters and their samples, including those that have been written. Their handles become invalid.
    /// Pools of memory stay, and get new counters.
    pub fn discard_counters(&mut self) {
        self.counters.rows_mut().clear();
        self.forget_memory_counters();
        self.samples.discard_all();
    }

    pub fn add_stall(&mut self, stall: schema::Stall) {
        self.stalls.push(stall);
    }
}
