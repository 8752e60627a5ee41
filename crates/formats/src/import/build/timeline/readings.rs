//! Turns counter readings into samples that last.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use ergscope_capture::Sorter;
use ergscope_capture::builder::CounterHandle;

use super::Holds;
use crate::Result;
use crate::import::build::Output;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Reading {
    at_ns: i64,
    /// The reading holds no longer than until this time.
    until_ns: i64,
    value: f64,
    counter: u32,
    /// 1 if the reading tells of the time since the one before, and 0 if it holds until the next.
    looks_back: u32,
}

pub struct Readings {
    /// Sorts by counter, and then by time.
    sorter: Sorter<Reading, (u32, i64)>,
    /// The handles of the counters by their ids, which are all that the sorter's file can hold.
    counters: foldhash::HashMap<u32, CounterHandle>,
}

impl Readings {
    pub fn new() -> Self {
        Self { sorter: Sorter::new(|reading| (reading.counter, reading.at_ns)), counters: Default::default() }
    }

    /// The reading was taken at the start of `ns`, and holds no longer than to its end.
    pub fn push(&mut self, counter: CounterHandle, holds: Holds, ns: Range<i64>, value: f64) -> Result<()> {
        self.counters.insert(counter.id(), counter);
        let looks_back = (holds == Holds::SincePrevious).into();
        self.sorter.push(Reading {
            at_ns: ns.start,
            until_ns: ns.end,
            value,
            counter: counter.id(),
            looks_back,
        })
    }

    /// Writes the samples. `all_ns` is the time from the capture's first event to its last.
    pub fn write(self, all_ns: Range<i64>, out: &mut Output) -> Result<()> {
        let mut write = |last: Option<Reading>, next: Option<Reading>| {
            let (reading, ns) = match (last, next) {
                (Some(last), _) if last.looks_back == 0 => {
                    let end_ns = next.map_or(all_ns.end.max(last.at_ns + 1), |next| next.at_ns);
                    (last, last.at_ns..end_ns.min(last.until_ns))
                }
                // When the first reading's interval began is not known, so it holds for its moment.
                (_, Some(next)) if next.looks_back != 0 => (next, last.unwrap_or(next).at_ns..next.at_ns),
                _ => return Ok(()),
            };
            let start_ns = (ns.start - all_ns.start) as u64;
            let duration_ns = (ns.end - ns.start) as u64;
            out.add_sample(self.counters[&reading.counter], start_ns, duration_ns, reading.value, None)
        };
        let mut last = None::<Reading>;
        self.sorter.drain(|next| {
            write(last.take_if(|last| last.counter != next.counter), None)?;
            write(last.replace(next), Some(next))
        })?;
        write(last, None)
    }
}
