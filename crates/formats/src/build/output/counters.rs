//! Writes counters, their samples, and stalls.

use ergscope_capture::schema;
use ergscope_model::CounterKind;
use ergscope_model::counters::describe;

use super::Output;
use crate::Result;
use crate::build::{MOST_COUNTERS, short};

impl Output {
    /// `source` is the file's own name for it. All counters are taken to be of the first one's GPU. `None`, and
    /// counted, if there are too many.
    pub fn counter(
        &mut self,
        name: &str,
        unit: &str,
        source: &str,
        kind: CounterKind,
        gpu: u32,
    ) -> Option<u32> {
        if self.counters.len() >= MOST_COUNTERS {
            self.skip("counters beyond the first thousand", 1);
            return None;
        }
        let [name, unit, source] = [name, unit, source].map(|text| short(text).to_owned());
        let id = self.counters.len() as u32;
        self.counters.push(schema::Counter {
            id,
            name,
            unit,
            source,
            device: Some(gpu),
            kind: Some(kind),
            process: None,
        });
        self.sampled_until_ns.push(0);
        Some(id)
    }

    /// A short draw can have a hit rate of 100,000%, which would spoil every mean that it is in.
    pub fn skip_if_impossible(&mut self, counter: u32, value: f64) -> bool {
        let most = describe(&self.counters[counter as usize].name).and_then(|it| it.most);
        let is_impossible = most.is_some_and(|most| value > 2.0 * most);
        if is_impossible {
            self.skip("readings of more than twice what is possible", 1);
        }
        is_impossible
    }

    /// A counter's samples must come in order, and not overlap. A mean is weighted by `weight`, or else by time.
    pub fn sample(
        &mut self,
        counter: u32,
        start_ns: u64,
        duration_ns: u64,
        value: f64,
        weight: Option<f64>,
    ) -> Result<()> {
        self.check(start_ns, duration_ns)?;
        let is_total = self.counters[counter as usize].kind == Some(CounterKind::Total);
        let weight = if is_total { Some(1.0) } else { weight.map(|weight| weight as f32) };
        let short_value = value as f32;
        let has_more_digits = f64::from(short_value) != value || schema::is_rounded_count(short_value);
        if start_ns < self.sampled_until_ns[counter as usize] {
            self.skip("counter samples that overlap the one before", 1);
        } else if !short_value.is_finite() || weight.is_some_and(|it| !it.is_finite() || it < 0.0) {
            self.skip("counter samples that are out of range", 1);
        } else {
            self.sampled_until_ns[counter as usize] = start_ns + duration_ns;
            self.samples.push(schema::CounterSample {
                counter,
                start_ns,
                duration_ns,
                value: Some(short_value),
                weight,
                exact_value: has_more_digits.then_some(value),
            });
        }
        self.samples.write_if_full(&mut self.writer)
    }

    pub fn stall(&mut self, stall: schema::Stall) -> Result<()> {
        self.stalls.push(stall);
        self.stalls.write_if_full(&mut self.writer)
    }
}
