//! Names the limit of each costly shader, from its counters and stalls.

use std::collections::HashMap;

use ergscope_api::findings::FindingKind::*;
use ergscope_api::findings::{Evidence, Finding, FindingKind, Findings};
use ergscope_api::stalls::StallSource;
use ergscope_api::{Scope, Selection, Term, Terms};
use ergscope_index::{Attribution, Index, ProgramEntry, SelectedErgs, optional_id};
use ergscope_model::counters::{STALL_PREFIX, describe};
use ergscope_model::units::share;
use ergscope_model::{Basis, ShaderId, Stage, stalls};

use super::savings::{self, PRODUCT_RATE, THROTTLES};
use super::{finding, measured};
use crate::Analysis;
use crate::hardware::{Gathered, by_shader};
use crate::products::{Precision, Rate};

/// A shader below this share of the selection's time is not worth a finding.
const MIN_PERCENT_OF_TIME: u64 = 2;
/// Approximated counters may pass their limit by this factor and still be right.
const RANGE_TOLERANCE: f64 = 1.05;
const ADVICE_FOR_LIBRARIES: &str = "This kernel is a library's. Give its operator larger or contiguous tensors, or let torch.compile fuse it with its neighbours.";

/// `docs/counters.md` lists the thresholds. Returns the rules that hold, each with the readings that show it. A reading that is unknown never fires a rule.
fn diagnose(
    read: impl Fn(&str) -> Option<f64>,
    is_compute: bool,
) -> Vec<(FindingKind, &'static [&'static str])> {
    let above = |name, limit| read(name).is_some_and(|value| value >= limit);
    let below = |name, limit| read(name).is_some_and(|value| value < limit);
    // The warps of a good matrix product are specialised, and wait for each other by design.
    if above(PRODUCT_RATE, 60.0) {
        return vec![(TensorBound, &[PRODUCT_RATE, "sm_throughput"])];
    }
    // Hopper draws on 3% of its shader units, so a draw is judged by the units that it has.
    let busy = above("sm_throughput", 80.0) || (!is_compute && above("sm_throughput_active", 80.0));
    let dram = above("dram_throughput", 75.0);
    let l2 = above("l2_throughput", 75.0) && !dram;
    let registers = (above("registers_allocated", 80.0) || above("launch_stall_registers", 25.0))
        && below("occupancy", 50.0)
        && below("sm_throughput", 60.0)
        && !(dram || l2);
    let diverges = below("active_threads_per_warp", 20.0) && above("sm_throughput", 10.0);
    let is_full = dram || l2 || busy;
    let under =
        is_compute && below("sm_throughput", 50.0) && below("occupancy", 25.0) && !(registers || is_full);
    let throttled = THROTTLES.iter().filter_map(|name| read(name)).sum::<f64>() >= 30.0 && !is_full;
    let rules: [(_, _, &[_]); 9] = [
        (dram, DramBandwidth, &["dram_throughput", "l2_hit_rate", "sm_throughput"]),
        (l2, L2Bandwidth, &["l2_throughput", "l1_hit_rate", "dram_throughput", "sm_throughput"]),
        (under, UnderLaunched, &["sm_throughput", "occupancy", "shader_busy"]),
        (
            registers,
            Registers,
            &["registers_allocated", "launch_stall_registers", "occupancy", "sm_throughput"],
        ),
        (
            above("stall_long_scoreboard", 50.0) && !is_full && !above("sm_throughput", 60.0),
            MemoryLatency,
            &["stall_long_scoreboard", "sm_throughput", "dram_throughput", "l2_hit_rate"],
        ),
        (throttled, LoadStoreThrottle, &THROTTLES),
        (above("stall_barrier", 30.0) && !is_full, Barriers, &["stall_barrier", "sm_throughput"]),
        (diverges, Divergence, &["active_threads_per_warp", "sm_throughput"]),
        (
            (busy || above("stall_not_selected", 50.0)) && !diverges,
            Arithmetic,
            &[
                "sm_throughput",
                "sm_throughput_active",
                "stall_not_selected",
                "occupancy",
                "stall_long_scoreboard",
            ],
        ),
    ];
    rules.into_iter().filter(|(holds, ..)| *holds).map(|(_, kind, readings)| (kind, readings)).collect()
}

