//! The metrics of ranges and of whole frames. A file's rows hold all frames, so a bounded part is kept to be reordered.

use std::collections::{HashMap, HashSet};

use super::events::Events;
use super::{ExportFile, check_frames, names};
use crate::Result;
use crate::import::build::Output;
use crate::import::formats::unreal_log::without_frame_number;
use crate::import::input::Source;
use ergscope_capture::builder::CounterHandle;

/// The limits on the metrics and the values that are kept, for each of the two tables.
const MAX_METRICS: usize = 500;
const MAX_VALUES: usize = 8 << 20;
const TOO_MANY: &str = "the less known metrics of a large export";
const STRAY: &str = "rows and columns that are no metrics";
const REPEATED: &str = "metrics with the name of an earlier one";

#[derive(Default)]
pub struct Metrics {
    /// Each counter's values by frame, or by leaf and then frame. An unknown one is NaN.
    series: Vec<(CounterHandle, Vec<f64>)>,
}

/// Adds the counters that there is room for, the well-known first. Gives the position of each in `metrics`.
fn choose(
    metrics: &[&str],
    values_each: usize,
    suffix: &str,
    out: &mut Output,
) -> Vec<(usize, CounterHandle)> {
    let mut order: Vec<_> = metrics.iter().copied().enumerate().collect();
    order.sort_by_cached_key(|(_, metric)| names::rank(metric));
    order.truncate(MAX_METRICS.min(MAX_VALUES / values_each.max(1)));
    out.skip(TOO_MANY, (metrics.len() - order.len()) as u64);
    let mut taken = HashSet::new();
    let add = |(position, metric)| {
        let (known, unit, kind) = names::describe(metric);
        let name = known.filter(|name| taken.insert(*name)).unwrap_or(metric);
        Some((position, out.add_counter(&format!("{name}{suffix}"), unit, metric, kind, 0)?))
    };
    order.into_iter().filter_map(add).collect()
}

impl Metrics {
    /// Reads the metrics of the leaf ranges. Paths are not unique, so rows belong to ranges by their position.
    pub fn of_ergs(source: &Source, events: &Events, out: &mut Output) -> Result<Self> {
        let mut table = ExportFile::Regimes.open(source)?;
        let mut next = table.read()?;
        if next.is_none() || events.ranges.is_empty() {
            out.skip(
                "the metrics of ranges, which need the times in D3DPERF_EVENTS.xls",
                next.is_some().into(),
            );
            return Ok(Self::default());
        }
        let header = table.header.clone();
        let frames = events.frames;
        let label = header.find("flattened_event_name").unwrap_or_default();
        let mut metrics = Vec::new();
        let mut columns = HashMap::<&str, Vec<usize>>::new();
        for (column, name) in
            header.0.iter().enumerate().filter(|(column, name)| *column != label && !name.is_empty())
        {
            if !name.contains(['.', '_']) {
                out.skip(STRAY, 1);
                continue;
            }
            metrics.extend((!columns.contains_key(name.as_str())).then_some(name.as_str()));
            columns.entry(name).or_default().push(column);
        }
        check_frames(source, columns.values().map(Vec::len).min().unwrap_or(frames), frames)?;
        out.skip(REPEATED, columns.values().map(|positions| (positions.len() / frames - 1) as u64).sum());
        let leaves = (0..events.ranges.len()).filter(|&position| events.is_leaf(position)).count();
        let chosen = choose(&metrics, leaves * frames, "", out);
        let mut series: Vec<_> =
            chosen.iter().map(|(_, counter)| (*counter, Vec::with_capacity(leaves * frames))).collect();

        let mut rows_read = 1;
        for (position, range) in events.ranges.iter().enumerate() {
            while rows_read <= range.row && next.is_some() {
                next = table.read()?;
                rows_read += 1;
            }
            let Some(row) = &next else {
                source.mark_cut_off();
                break;
            };
            // A name may lose its quotes in one table and not in the other.
            let path = row.text(label).replace('"', "");
            let name = range.name.replace('"', "");
            let last = without_frame_number(path.rsplit('/').next().unwrap_or_default().trim());
            if !path.ends_with(&name) && last != name {
                let cause = format!("it is {path:.80?}, but the event in that row is {name:.80?}");
                return Err(table.error(row, cause + "; give the files of one export"));
            }
            if !events.is_leaf(position) {
                out.skip("the metrics of ranges that hold others; a pass shows those of its ergs", 1);
                continue;
            }
            for ((metric, _), (_, values)) in chosen.iter().zip(&mut series) {
                for &column in &columns[metrics[*metric]][..frames] {
                    values.push(table.number(row, column)?.unwrap_or(f64::NAN));
                }
            }
        }
        Ok(Self { series })
    }

    pub fn of_frames(source: &Source, frames: usize, suffix: &str, out: &mut Output) -> Result<Self> {
        let (mut table, first) = ExportFile::FrameMetrics.open_bare(source)?;
        check_frames(source, first.cells.len() - 1, frames)?;
        let mut next = Some(first);
        let mut metrics = Vec::<String>::new();
        let mut values = Vec::new();
        while let Some(row) = next {
            let name = row.text(0);
            if !name.contains(['.', '_']) {
                out.skip(STRAY, 1);
            } else if metrics.len() >= (2 * MAX_METRICS).min(MAX_VALUES / frames) || name.len() > 1000 {
                out.skip(TOO_MANY, 1);
            } else if metrics.iter().any(|known| known == name) {
                out.skip(REPEATED, 1);
            } else {
                let value = |column| Ok(table.number(&row, column)?.unwrap_or(f64::NAN));
                values.push((1..=frames).map(value).collect::<Result<Vec<_>>>()?);
                metrics.push(name.to_owned());
            }
            next = table.read()?;
        }
        let chosen = choose(&metrics.iter().map(String::as_str).collect::<Vec<_>>(), frames, suffix, out);
        let take = |(metric, counter): (usize, CounterHandle)| (counter, std::mem::take(&mut values[metric]));
        Ok(Self { series: chosen.into_iter().map(take).collect() })
    }

    pub fn is_empty(&self) -> bool {
        self.series.is_empty()
    }

    /// Adds a sample of each counter, which covers exactly the work that was measured.
    pub fn write(
        &self,
        position: usize,
        start_ns: u64,
        duration_ns: Option<u64>,
        out: &mut Output,
    ) -> Result<()> {
        for (counter, values) in &self.series {
            match (values.get(position).filter(|value| !value.is_nan()), duration_ns.filter(|ns| *ns > 0)) {
                (Some(&value), Some(_)) if out.skip_if_impossible(*counter, value) => {}
                (Some(&value), Some(ns)) => out.add_sample(*counter, start_ns, ns, value, None)?,
                (Some(_), None) => out.skip("values of metrics for work without a time", 1),
                (None, _) => {}
            }
        }
        Ok(())
    }
}
