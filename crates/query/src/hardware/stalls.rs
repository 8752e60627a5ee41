//! The stalls of a selection: as a whole, and by shader, by pass or over time.

use std::ops::Range;

use ergscope_api::stalls::{StallBar, StallRow, StallSource, Stalls, StallsBy};
use ergscope_api::{Selection, Term};
use ergscope_index::{Index, SelectedErgs, hull};
use ergscope_model::stalls::REASONS;
use ergscope_model::{Basis, PathId};

use super::gather::{Gathered, by_shader, gather, own_stalls, source, whole, whole_windows};
use super::windows::Groups;
use crate::{Analysis, Result, passes};

const MOST_BARS: usize = 50;
const TIME_BARS: u64 = 60;
/// A bar over time loses the samples at its edges, so it spans several.
const LEAST_SAMPLES: u64 = 4;

fn bar(index: &Index, name: String, term: Option<Term>, gathered: &Gathered) -> StallBar {
    let (samples, shares) = gathered.stalls(index);
    let gpu_time_ns = gathered.ergs.measured_ns().filter(|_| gathered.ergs.count > 0);
    StallBar { name, term, span_ns: None, gpu_time_ns, samples, shares }
}

/// A bar for each pass directly within the innermost pass that holds the whole selection.
fn by_pass(index: &Index, selected: &SelectedErgs) -> Vec<StallBar> {
    let paths = &index.catalog.paths;
    let counts = passes::roll_up(index, selected.by_path());
    let around = PathId(counts.iter().rposition(|&count| count == counts[0]).unwrap_or(0) as u32);
    // Group 0 is what lies in no such pass.
    let mut branches = vec![None];
    let mut of_paths = vec![None; paths.len()];
    for (id, path) in (0..).zip(paths).filter(|(id, _)| counts[*id as usize] > 0) {
        of_paths[id as usize] = path.parent.and_then(|parent| of_paths[parent.index()]);
        if path.parent == Some(around) {
            of_paths[id as usize] = Some(branches.len() as u32);
            branches.push(Some(PathId(id)));
        }
    }
    let of_erg_groups =
        index.groups().iter().map(|erg_group| of_paths[erg_group.path as usize].or(Some(0))).collect();
    if branches.len() == 1 {
        branches[0] = Some(around).filter(|&it| it != PathId::ROOT);
        of_paths[around.index()] = Some(0);
    }
    let all = gather(index, selected, &Groups { count: branches.len(), of_erg_groups, of_paths });
    let bars = branches.into_iter().zip(all).filter(|(_, gathered)| gathered.ergs.count > 0).map(
        |(path, gathered)| {
            let name = path.map_or("Outside these passes", |path| &paths[path.index()].name);
            bar(index, name.to_owned(), path.map(Term::Pass), &gathered)
        },
    );
    bars.collect()
}

/// Samples of instructions have no time, so an erg's are spread evenly over its duration.
fn over_time(index: &Index, selected: &SelectedErgs) -> Vec<StallBar> {
    let ergs = index.ergs();
    let mut span = None;
    let mut widen = |ns: Range<u64>| span = hull(span.take().into_iter().chain([ns]));
    selected
        .for_each_in(&selected.scope.ergs, |id| ergs.get(id).gpu_interval().into_iter().for_each(&mut widen));
    whole_windows(index, selected, widen);
    let Some(span) = span else { return Vec::new() };
    let least_ns = index.catalog.interval_ns.filter(|_| source(index) == Some(StallSource::Counters));
    let each_ns =
        (span.end - span.start).div_ceil(TIME_BARS).max(least_ns.unwrap_or(0) * LEAST_SAMPLES).max(1);
    let bucket_ns = |bucket: u64| span.start + bucket * each_ns..span.start + (bucket + 1) * each_ns;
    // The buckets that a time overlaps, each with its part of it.
    let parts = |ns: Range<u64>| {
        let buckets = (ns.start - span.start) / each_ns..(ns.end - span.start).div_ceil(each_ns);
        buckets.map(move |it| (it as usize, ns.start.max(bucket_ns(it).start)..ns.end.min(bucket_ns(it).end)))
    };
    let mut buckets = vec![(Gathered::default(), None); (span.end - span.start).div_ceil(each_ns) as usize];
    whole_windows(index, selected, |ns| parts(ns).for_each(|(it, ns)| buckets[it].0.sampling.add(index, ns)));
    selected.for_each_in(&selected.scope.ergs, |id| {
        for (bucket, _) in ergs.get(id).gpu_interval().into_iter().flat_map(parts) {
            buckets[bucket].1 = hull(buckets[bucket].1.take().into_iter().chain(std::iter::once(id..id + 1)));
        }
    });
    for (stall, ns) in
        own_stalls(index, selected).filter_map(|it| Some((it, ergs.get(it.erg).gpu_interval()?)))
    {
        for (bucket, part) in parts(ns.clone()) {
            buckets[bucket]
                .0
                .add_stall(stall, (part.end - part.start) as f64 / (ns.end - ns.start).max(1) as f64);
        }
    }
    let bars = (0..).zip(buckets).map(|(bucket, (gathered, ids))| StallBar {
        span_ns: Some(bucket_ns(bucket)),
        ..bar(index, String::new(), ids.map(Term::Ergs), &gathered)
    });
    bars.collect()
}

impl Analysis {
    pub fn stalls(&self, selection: &Selection, by: StallsBy) -> Result<Stalls> {
        let index = &self.index;
        let selected = SelectedErgs::new(&self.index, selection)?;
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
            StallsBy::Time => over_time(index, &selected),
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
    pub fn stall_rows(&self, selection: &Selection) -> Result<(Vec<StallRow>, u32)> {
        let index = &self.index;
        let selected = SelectedErgs::new(&self.index, selection)?;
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
