//! Sorts the selected ergs into groups, and finds the samples of each group.

use std::cmp::Reverse;
use std::ops::Range;

use ergscope_api::counters::{Coverage, Sampled};
use ergscope_api::stalls::{Share, StallSource};
use ergscope_index::{Index, NO_ID, ProgramEntry, SampleSum, SelectedErgs, StallRecord, TimeSum, hull};
use ergscope_model::ShaderId;
use ergscope_model::counters::STALL_PREFIX;
use ergscope_model::stalls::UNEXPLAINED;

use super::windows::{Groups, Sampling, erg_time, sampled, windows};

/// Some ergs, with the samples of their time on the sampled GPU, and their stall samples.
#[derive(Clone, Default)]
pub struct Gathered {
    pub ergs: TimeSum,
    pub sampling: Sampling,
    /// By reason.
    pub stall_samples: Vec<f64>,
}

pub(super) fn source(index: &Index) -> Option<StallSource> {
    let has_counters = index.catalog.counters.iter().any(|counter| counter.name.starts_with(STALL_PREFIX));
    if index.stalls().is_empty() {
        has_counters.then_some(StallSource::Counters)
    } else {
        Some(StallSource::Instructions)
    }
}

/// The samples of the selected ergs.
pub(super) fn own_stalls<'a>(
    index: &'a Index,
    selected: &'a SelectedErgs,
) -> impl Iterator<Item = &'a StallRecord> {
    let ids = selected.scope.ergs.hull().unwrap_or_default();
    let all = index.stalls();
    let near = all[all.partition_point(|stall| stall.erg < ids.start)..]
        .iter()
        .take_while(move |it| it.erg < ids.end);
    near.filter(|stall| selected.contains(stall.erg))
}

/// The samples that belong to no one erg, of the shaders whose ergs are all selected.
pub(super) fn loose_stalls<'a>(
    index: &'a Index,
    selected: &SelectedErgs,
) -> impl Iterator<Item = &'a StallRecord> + use<'a> {
    let loose = &index.stalls()[index.stalls().partition_point(|stall| stall.erg < NO_ID)..];
    let mut unselected = vec![0; index.catalog.shaders.len()];
    if !loose.is_empty() {
        for erg_group in index.groups() {
            index
                .shaders_of(index.class(erg_group))
                .iter()
                .for_each(|it| unselected[it.index()] += erg_group.ergs);
        }
        selected.for_each_group(|total| {
            index
                .shaders_of(index.class(total.group))
                .iter()
                .for_each(|it| unselected[it.index()] -= total.ergs.count)
        });
    }
    loose.iter().filter(move |stall| unselected[stall.shader as usize] == 0)
}

/// Without their samples of counters.
fn ergs_and_stalls(index: &Index, selected: &SelectedErgs, groups: &Groups) -> Vec<Gathered> {
    let mut all = vec![Gathered::default(); groups.count];
    selected.for_each_group(|total| {
        groups.of_erg_groups[total.number as usize]
            .into_iter()
            .for_each(|it| all[it as usize].ergs += total.ergs)
    });
    for stall in own_stalls(index, selected) {
        let group = groups.of_erg_groups[index.erg_prefix_sums().keys[stall.erg as usize] as usize];
        group.into_iter().for_each(|group| all[group as usize].add_stall(stall, 1.0));
    }
    all
}

pub(super) fn gather(index: &Index, selected: &SelectedErgs, groups: &Groups) -> Vec<Gathered> {
    let mut all = ergs_and_stalls(index, selected, groups);
    if !index.catalog.counters.is_empty() {
        windows(index, selected, groups, |group, ns| all[group].sampling.add(index, ns));
    }
    all
}

/// An erg counts under the shader that leads it. The costliest come first.
pub fn by_shader(index: &Index, selected: &SelectedErgs) -> Vec<(ShaderId, Gathered)> {
    let lead = |erg_group| {
        index.program(index.class(erg_group)).and_then(ProgramEntry::lead_shader).map(|lead| lead.number)
    };
    let count = index.catalog.shaders.len();
    let of_erg_groups = index.groups().iter().map(lead).collect();
    let mut all = gather(index, selected, &Groups { count, of_erg_groups, of_paths: Vec::new() });
    loose_stalls(index, selected).for_each(|stall| all[stall.shader as usize].add_stall(stall, 1.0));
    let ids = index.catalog.shaders.iter().map(|shader| shader.id);
    let mut shaders: Vec<_> = ids.zip(all).filter(|(_, gathered)| gathered.ergs.count > 0).collect();
    shaders.sort_by_key(|(id, gathered)| (Reverse(gathered.ergs.ns), *id));
    shaders
}

