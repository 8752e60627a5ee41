//! Splits each erg's GPU time between its shaders. The shares add up to it exactly.

use std::ops::Range;

use ergscope_api::stalls::StallSource;
use ergscope_model::{ProgramId, Stage, Statistic};
use ergscope_shader::Weight;

use super::programs::Weights;
use crate::layout::*;
use crate::samples::CounterSeries;

/// The warps of pixel shaders, in percent of those of all stages of a draw.
const PIXEL_SHARE: &str = "pixel_warp_share";
/// No erg runs this many invocations, and sums of smaller counts stay far from overflow.
const MOST_INVOCATIONS: u64 = 1 << 44;

/// How often a stage ran. For some stages, the number of groups or patches.
pub const COUNTED: [Statistic; 7] = [
    Statistic::VertexInvocations,
    Statistic::Patches,
    Statistic::DomainInvocations,
    Statistic::GeometryInvocations,
    Statistic::MeshGroups,
    Statistic::PixelInvocations,
    Statistic::ComputeInvocations,
];

/// One shader of a program.
#[derive(Clone, Copy)]
struct Member {
    stage: Stage,
    /// A position in [`COUNTED`], and the invocations that each of that statistic stands for.
    counted: Option<(u8, u64)>,
    /// The cycles of an invocation, and whether they can be relied on.
    weight: Option<(f64, bool)>,
}

impl Member {
    fn new(stage: Stage, weight: Option<&Weight>, has_task: bool) -> Self {
        let statistic = match stage {
            Stage::Vertex => Some(Statistic::VertexInvocations),
            Stage::Hull => Some(Statistic::Patches),
            Stage::Domain => Some(Statistic::DomainInvocations),
            Stage::Geometry => Some(Statistic::GeometryInvocations),
            Stage::Task => Some(Statistic::MeshGroups),
            Stage::Mesh if !has_task => Some(Statistic::MeshGroups),
            Stage::Pixel => Some(Statistic::PixelInvocations),
            Stage::Compute | Stage::Kernel => Some(Statistic::ComputeInvocations),
            _ => None,
        };
        let group_size = match stage {
            Stage::Hull | Stage::Task | Stage::Mesh => weight.map(|weight| weight.group_size),
            _ => Some(1),
        };
        let column = COUNTED.iter().position(|&it| Some(it) == statistic).map(|column| column as u8);
        Self { stage, counted: column.zip(group_size), weight: weight.map(|it| (it.cycles, it.is_certain)) }
    }
}

/// Puts invocations times cycles into `costs` for each shader. Returns whether that can be relied on.
#[inline]
fn estimate(members: &[Member], invocations: &[Option<u64>], costs: &mut Vec<f64>) -> Option<TimeSplit> {
    let is_alone = invocations.iter().filter(|&&count| count != Some(0)).count() == 1;
    let mut split = TimeSplit::Estimated;
    costs.clear();
    for (member, &count) in members.iter().zip(invocations) {
        costs.push(match count {
            Some(0) => 0.0,
            _ if is_alone => 1.0,
            _ => {
                let (cycles, is_certain) = member.weight?;
                split = if is_certain { split } else { TimeSplit::Unreliable };
                count? as f64 * cycles
            }
        });
    }
    Some(split)
}

/// The counters tell pixels from the rest. Several stages before the rasteriser share theirs by the estimate.
fn by_warps(
    members: &[Member],
    invocations: &[Option<u64>],
    pixel_percent: f64,
) -> Option<(TimeSplit, Vec<f64>)> {
    let (last, before) = members.split_last()?;
    let mut costs = Vec::new();
    let split = estimate(before, &invocations[..before.len()], &mut costs)
        .filter(|_| last.stage == Stage::Pixel && members[0].stage == Stage::Vertex)?;
    let all = Some(costs.iter().sum::<f64>()).filter(|&all| all > 0.0)?;
    let costs =
        costs.into_iter().map(|cost| (100.0 - pixel_percent) * cost / all).chain([pixel_percent]).collect();
    Some((if before.len() == 1 { TimeSplit::Sampled } else { split }, costs))
}

/// Without any cost, the first takes all.
fn divide(ns: u64, costs: &[f64]) -> impl Iterator<Item = u64> {
    let all = costs.iter().sum::<f64>();
    let mut so_far = 0.0;
    let mut given = 0;
    costs.iter().map(move |cost| {
        so_far += cost;
        let up_to =
            if so_far < all { ((ns as f64 * (so_far / all) + 0.5) as u64).clamp(given, ns) } else { ns };
        up_to - std::mem::replace(&mut given, up_to)
    })
}

pub struct Splitter<'a> {
    members: Vec<Member>,
    /// Into `members`, for each program.
    programs: Vec<Range<u32>>,
    /// With the length of its shortest sample.
    pixel_share: Option<(CounterSeries<'a>, u64)>,
    shared: &'a [[u64; 2]],
    ran_alone: bool,
}

