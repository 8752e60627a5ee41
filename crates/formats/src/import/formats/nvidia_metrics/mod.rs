//! Turns the metrics of one erg, under NVIDIA's names or any others, into counter samples that cover it.

mod names;
mod stalls;

use std::collections::{BTreeMap, HashMap};

use ergscope_capture::builder::CounterHandle;
use ergscope_model::CounterKind;
use ergscope_model::counters::{STALL_PREFIX, describe};
use serde_json::{Map, Value, json};

pub use self::names::{DURATION, REGISTERS, base_unit, is_count, key};
use self::names::{KNOWN_COUNTERS, Weights};
pub use self::stalls::{SAMPLED, reason};
use crate::Result;
use crate::import::build::Output;

const MAX_METRICS: usize = 50_000;
const MAX_ARGS: usize = 200;

struct Metric {
    /// The metric's name as the file has it.
    name: String,
    unit: String,
    value: f64,
}

/// The metrics of one erg by their [`key`], in base units.
#[derive(Default)]
pub struct Metrics(BTreeMap<String, Metric>);

/// A metric as a counter.
struct Reading<'a> {
    name: String,
    source: &'a str,
    unit: &'a str,
    kind: CounterKind,
    value: f64,
    weights: Weights,
}

impl Metrics {
    /// Adds a metric. Its first value stands.
    pub fn add(&mut self, out: &mut Output, name: &str, unit: &str, value: f64) {
        if self.0.len() >= MAX_METRICS {
            return out.skip("metrics beyond the first 50,000 of an erg", 1);
        }
        let key = key(name, unit);
        let (unit, factor) = base_unit(unit);
        // RenderDoc gives these no unit.
        let unit = if unit.is_empty() && key.starts_with("gpu__time_") { "ns".to_owned() } else { unit };
        self.0.entry(key).or_insert(Metric { name: name.to_owned(), unit, value: value * factor });
    }

    pub fn join(&mut self, other: Self) {
        for (key, metric) in other.0 {
            self.0.entry(key).or_insert(metric);
        }
    }

    pub fn get(&self, key: &str) -> Option<f64> {
        self.0.get(key).map(|metric| metric.value)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn duration_ns(&self) -> Option<f64> {
        let keys = ["duration", "active"]
            .map(|what| ["sum", "avg", "max", "min"].map(|end| format!("gpu__time_{what}.{end}")));
        let mut times = keys.iter().flatten().filter_map(|key| self.0.get(key));
        times.find(|metric| metric.unit == "ns").map(|metric| metric.value)
    }

    /// The metrics as readings of counters, the most useful first.
    fn readings(&self) -> Vec<Reading<'_>> {
        let mut readings = Vec::<Reading>::new();
        let mut used = Vec::new();
        let kind = CounterKind::Mean;
        for &(name, keys, weights) in KNOWN_COUNTERS {
            let found = keys.iter().find_map(|key| self.0.get_key_value(*key));
            let (Some((key, metric)), Some(ours)) = (found, describe(name)) else { continue };
            let is_clock = ours.unit == "MHz";
            if is_clock == (metric.unit == "Hz") && readings.iter().all(|reading| reading.name != name) {
                let value = if is_clock { metric.value / 1e6 } else { metric.value };
                let name = name.to_owned();
                let source = &metric.name;
                let unit = ours.unit;
                readings.push(Reading { name, source, unit, kind, value, weights });
                used.push(key.as_str());
            }
        }
        for share in stalls::shares(self) {
            let name = format!("{STALL_PREFIX}{}", share.reason);
            let source = &self.0[share.key].name;
            let weights = stalls::WARP_CYCLES;
            readings.extend(share.percent.map(|value| Reading {
                name,
                source,
                unit: "%",
                kind,
                value,
                weights,
            }));
            used.push(share.key);
        }

        used.sort_unstable();
        let mut others: Vec<_> =
            self.0.iter().filter(|(key, _)| used.binary_search(&key.as_str()).is_err()).collect();
        others.sort_by_cached_key(|(key, _)| names::rank(key));
        readings.extend(others.into_iter().map(|(key, Metric { name: source, unit, value })| {
            let is_taken = source.starts_with(STALL_PREFIX) || describe(source).is_some();
            let name = if is_taken { format!("file's {source}") } else { source.clone() };
            Reading { name, source, unit, kind: names::kind(key, unit), value: *value, weights: &[] }
        }));
        readings
    }