/// An import may have no ergs to bound its counters. Its frames then do.
fn without_ergs(index: &Index, selected: &SelectedErgs) -> Option<Range<u64>> {
    let ids = selected.scope.frames.clone().filter(|_| index.erg_count() == 0)?;
    match index.frames().get(ids.start as usize..ids.end as usize)? {
        all if all.len() == index.frames().len() => Some(0..index.catalog.end_ns),
        some => Some(some.first()?.start_ns..some.last().map(|last| last.start_ns + last.duration_ns)?),
    }
}

fn one_group(index: &Index, selected: &SelectedErgs) -> Groups {
    let mut of_paths = vec![None; index.catalog.paths.len()];
    selected.chosen_passes.iter().flatten().for_each(|path| of_paths[path.index()] = Some(0));
    Groups { count: 1, of_erg_groups: vec![Some(0); index.groups().len()], of_paths }
}

/// A selection of a scope alone is a range of time: from its first work to its last, or as the user drew it.
pub(super) fn whole_windows(index: &Index, selected: &SelectedErgs, mut take: impl FnMut(Range<u64>)) {
    if selected.chosen_passes.is_some() {
        return windows(index, selected, &one_group(index, selected), |_, ns| take(ns));
    }
    let scope = &selected.scope;
    let ergs = index.ergs();
    let passes =
        scope.passes.ids().map(|id| &index.passes()[id as usize]).filter(|pass| pass.is_sampled != 0);
    let work =
        scope.ergs.ids().filter_map(|id| erg_time(ergs.get(id))).chain(passes.filter_map(|it| it.span()));
    scope.time_range_ns.clone().or(without_ergs(index, selected)).or_else(|| hull(work)).map(take);
}

pub fn whole(index: &Index, selected: &SelectedErgs) -> (Gathered, Coverage) {
    let mut gathered = ergs_and_stalls(index, selected, &one_group(index, selected)).remove(0);
    loose_stalls(index, selected).for_each(|stall| gathered.add_stall(stall, 1.0));
    whole_windows(index, selected, |ns| gathered.sampling.add(index, ns));
    let first_counter = index.catalog.counters.iter().position(|counter| !counter.is_slow);
    let mut coverage = Coverage {
        interval_ns: index.catalog.interval_ns,
        is_range: selected.chosen_passes.is_none(),
        window_ns: gathered.sampling.ns,
        sampled_ns: first_counter.map_or(0, |counter| gathered.sampling.tally(counter).ns),
        ..Coverage::default()
    };
    if !coverage.is_range {
        for state in selected.ids().map_while(|id| sampled(index, id)) {
            coverage.short_ergs += u32::from(state == Sampled::TooShort);
            coverage.shared_ergs += u32::from(state == Sampled::Shared);
        }
    }
    (gathered, coverage)
}

impl Gathered {
    pub(super) fn add_stall(&mut self, stall: &StallRecord, part: f64) {
        let reason = stall.reason as usize;
        self.stall_samples.resize(self.stall_samples.len().max(reason + 1), 0.0);
        self.stall_samples[reason] += stall.samples as f64 * part;
    }

    pub fn tally(&self, index: &Index, name: &str) -> SampleSum {
        let counter = index.catalog.counters.iter().position(|counter| counter.name == name);
        counter.map(|counter| self.sampling.tally(counter)).unwrap_or_default()
    }

    /// The number of samples, and the shares with the largest first. A sampled reason may have a share of zero.
    pub fn stalls(&self, index: &Index) -> (u64, Vec<Share>) {
        let mut samples = 0;
        let mut shares = Vec::new();
        if source(index) == Some(StallSource::Instructions) {
            let all: f64 = self.stall_samples.iter().sum();
            let seen =
                index.catalog.reasons.iter().zip(&self.stall_samples).filter(|(_, samples)| **samples > 0.0);
            shares.extend(
                seen.map(|(reason, samples)| Share {
                    reason: reason.clone(),
                    percent: 100.0 * samples / all,
                }),
            );
            samples = all.round() as u64;
        } else {
            for (position, counter) in index.catalog.counters.iter().enumerate() {
                let Some(reason) = counter.name.strip_prefix(STALL_PREFIX) else { continue };
                let tally = self.sampling.tally(position);
                if let Some(percent) = tally.value() {
                    samples = samples.max(tally.count);
                    shares.push(Share { reason: reason.to_owned(), percent });
                }
            }
            let left = 100.0 - shares.iter().map(|share| share.percent).sum::<f64>();
            shares.extend(
                (samples > 0 && left > 0.005)
                    .then(|| Share { reason: UNEXPLAINED.to_owned(), percent: left }),
            );
        }
        shares.sort_by(|a, b| b.percent.total_cmp(&a.percent));
        (samples, shares)
    }
}