/// What [`Splitter::split`] works in, kept from one erg to the next.
#[derive(Default)]
pub struct Room {
    invocations: Vec<Option<u64>>,
    costs: Vec<f64>,
    numbers: Vec<u64>,
}

impl<'a> Splitter<'a> {
    pub fn new(catalog: &Catalog, arrays: &'a Arrays, weights: &Weights, ran_alone: bool) -> Self {
        let mut members = Vec::new();
        let mut programs = Vec::new();
        for (id, ProgramEntry { shaders, .. }) in (0..).map(ProgramId).zip(&catalog.programs) {
            let first = members.len() as u32;
            let has_task = shaders.iter().any(|it| it.stage == Stage::Task);
            members.extend(shaders.iter().map(|&it| Member::new(it.stage, weights.get(&(id, it)), has_task)));
            programs.push(first..members.len() as u32);
        }
        let counter = catalog.counters.iter().find(|counter| counter.name == PIXEL_SHARE);
        let pixel_share = counter.map(|counter| (arrays.counter_series(counter), counter.shortest_ns));
        Self { members, programs, pixel_share, shared: arrays.queue_overlaps(), ran_alone }
    }

    /// While an erg had the GPU to itself.
    fn pixel_percent(&self, erg: &ErgRecord) -> Option<f64> {
        let (series, shortest_ns) = self.pixel_share.as_ref()?;
        let enough = StallSource::Counters.enough_samples();
        let ns =
            erg.gpu_interval().filter(|ns| erg.is_sampled && (ns.end - ns.start) / enough >= *shortest_ns)?;
        let shared = self.shared.get(self.shared.partition_point(|[_, end_ns]| *end_ns <= ns.start));
        let is_alone = shared.is_none_or(|[start_ns, _]| *start_ns >= ns.end);
        let sum = series.sum(series.wholly_in(&ns));
        // Samples of one end alone would miss the stage that fills the other.
        let is_enough = sum.count >= enough && 2 * sum.ns >= ns.end - ns.start;
        sum.value()
            .filter(|value| is_alone && is_enough && (0.0..100.001).contains(value))
            .map(|it| it.min(100.0))
    }

    /// Returns [`ErgClass::counted`], [`ErgClass::split`] and the numbers of [`ErgGroup::shares`].
    #[inline]
    pub fn split<'r>(
        &self,
        room: &'r mut Room,
        program: u32,
        erg: &ErgRecord,
        count: impl Fn(usize) -> u64,
    ) -> (u8, TimeSplit, &'r [u64]) {
        let of_program = self.programs.get(program as usize).cloned().unwrap_or_default();
        let members = &self.members[of_program.start as usize..of_program.end as usize];
        let mut counted = 0;
        room.invocations.clear();
        room.invocations.extend((0..).zip(members).map(|(position, member)| {
            let (column, each) = member.counted.filter(|_| position < u8::BITS)?;
            let count = Some(count(column.into())).filter(|&count| count < MOST_INVOCATIONS)?;
            counted |= 1 << position;
            Some(count.saturating_mul(each))
        }));
        let mut split = TimeSplit::Whole;
        if members.len() > 1 {
            let sampled = self.pixel_percent(erg).and_then(|it| by_warps(members, &room.invocations, it));
            split = match (sampled, estimate(members, &room.invocations, &mut room.costs)) {
                // The next draw's vertex warps start during this one. They took 59% of a full-screen quad.
                (Some(_), Some(TimeSplit::Estimated)) if !self.ran_alone => TimeSplit::Estimated,
                (Some((split, costs)), _) => {
                    room.costs = costs;
                    if self.ran_alone { split } else { TimeSplit::Unreliable }
                }
                (None, estimated) => estimated.unwrap_or(TimeSplit::Unknown),
            };
        }
        let is_split = !matches!(split, TimeSplit::Whole | TimeSplit::Unknown);
        room.numbers.clear();
        if is_split || counted != 0 {
            room.numbers.extend(room.invocations.iter().map(|count| count.unwrap_or(0)));
        }
        if is_split {
            room.numbers.extend(
                divide(optional_time(erg.gpu_time_ns).unwrap_or(0), &room.costs).take(members.len() - 1),
            );
        }
        (counted, split, &room.numbers)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn shares_add_up_and_follow_the_costs(ns in 0..1u64 << 50, costs in prop::collection::vec(prop_oneof![Just(0.0), 0.0..1e12], 1..6)) {
            let (shares, all) = (super::divide(ns, &costs).collect::<Vec<_>>(), costs.iter().sum::<f64>());
            prop_assert_eq!(shares.iter().sum::<u64>(), ns);
            for (share, cost) in shares.into_iter().zip(&costs).filter(|_| all > 0.0) {
                prop_assert!((share as f64 - ns as f64 * cost / all).abs() <= 2.0);
            }
        }
    }
}
