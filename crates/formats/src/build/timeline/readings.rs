//! Turns counter readings into samples that last.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use ergscope_capture::Sorter;

use super::Holds;
use crate::Result;
use crate::build::Output;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Reading {
    at_ns: i64,
    /// It holds no longer than this.
    until_ns: i64,
    value: f64,
    counter: u32,
    looks_back: u32,
}

impl Reading {
    pub fn new(counter: u32, holds: Holds, at_ns: i64, until_ns: i64, value: f64) -> Self {
        Self { at_ns, until_ns, value, counter, looks_back: (holds == Holds::SincePrevious).into() }
    }
}

pub struct Readings(Sorter<Reading, (u32, i64)>);

impl Readings {
    pub fn new() -> Self {
        Self(Sorter::new(|it| (it.counter, it.at_ns)))
    }

    pub fn push(&mut self, reading: Reading) -> Result<()> {
        self.0.push(reading)
    }

    pub fn write(self, all_ns: Range<i64>, out: &mut Output) -> Result<()> {
        let mut write = |last: Option<Reading>, next: Option<Reading>| {
            let (reading, ns) = match (last, next) {
                (Some(last), _) if last.looks_back == 0 => {
                    let end_ns = next.map_or(all_ns.end.max(last.at_ns + 1), |it| it.at_ns);
                    (last, last.at_ns..end_ns.min(last.until_ns))
                }
                // When the first reading's interval began is not known, so it holds for its moment.
                (_, Some(next)) if next.looks_back != 0 => (next, last.unwrap_or(next).at_ns..next.at_ns),
                _ => return Ok(()),
            };
            let start_ns = (ns.start - all_ns.start) as u64;
            let duration_ns = (ns.end - ns.start) as u64;
            out.sample(reading.counter, start_ns, duration_ns, reading.value, None)
        };
        let mut last = None::<Reading>;
        self.0.drain(|next| {
            write(last.take_if(|last| last.counter != next.counter), None)?;
            write(last.replace(next), Some(next))
        })?;
        write(last, None)
    }
}
