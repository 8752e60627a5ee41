//! How counters and stall shares differ between two sides.

use std::collections::BTreeMap;

use ergscope_api::compare::{CounterChange, Profile, Readings};
use ergscope_model::counters::{Group, describe, group};
use ergscope_stats::median;

use crate::rows::Row;

/// A shader's counter is listed once it has moved by this many percent of its range.
const MIN_MOVED_PERCENT: f64 = 2.0;
/// A smaller value would be shown as zero.
const MIN_SHOWN_VALUE: f64 = 0.05;

/// One counter's value in each run.
#[derive(Default)]
struct Values {
    base: Vec<f64>,
    new: Vec<f64>,
}

/// How far a counter moved, in percent of its range. It is negative if only one side has the counter.
fn moved_percent(change: &CounterChange) -> f64 {
    let range = describe(&change.name).and_then(|counter| counter.most).or(change.base);
    match (change.delta, range) {
        (Some(delta), Some(range)) if range > 0.0 => 100.0 * delta.abs() / range,
        _ => -1.0,
    }
}

/// Each side's value is the median of its runs. The largest moves come first, and the board's readings last.
fn differences(shader: Option<&str>, runs: &[Option<&Readings>], base_runs: usize) -> Vec<CounterChange> {
    let mut by_name: BTreeMap<&String, Values> = BTreeMap::new();
    for (run, readings) in runs.iter().enumerate() {
        for (name, value) in readings.iter().copied().flatten() {
            let values = by_name.entry(name).or_default();
            let side = if run < base_runs { &mut values.base } else { &mut values.new };
            side.push(*value);
        }
    }

    let mut changes = Vec::new();
    for (name, values) in by_name {
        let base = median(values.base);
        let new = median(values.new);
        let delta = base.zip(new).map(|(base, new)| new - base);
        if delta.or(base).or(new).is_some_and(|value| value.abs() >= MIN_SHOWN_VALUE) {
            let unit = describe(name).map_or("", |counter| counter.unit).to_owned();
            let shader = shader.map(str::to_owned);
            changes.push(CounterChange { shader, name: name.clone(), unit, base, new, delta });
        }
    }
    changes.sort_by(|a, b| moved_percent(b).total_cmp(&moved_percent(a)));
    changes.sort_by_key(|change| group(&change.name) == Group::Board);
    changes
}

/// The whole GPU's counters, and then each shader's counters that moved. `profiles` holds both sides.
pub fn changes(profiles: &[&Profile], base_runs: usize, shaders: &[Row]) -> Vec<CounterChange> {
    let whole_gpu: Vec<_> = profiles.iter().map(|profile| Some(&profile.counters)).collect();
    let mut changes = differences(None, &whole_gpu, base_runs);
    for row in shaders {
        let runs: Vec<_> = (0..profiles.len()).map(|column| Some(&row.shader(column)?.counters)).collect();
        let of_shader = differences(Some(&row.name), &runs, base_runs);
        changes.extend(of_shader.into_iter().filter(|change| moved_percent(change) >= MIN_MOVED_PERCENT));
    }
    changes
}
