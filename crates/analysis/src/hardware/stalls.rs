//! The stalls of a selection: as a whole, and by shader, by pass or over time.

use std::ops::Range;

use ergscope_model::stalls::{REASONS, StallBar, StallRow, StallSource, Stalls, StallsBy};
use ergscope_model::{Basis, PathId, Selection, Term};

use super::gather::{Gathered, by_shader, groups, source, stalls_of, whole, whole_runs};
use crate::index::Index;
use crate::ranges::hull;
use crate::select::Selected;
use crate::{Analysis, Filter, Result, passes};

const MOST_BARS: usize = 50;
const TIME_BARS: u64 = 60;
/// A bar over time loses the samples at its edges, so it spans several.
const LEAST_SAMPLES: u64 = 4;

fn bar(index: &Index, name: String, term: Option<Term>, gathered: &Gathered) -> StallBar {
    let (samples, shares) = gathered.stalls(index);
    let gpu_time_ns = gathered.ergs.known().filter(|_| gathered.ergs.count > 0);
    StallBar { name, term, span_ns: None, gpu_time_ns, samples, shares }
}

/// A bar for each pass directly within the innermost pass that holds the whole selection.
fn by_pass(index: &Index, selected: &Selected) -> Vec<StallBar> {
    let (paths, counts) = (&index.catalog.paths, passes::roll_up(index, selected.by_path()));
    let around = PathId(counts.iter().rposition(|&count| count == counts[0]).unwrap_or(0) as u32);
    let branch = |path| index.lineage(path).find(|path: &PathId| paths[path.index()].parent == Some(around));
    let mut groups = groups(index, selected, |id| Some(branch(index.path_of(id))));
    let is_leaf = groups.keys().all(Option::is_none);
    for (id, path) in whole_runs(index, selected) {
        let key = if is_leaf && path == around { Some(None) } else { branch(path).map(Some) };
        if let Some(group) = key.and_then(|key| groups.get_mut(&key)) {
            group.stretches.add_pass(index, id);
        }
    }
    let bars = groups.into_iter().map(|(path, group)| {
        let path = path.or(Some(around).filter(|&around| is_leaf && around != PathId::ROOT));
        let name = path.map_or("Outside these passes", |path| &paths[path.index()].name);
        bar(index, name.to_owned(), path.map(Term::Pass), &group.finish(index))
    });
    bars.collect()
}

/// Samples of instructions have no time, so an erg's are spread evenly over its duration.
fn over_time(index: &Index, selected: &Selected, all: &Gathered) -> Vec<StallBar> {
    let timed = || selected.ids().filter_map(|id| Some((id, index.ergs()[id as usize].own_time()?)));
    let spans = timed().map(|(_, ns)| ns).chain(all.windows.0.iter().cloned());
    let Some(span) = hull(spans) else { return Vec::new() };
    let least_ns = index.catalog.interval_ns.filter(|_| source(index) == Some(StallSource::Counters));
    let each_ns =
        (span.end - span.start).div_ceil(TIME_BARS).max(least_ns.unwrap_or(0) * LEAST_SAMPLES).max(1);
    let bucket = |start_ns| (start_ns..start_ns + each_ns, all.during(&(start_ns..start_ns + each_ns)), None);
    let mut buckets: Vec<(Range<u64>, Gathered, Option<Range<u32>>)> =
        span.clone().step_by(each_ns as usize).map(bucket).collect();
    for (id, ns) in timed() {
        let overlapping = buckets.iter_mut().skip(((ns.start - span.start) / each_ns) as usize);
        for (bucket_ns, gathered, ids) in overlapping.take_while(|(bucket_ns, ..)| bucket_ns.start < ns.end) {
            let part = (ns.end.min(bucket_ns.end) - ns.start.max(bucket_ns.start)) as f64
                / (ns.end - ns.start).max(1) as f64;
            stalls_of(index, id).iter().for_each(|stall| gathered.add_stall(stall, part));
            ids.get_or_insert(id..id).end = id + 1;
        }
    }
    let bars = buckets.into_iter();
    bars.map(|(ns, gathered, ids)| StallBar {
        span_ns: Some(ns),
        ..bar(index, String::new(), ids.map(Term::Ergs), &gathered)
    })
    .collect()
}

impl Analysis {
    pub fn stalls(&self, selection: &Selection, by: StallsBy) -> Result<Stalls> {
        let (index, selected) = (&self.index, Selected::new(&self.index, selection)?);
        let source = source(index);
        let (all, coverage) = source.map(|_| whole(index, &selected)).unwrap_or_default();
        let whole = bar(index, "Selection".to_owned(), None, &all);
        let mut bars = match by {
            _ if source.is_none() => Vec::new(),
            StallsBy::Shader => {
                let name = |shader: ergscope_model::ShaderId| {
                    format!("{shader} {}", index.catalog.shaders[shader.index()].name)
                };
                let shaders = by_shader(index, &selected).into_iter();
                shaders
                    .map(|(shader, gathered)| bar(index, name(shader), Some(Term::Shader(shader)), &gathered))
                    .collect()
            }
            StallsBy::Pass => by_pass(index, &selected),
            StallsBy::Time => over_time(index, &selected, &all),
        };
        let more =
            if by == StallsBy::Time { 0 } else { bars.split_off(bars.len().min(MOST_BARS)).len() as u32 };
        let has_all = source == Some(StallSource::Instructions) && whole.samples > 0;
        let missing = REASONS
            .iter()
            .filter(|reason| !has_all && whole.shares.iter().all(|it| it.reason != reason.name));
        let not_sampled = missing.map(|reason| reason.name.to_owned()).collect();
        Ok(Stalls {
            source,
            whole,
            bars,
            more,
            not_sampled,
            coverage: (source == Some(StallSource::Counters)).then_some(coverage),
        })
    }

    /// The costliest shaders first. A reason that was not sampled has no row. Also gives the number of
    /// shaders without any.
    pub fn stall_rows(&self, filter: &Filter) -> Result<(Vec<StallRow>, u32)> {
        let (index, selected) = (&self.index, self.filtered(filter)?);
        let Some(source) = source(index) else { return Ok((Vec::new(), 0)) };
        let mut unsampled = 0;
        let rows = by_shader(index, &selected).into_iter().flat_map(|(shader, gathered)| {
            let (samples, shares) = gathered.stalls(index);
            unsampled += u32::from(shares.is_empty());
            shares.into_iter().map(move |share| StallRow {
                shader,
                name: index.catalog.shaders[shader.index()].name.clone(),
                reason: share.reason,
                percent: share.percent,
                samples,
                source,
                basis: [("percent".to_owned(), Basis::Sampled)].into(),
            })
        });
        Ok((rows.collect(), unsampled))
    }
}