/// A counter or a stall share, where enough samples stand behind it and it is a value that can be.
pub fn reading(index: &Index, gathered: &Gathered, name: &str) -> Option<f64> {
    if let Some(reason) = name.strip_prefix(STALL_PREFIX).filter(|_| !index.stalls().is_empty()) {
        let (samples, shares) = gathered.stalls(index);
        let percent = shares.iter().find(|share| share.reason == reason).map_or(0.0, |share| share.percent);
        return (samples >= StallSource::Instructions.enough_samples()).then_some(percent);
    }
    let sum = gathered.counter_sum(index, name);
    let max = describe(name).and_then(|description| description.most).unwrap_or(f64::MAX);
    sum.value().filter(|value| {
        sum.count >= StallSource::Counters.enough_samples() && (0.0..=max * RANGE_TOLERANCE).contains(value)
    })
}

/// What the callers of a kernel's selected ergs say about it.
#[derive(Default)]
struct Launches {
    /// The rate of those that are products on tensor cores.
    rate: Rate,
    product_ns: u64,
    /// The time and the callers of the costliest group.
    costliest_ns: u64,
    attribution: Attribution,
}

/// One shader, with all that is known of how it ran.
struct Subject<'a> {
    index: &'a Index,
    shader: ShaderId,
    gathered: &'a Gathered,
    launches: Option<&'a Launches>,
}

impl Subject<'_> {
    fn read(&self, name: &str) -> Option<f64> {
        if name != PRODUCT_RATE {
            return reading(self.index, self.gathered, name);
        }
        let is_mostly_products = |launches: &&Launches| launches.product_ns > self.gathered.ergs.ns / 2;
        self.launches.filter(is_mostly_products)?.rate.percent_of_peak()
    }

    fn evidence(&self, name: &str) -> Option<Evidence> {
        let value = self.read(name)?;
        if name == PRODUCT_RATE {
            return Some(Evidence { basis: Basis::Estimated, ..measured("Of the peak", value, "%") });
        }
        let about = describe(name)?;
        let title = name.strip_prefix(STALL_PREFIX).map_or(about.title, stalls::title);
        Some(Evidence { basis: Basis::Sampled, ..measured(title, value, about.unit) })
    }

    fn is_judged(&self) -> bool {
        ["sm_throughput", "stall_long_scoreboard"].iter().any(|name| self.read(name).is_some())
    }

    fn findings(&self, scope: &Scope) -> Vec<Finding> {
        let Self { index, shader, .. } = *self;
        let read = |name: &str| self.read(name);
        let is_compute = matches!(shader.stage, Stage::Compute | Stage::Kernel);
        let time_ns = self.gathered.ergs.ns;
        let name = &index.catalog.shaders[shader.index()].name;
        let attribution = self.launches.map(|launches| launches.attribution).unwrap_or_default();
        let tree = index.call_tree();
        let is_of_library =
            attribution.operator.is_some_and(|operator| tree.name(operator).starts_with("aten::"))
                && !name.starts_with("triton_");

        let describe = |(kind, readings): (FindingKind, &[&str])| {
            let selection = Selection { scope: scope.clone(), terms: Terms::only(Term::Shader(shader)) };
            let evidence = readings.iter().filter_map(|name| self.evidence(name)).collect();
            let saved_share = savings::share_for_limit(kind, read, is_compute);
            let mut found = Finding {
                shader: Some(shader),
                caller: attribution.line.map(|line| tree.source_line(line)),
                saving_ns: saved_share.map(|share| (share * time_ns as f64) as u64),
                ..finding(kind, format!("{shader} {name}"), time_ns, evidence, selection)
            };
            if is_of_library && !savings::is_healthy(kind) {
                ADVICE_FOR_LIBRARIES.clone_into(&mut found.advice);
            }
            found
        };
        diagnose(read, is_compute).into_iter().map(describe).collect()
    }
}

