//! Names the limit of each costly shader, from its counters and stalls.

use ergscope_api::findings::FindingKind::*;
use ergscope_api::findings::{Evidence, Finding, FindingKind, Findings};
use ergscope_api::stalls::StallSource;
use ergscope_api::{Scope, Selection, Term, Terms};
use ergscope_index::{Index, SelectedErgs};
use ergscope_model::counters::{STALL_PREFIX, describe};
use ergscope_model::units::share;
use ergscope_model::{Basis, Stage, stalls};

use super::finding;
use crate::hardware::{Gathered, by_shader};

/// A shader below this share of the selection's time is not worth a finding.
const MIN_PERCENT_OF_TIME: u64 = 2;
/// Approximated counters may pass their limit by this factor and still be right.
const RANGE_TOLERANCE: f64 = 1.05;
const THROTTLES: [&str; 3] = ["stall_lg_throttle", "stall_mio_throttle", "stall_tex_throttle"];

/// `docs/counters.md` lists the thresholds. Returns the rules that hold, each with the readings that show it. A reading that is unknown never fires a rule.
fn diagnose(
    read: impl Fn(&str) -> Option<f64>,
    is_compute: bool,
) -> Vec<(FindingKind, &'static [&'static str])> {
    let above = |name, limit| read(name).is_some_and(|value| value >= limit);
    let below = |name, limit| read(name).is_some_and(|value| value < limit);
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
    let throttled = THROTTLES.iter().filter_map(|name| read(name)).sum::<f64>() >= 30.0 && !(dram || l2);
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
        (above("stall_barrier", 30.0) && !busy, Barriers, &["stall_barrier", "sm_throughput"]),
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

pub fn find(index: &Index, selected: &SelectedErgs, scope: &Scope) -> Findings {
    if !index.has_counters_or_stalls() {
        return Findings::default();
    }
    let shaders = by_shader(index, selected);
    let all_ns: u64 = shaders.iter().map(|(_, gathered)| gathered.ergs.ns).sum();
    let mut findings = Vec::new();
    for (shader, gathered) in
        shaders.iter().filter(|(_, gathered)| gathered.ergs.ns >= all_ns / 100 * MIN_PERCENT_OF_TIME)
    {
        let read = |name: &str| reading(index, gathered, name);
        let evidence = |name: &&str| {
            let about = describe(name)?;
            let title = name.strip_prefix(STALL_PREFIX).map_or(about.title, stalls::title);
            Some(Evidence {
                name: title.to_owned(),
                value: read(name)?,
                unit: about.unit.to_owned(),
                basis: Basis::Sampled,
            })
        };
        for (kind, readings) in diagnose(read, matches!(shader.stage, Stage::Compute | Stage::Kernel)) {
            let selection = Selection { scope: scope.clone(), terms: Terms::only(Term::Shader(*shader)) };
            let subject = format!("{shader} {}", index.catalog.shaders[shader.index()].name);
            let evidence = readings.iter().filter_map(evidence).collect();
            findings.push(Finding {
                shader: Some(*shader),
                ..finding(kind, subject, gathered.ergs.ns, evidence, selection)
            });
        }
    }
    let is_judged = |gathered| {
        ["sm_throughput", "stall_long_scoreboard"].iter().any(|name| reading(index, gathered, name).is_some())
    };
    let unjudged: Vec<_> = shaders
        .iter()
        .filter(|(_, gathered)| !is_judged(gathered))
        .map(|(_, gathered)| gathered.ergs.ns)
        .collect();
    let unjudged_percent = share(Some(unjudged.iter().sum()), Some(all_ns));
    Findings {
        rows: findings,
        unjudged_shaders: unjudged.len() as u32,
        unjudged_percent,
        is_sampled: true,
        ..Findings::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_limit_has_its_rule_and_unknown_readings_fire_none() {
        let cases: [(&str, &[FindingKind]); 12] = [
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
