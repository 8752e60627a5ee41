//! Counters and stall shares in a profile, and how they differ between two sides.

use std::collections::{BTreeMap, HashMap};

use ergscope_api::compare::{CounterChange, Profile, Readings};
use ergscope_api::{Scope, Selection};
use ergscope_index::{Index, SelectedErgs};
use ergscope_model::ShaderId;
use ergscope_model::counters::{COUNTERS, Group, STALL_PREFIX, describe, group};
use ergscope_query::Result;
use ergscope_query::findings::reading;
use ergscope_query::hardware::{Gathered, by_shader, whole};

use super::rows::Row;

const MOST_SHADERS: usize = 20;
/// A shader's counter is listed once it has moved by this much of its range.
const LEAST_POINTS: f64 = 2.0;

/// Less would be shown as zero.
const LEAST_SHOWN: f64 = 0.05;

/// Of the whole scope, and of its costliest shaders.
pub fn readings(index: &Index, scope: Scope) -> Result<(Readings, HashMap<ShaderId, Readings>)> {
    let stalls =
        ergscope_model::stalls::REASONS.iter().map(|reason| format!("{STALL_PREFIX}{}", reason.name));
    let names: Vec<_> = COUNTERS.iter().map(|counter| counter.name.to_owned()).chain(stalls).collect();
    if !index.has_counters_or_stalls() {
        return Ok(Default::default());
    }
    let read = |gathered: &Gathered, with_board: bool| {
        let wanted = names.iter().filter(|name| with_board || group(name) != Group::Board);
        wanted
            .filter_map(|name| {
                Some((name.clone(), (reading(index, gathered, name)? * 100.0).round() / 100.0))
            })
            .collect()
    };
    let selected = SelectedErgs::new(index, &Selection::of(scope))?;
    let shaders = by_shader(index, &selected).into_iter().take(MOST_SHADERS);
    Ok((
        read(&whole(index, &selected).0, true),
        shaders.map(|(id, gathered)| (id, read(&gathered, false))).collect(),
    ))
}

/// Each side's value is the median of its runs. The largest moves come first, and the board's readings last.
fn differences(shader: Option<&str>, runs: &[Option<&Readings>], base_runs: usize) -> Vec<CounterChange> {
    let mut values: BTreeMap<&String, [Vec<f64>; 2]> = BTreeMap::new();
    for (run, readings) in runs.iter().enumerate() {
        for (name, value) in readings.iter().copied().flatten() {
            values.entry(name).or_default()[usize::from(run >= base_runs)].push(*value);
        }
    }
    let median = |mut values: Vec<f64>| {
        values.sort_by(f64::total_cmp);
        Some(values.get(values.len() / 2)?.midpoint(values[(values.len() - 1) / 2]))
    };
    let change = |(name, sides): (&String, [Vec<f64>; 2])| {
        let [base, new] = sides.map(median);
        let unit = describe(name).map_or("", |it| it.unit).to_owned();
        let delta = base.zip(new).map(|(base, new)| new - base);
        CounterChange { shader: shader.map(str::to_owned), name: name.clone(), unit, base, new, delta }
    };
    let mut changes: Vec<_> = values.into_iter().map(change).collect();
    changes.retain(|it| it.delta.or(it.base).or(it.new).is_some_and(|value| value.abs() >= LEAST_SHOWN));
    changes.sort_by(|a, b| points(b).total_cmp(&points(a)));
    changes.sort_by_key(|change| group(&change.name) == Group::Board);
    changes
}

fn points(change: &CounterChange) -> f64 {
    let range = describe(&change.name).and_then(|it| it.most).or(change.base).filter(|&range| range > 0.0);
    change.delta.zip(range).map_or(-1.0, |(delta, range)| 100.0 * delta.abs() / range)
}

/// The whole GPU's counters, then those of each shader that moved. `profiles` holds both sides.
pub fn changes(profiles: &[&Profile], base_runs: usize, shaders: &[Row]) -> Vec<CounterChange> {
    let overall: Vec<_> = profiles.iter().map(|profile| Some(&profile.counters)).collect();
    let mut changes = differences(None, &overall, base_runs);
    for row in shaders {
        let runs: Vec<_> =
            row.cells[..profiles.len()].iter().map(|cell| Some(&cell.as_ref()?.shader?.counters)).collect();
        changes.extend(
            differences(Some(&row.name), &runs, base_runs)
                .into_iter()
                .filter(|it| points(it) >= LEAST_POINTS),
        );
    }
    changes
}