impl Analysis {
    fn launches_by_shader(&self, selected: &SelectedErgs) -> HashMap<ShaderId, Launches> {
        let index = &self.index;
        let mut all = HashMap::<ShaderId, Launches>::new();
        selected.for_each_group(|total| {
            let shader = index.program(index.class(total.group)).and_then(ProgramEntry::lead_shader);
            let Some((shader, caller)) = shader.zip(optional_id(total.group.caller)) else { return };
            let launches = all.entry(shader).or_default();
            if total.ergs.ns >= launches.costliest_ns {
                launches.costliest_ns = total.ergs.ns;
                launches.attribution = index.call_tree().attribution(Some(caller));
            }
            let work = self.products().get(&total.number);
            if let Some(work) = work.filter(|work| work.is_main && work.precision != Precision::Float32) {
                launches.rate += Rate::of(work, total.ergs);
                launches.product_ns += total.ergs.ns;
            }
        });
        all
    }

    pub(super) fn shader_limits(&self, selected: &SelectedErgs, scope: &Scope) -> Findings {
        let index = &self.index;
        if !index.has_counters_or_stalls() {
            return Findings::default();
        }
        let shaders = by_shader(index, selected);
        let launches = self.launches_by_shader(selected);
        let all_ns: u64 = shaders.iter().map(|(_, gathered)| gathered.ergs.ns).sum();
        let mut findings = Findings { is_sampled: true, ..Findings::default() };
        let mut unjudged_ns = 0;
        for (shader, gathered) in &shaders {
            let subject = Subject { index, shader: *shader, gathered, launches: launches.get(shader) };
            if !subject.is_judged() {
                findings.unjudged_shaders += 1;
                unjudged_ns += gathered.ergs.ns;
            }
            if gathered.ergs.ns >= all_ns / 100 * MIN_PERCENT_OF_TIME {
                findings.rows.extend(subject.findings(scope));
            }
        }
        Findings { unjudged_percent: share(Some(unjudged_ns), Some(all_ns)), ..findings }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_limit_has_its_rule_and_unknown_readings_fire_none() {
        let cases: [(&str, &[FindingKind]); 14] = [
            ("", &[]),
            ("sm_throughput=99 occupancy=95 stall_long_scoreboard=0", &[Arithmetic]),
            ("sm_throughput=2 occupancy=89 stall_long_scoreboard=99 dram_throughput=56", &[MemoryLatency]),
            (
                "sm_throughput=9 occupancy=89 stall_long_scoreboard=95 dram_throughput=90 l2_throughput=80",
                &[DramBandwidth],
            ),
            ("sm_throughput=9 occupancy=89 dram_throughput=5 l2_throughput=85", &[L2Bandwidth]),
            ("sm_throughput=3 occupancy=1", &[UnderLaunched]),
            ("sm_throughput=3", &[]),
            ("sm_throughput=30 occupancy=12 registers_allocated=99", &[Registers]),
            ("stall_lg_throttle=25 stall_mio_throttle=10", &[LoadStoreThrottle]),
            ("stall_barrier=84", &[Barriers]),
            ("stall_barrier=84 percent_of_peak=90", &[TensorBound]),
            ("stall_barrier=40 stall_long_scoreboard=55 dram_throughput=91", &[DramBandwidth]),
            ("sm_throughput=95 active_threads_per_warp=4", &[Divergence]),
            ("stall_not_selected=89", &[Arithmetic]),
        ];
        for (readings, expected) in cases {
            let read = |name: &str| {
                readings
                    .split(' ')
                    .find_map(|reading| reading.strip_prefix(name)?.strip_prefix('=')?.parse().ok())
            };
            let kinds: Vec<_> = diagnose(read, true).into_iter().map(|(kind, _)| kind).collect();
            assert_eq!(kinds, expected, "{readings}");
        }
    }
}
