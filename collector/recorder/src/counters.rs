//! Gathers the sampler's records into the tables of counters and their samples.

use std::collections::BTreeMap;

use ergscope_capture::{Result, Writer, schema};
use ergscope_model::NoticeKind;
use ergscope_model::counters::describe;
use ergscope_protocol::record::Sample;

use crate::listen::Process;

#[derive(Default)]
pub struct Counters {
    pub sampler: Option<Process>,
    pub counters: Vec<schema::Counter>,
    pub notices: BTreeMap<(NoticeKind, String), u64>,
    samples: Vec<schema::CounterSample>,
    discarded: bool,
}

impl Counters {
    pub fn add(&mut self, name: String, source: String, gpu: u32) {
        let unit = describe(&name).map_or("", |about| about.unit).to_owned();
        self.counters.push(schema::Counter {
            kind: None,
            id: self.counters.len() as u32,
            name,
            unit,
            source,
            device: Some(gpu),
            process: None,
        });
    }

    pub fn add_samples(&mut self, counter: u32, samples: Vec<Sample>, origin_ns: u64) {
        self.samples.extend(samples.into_iter().filter_map(|Sample { start_ns, end_ns, value, weight }| {
            let (start_ns, duration_ns) = (start_ns.checked_sub(origin_ns)?, end_ns.checked_sub(start_ns)?);
            Some(schema::CounterSample { counter, start_ns, duration_ns, value, weight, exact_value: None })
        }));
    }

    pub fn notice(&mut self, kind: NoticeKind, detail: String, count: u64) {
        *self.notices.entry((kind, detail)).or_default() += count;
    }

    pub fn take_back(&mut self) {
        self.samples.clear();
    }

    /// For a sampler that had to stop before any work was done. Whatever it still sends is left out too.
    pub fn discard(&mut self) {
        self.discarded = true;
    }

    pub fn write(&mut self, writer: &mut Writer) -> Result<()> {
        if self.discarded {
            *self = Self { sampler: self.sampler, discarded: true, ..Self::default() };
            writer.replace(&self.samples)?;
        }
        writer.replace(&self.counters)?;
        // One counter's values resemble each other, so they compress far better side by side.
        self.samples.sort_by_key(|sample| sample.counter);
        writer.append(&self.samples)?;
        self.samples.clear();
        Ok(())
    }
}
