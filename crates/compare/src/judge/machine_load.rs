//! What other processes and changing clocks do to a whole run, estimated from how its passes move together.

use ergscope_api::compare::{Estimate, Measure};
use ergscope_stats::median;

use super::noise::{LoadAllowance, in_software, median_log_ns};
use super::sides::Sides;
use crate::rows::{Cell, Row};

/// With fewer passes, one that really changed would be mistaken for the machine's load.
const MIN_PASSES: usize = 8;
/// How many earlier captures a capture's load is measured against. Later captures must not change it.
const REFERENCE_CAPTURES: usize = 8;
/// Other processes can make a software renderer this many times slower. Beyond it, the program changed.
const MAX_LOAD_FACTOR: f64 = 4.0;

/// The median absolute deviation of normal values, times this, is their standard deviation.
const DEVIATIONS_PER_MAD: f64 = 1.48;

/// What a software renderer's machine did to the new side, as differences of logarithms.
#[derive(Clone, Copy)]
pub struct MachineState {
    /// How much the medians of most passes rose alike.
    slowdown: f64,
    /// How much further their means rose, through stalls.
    unevenness: f64,
    /// How much the passes disagree about that, as a standard deviation.
    scatter: f64,
}

/// How much slower a row is on the new side, as a difference of logarithms.
fn slowdown(sides: &Sides, row: &Row) -> Option<f64> {
    Some(
        median_log_ns(&sides.runs(row, sides.new.clone()))?
            - median_log_ns(&sides.runs(row, sides.base.clone()))?,
    )
}

fn clamp_to_load(slowdown: f64) -> f64 {
    slowdown.clamp(-MAX_LOAD_FACTOR.ln(), MAX_LOAD_FACTOR.ln())
}

impl MachineState {
    /// The result is `None` if too few passes have means.
    pub fn of(sides: &Sides, passes: &[Row]) -> Option<Self> {
        let unevenness =
            |pass: &Row| Some(slowdown(sides, &pass.by_measure(Measure::Mean))? - slowdown(sides, pass)?);
        let all: Vec<_> = passes.iter().filter_map(unevenness).collect();
        let usual = median(all.iter().copied()).filter(|_| all.len() >= MIN_PASSES)?;
        let scatter = DEVIATIONS_PER_MAD * median(all.iter().map(|of_row| (of_row - usual).abs()))?;
        Some(Self { slowdown: load(sides, passes), unevenness: usual.max(0.0), scatter })
    }
}

/// What the machine may have done to a row's mean: a busy or an idle machine moves the median as it does the mean.
/// The result is `None` on a GPU.
pub fn allowance(sides: &Sides, machine: Option<MachineState>, row: &Row) -> Option<LoadAllowance> {
    let of_row = slowdown(sides, row).filter(|_| in_software(sides.compared()))?;
    Some(match machine {
        Some(machine) => LoadAllowance {
            slowdown: clamp_to_load(of_row.max(machine.slowdown) + machine.unevenness),
            scatter: Some(machine.scatter),
        },
        // Without other passes to confirm it, a lower median may be the program's own gain.
        None => LoadAllowance { slowdown: clamp_to_load(of_row.max(0.0)), scatter: None },
    })
}

/// A software renderer shares its processors. So what most passes gain or lose alike may be the machine's load.
pub fn load(sides: &Sides, passes: &[Row]) -> f64 {
    let slowdowns = passes.iter().filter_map(|pass| slowdown(sides, pass)).collect();
    if in_software(sides.compared()) { clamp_to_load(common_slowdown(slowdowns)) } else { 0.0 }
}

fn common_slowdown(slowdowns: Vec<f64>) -> f64 {
    if slowdowns.len() < MIN_PASSES { 0.0 } else { median(slowdowns).unwrap_or(0.0) }
}

fn log_ns(cell: &Option<Cell>) -> Option<f64> {
    Some((cell.as_ref()?.time?.low_ns.max(1) as f64).ln())
}

/// The passes as if each capture had run under the load of those before it, which its median pass shows. Other
/// processes only ever add time, so each time is the low end of its interval.
pub fn without_load<'a>(passes: &[Row<'a>], captures: usize) -> Vec<Row<'a>> {
    let mut passes = passes.to_vec();
    for capture in 0..captures {
        let slowdown = |pass: &Row| {
            let usual = median(
                pass.cells[capture.saturating_sub(REFERENCE_CAPTURES)..capture].iter().filter_map(log_ns),
            )?;
            Some(log_ns(&pass.cells[capture])? - usual)
        };
        let slowdown = common_slowdown(passes.iter().filter_map(slowdown).collect());
        for time in passes.iter_mut().filter_map(|pass| pass.cells[capture].as_mut()?.time.as_mut()) {
            let ns = (time.low_ns as f64 / slowdown.exp()).round() as u64;
            *time = Estimate { median_ns: ns, low_ns: ns, high_ns: ns };
        }
    }
    passes
}
