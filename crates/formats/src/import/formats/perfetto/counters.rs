//! Makes counters of GPU counter events.

use std::collections::{BTreeMap, HashMap};

use ergscope_capture::builder::CounterHandle;
use ergscope_model::CounterKind;

use super::proto::{CounterEvent, CounterSpec, Text, text};
use super::sequence::Sequence;
use crate::Result;
use crate::import::build::{Holds, MAX_COUNTERS, Output, Timeline};

const SHADERS_BUSY: &[u8] = b"% Shaders Busy";
/// The value of `direction` for a reading that holds until the next.
const FORWARDS: u32 = 2;
#[rustfmt::skip]
const UNITS: [&str; 41] = [
    "", "bit", "kbit", "Mbit", "Gbit", "Tbit", "Pbit", "B", "kB", "MB", "GB", "TB", "PB", "Hz", "kHz", "MHz", "GHz",
    "THz", "PHz", "ns", "µs", "ms", "s", "min", "h", "vertices", "pixels", "triangles", "mW", "W", "kW", "J", "V", "A",
    "°C", "°F", "K", "%", "primitives", "fragments", "instructions",
];
/// The units of counts. Bytes are not among them, because they can be traffic or memory in use.
const COUNTS: [&str; 7] = ["vertices", "pixels", "triangles", "primitives", "fragments", "instructions", "J"];

#[derive(Default)]
pub struct Counters {
    /// The memory that `specs` takes, roughly.
    pub bytes: usize,
    /// The descriptions that are not interned, and so hold for all sequences. They are sorted by id, and then by GPU.
    specs: BTreeMap<(u32, u32), CounterSpec>,
    /// The GPU whose counters are read, which is the first that has samples.
    gpu: Option<u32>,
    by_name: HashMap<Text, CounterHandle>,
}

fn unit(ids: &[u32]) -> String {
    let units = ids.iter().filter_map(|id| UNITS.get(*id as usize).copied()).filter(|unit| !unit.is_empty());
    units.take(4).collect::<Vec<_>>().join("·")
}

fn add(spec: &CounterSpec, gpu: u32, out: &mut Output) -> Option<CounterHandle> {
    let source = text(&spec.name);
    let above = unit(&spec.numerators);
    let below = unit(&spec.denominators);
    let words = source.to_lowercase();
    let is_ratio =
        !below.is_empty() || ["/", " per ", "avg", "average", "%"].iter().any(|word| words.contains(word));
    let is_count = COUNTS.contains(&above.as_str()) && !is_ratio && spec.direction != FORWARDS;
    let unit = if above.is_empty() && source.contains('%') {
        "%".to_owned()
    } else if below.is_empty() {
        above
    } else {
        format!("{above}/{below}")
    };
    let name = if spec.name.eq_ignore_ascii_case(SHADERS_BUSY) { "shader_busy" } else { &source };
    out.add_counter(name, &unit, &source, if is_count { CounterKind::Total } else { CounterKind::Mean }, gpu)
}

impl Counters {
    pub fn take(
        &mut self,
        mut event: CounterEvent,
        at_ns: Option<i64>,
        sequence: &Sequence,
        timeline: &mut Timeline,
        out: &mut Output,
    ) -> Result<()> {
        for spec in event.descriptor.take().unwrap_or_default().specs {
            let bytes = |spec: &CounterSpec| {
                128 + spec.name.len() + 4 * (spec.numerators.len() + spec.denominators.len())
            };
            self.bytes += bytes(&spec);
            self.bytes -= self.specs.insert((spec.id, event.gpu), spec).as_ref().map_or(0, bytes);
        }
        if event.readings.is_empty() {
            return Ok(());
        }
        let interned = event.descriptor_iid.map(|iid| sequence.counters.get(&iid));
        let gpu = interned.flatten().and_then(|(gpu, _)| *gpu).unwrap_or(event.gpu);
        let first_gpu = *self.gpu.get_or_insert(gpu);
        if gpu != first_gpu {
            out.skip(
                &format!("counter samples of other GPUs than GPU {first_gpu}"),
                event.readings.len() as u64,
            );
            return Ok(());
        }
        let spec = |id| match interned {
            Some(interned) => interned?.1.get(&id),
            None => self
                .specs
                .get(&(id, gpu))
                .or_else(|| self.specs.range((id, 0)..=(id, u32::MAX)).next().map(|(_, spec)| spec)),
        };
        let known = event.readings.iter().filter_map(|reading| {
            Some((
                spec(reading.id).filter(|spec| !spec.name.is_empty())?,
                at_ns?,
                reading.double.or(reading.int.map(|value| value as f64))?,
            ))
        });
        let mut known: Vec<_> = known.collect();
        out.skip(
            "counter samples without a name, a value or a time on a known clock",
            (event.readings.len() - known.len()) as u64,
        );
        known.sort_by_key(|(spec, ..)| !spec.name.eq_ignore_ascii_case(SHADERS_BUSY));
        for (spec, at_ns, value) in known {
            // A descriptor lists all that the GPU can count, so a counter is added with its first sample.
            if !self.by_name.contains_key(&spec.name) && self.by_name.len() < MAX_COUNTERS {
                self.by_name.extend(add(spec, gpu, out).map(|id| (spec.name.clone(), id)));
            }
            // Unlike Perfetto's other counters, these tell of the time before the sample, unless they say otherwise.
            let holds = if spec.direction == FORWARDS { Holds::UntilNext } else { Holds::SincePrevious };
            match self.by_name.get(&spec.name) {
                Some(counter) => timeline.reading(*counter, holds, at_ns, value)?,
                None => out.skip("samples of counters beyond the first thousand", 1),
            }
        }
        Ok(())
    }

    /// Returns the GPU that the counters are of.
    pub fn finish(self, out: &mut Output) -> u32 {
        if self.gpu.is_none() {
            out.skip("GPU counters that have no samples", self.specs.len() as u64);
        }
        self.gpu.unwrap_or(0)
    }
}