    /// An erg without a duration can have no samples, so its values go into its arguments.
    pub fn keep_in(&self, args: &mut Value, out: &mut Output) {
        let readings = self.readings();
        if !readings.is_empty() {
            let entry = |reading: &Reading| match reading.unit {
                "" => (reading.name.clone(), json!(reading.value)),
                unit => (format!("{} ({unit})", reading.name), json!(reading.value)),
            };
            args["metrics"] = readings.iter().take(MAX_ARGS).map(entry).collect::<Map<_, _>>().into();
            out.skip(
                "metrics beyond the first 200 of an erg without a time",
                readings.len().saturating_sub(MAX_ARGS) as u64,
            );
            out.caveat("Ergs without a duration have their metrics in their arguments, not as counters", 1);
        }
    }
}

struct Counter {
    id: Option<CounterHandle>,
    /// The metrics whose product is a sample's weight. The first erg chooses them, so that all weights are of one kind.
    product: Option<&'static [&'static str]>,
    /// The sum of the known weights, and below it the time that they cover. Their ratio weighs a sample whose weight is
    /// unknown.
    weight_sum: f64,
    weighted_ns: f64,
}

#[derive(Default)]
pub struct Counters {
    by_name_and_unit: HashMap<(String, String), Counter>,
    has_samples: bool,
    has_warned: bool,
}

/// Counts the caveats that an erg's stall metrics call for.
fn report_stall_limits(metrics: &Metrics, readings: &[Reading], out: &mut Output) {
    let stalls = || readings.iter().filter(|reading| reading.name.starts_with(STALL_PREFIX));
    if stalls().map(|stall| stall.value).sum::<f64>() > 105.0 {
        out.caveat("The stalls of some ergs add up to over 105%, because their reasons were counted in different replays", 1);
    }
    let has_raw_stalls =
        || metrics.0.iter().any(|(key, metric)| key.contains("_stalled_") && metric.value > 0.0);
    if stalls().next().is_none() && has_raw_stalls() {
        out.caveat(
            "Stall metrics keep their own names where the file has neither all reasons nor their total",
            1,
        );
    }
}

impl Counters {
    /// Adds a sample of each metric. The metrics are the mean of `ergs` ergs, which fill that time together.
    pub fn write(
        &mut self,
        out: &mut Output,
        metrics: &Metrics,
        (start_ns, duration_ns): (u64, u64),
        ergs: u32,
    ) -> Result<()> {
        let readings = metrics.readings();
        let ergs = f64::from(ergs);
        let ns = duration_ns as f64;
        report_stall_limits(metrics, &readings, out);

        let selected = readings.iter().find(|stall| stall.name == "stall_selected" && stall.value > 0.0);
        let factor = |key: &&str| match *key {
            stalls::CYCLES_PER_INSTRUCTION => selected.map(|selected| 100.0 / selected.value),
            DURATION => Some(ns / ergs),
            key => metrics.get(key),
        };
        let product_of =
            |keys: &[&str]| keys.iter().map(factor).product::<Option<f64>>().map(|product| product * ergs);

        for Reading { name, source, unit, kind, value, weights } in &readings {
            let identity = (name.clone(), (*unit).to_owned());
            let known = &mut self.by_name_and_unit;
            if known.len() >= MAX_METRICS && !known.contains_key(&identity) {
                return Err(out.refuse("it has more than 50,000 different metrics"));
            }
            let counter = known.entry(identity).or_insert_with(|| Counter {
                id: out.add_counter(name, unit, source, *kind, 0),
                product: weights.iter().copied().find(|keys| product_of(keys).is_some()),
                weight_sum: 0.0,
                weighted_ns: 0.0,
            });
            let Some(id) = counter.id else { continue };
            if *kind == CounterKind::Total {
                out.add_sample(id, start_ns, duration_ns, value * ergs, None)?;
                continue;
            }
            if out.skip_if_impossible(id, *value) {
                continue;
            }
            let exact = counter.product.and_then(product_of);
            if let Some(weight) = exact {
                counter.weight_sum += weight;
                counter.weighted_ns += ns;
            } else if self.has_samples && !std::mem::replace(&mut self.has_warned, true) {
                out.caveat("Over several ergs, a ratio is weighted by their durations unless the count behind it is known", 1);
            }
            let usual = (counter.weighted_ns > 0.0).then(|| ns * counter.weight_sum / counter.weighted_ns);
            out.add_sample(id, start_ns, duration_ns, *value, exact.or(usual))?;
        }
        self.has_samples |= !readings.is_empty();
        Ok(())
    }
}
