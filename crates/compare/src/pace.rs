//! What other processes and clocks do to a whole run, told from how its passes move together.

use ergscope_api::compare::{Estimate, Measure};

use super::judge::Sides;
use super::noise::{in_software, level, median};
use super::rows::{Cell, Row};

/// With fewer passes, one that really changed would pass for the machine.
const FEWEST_PASSES: usize = 8;
/// How many earlier captures a capture's pace is measured against. Later ones must not change it.
const EARLIER: usize = 8;
/// Other processes can make a software renderer this many times slower. Beyond it, the program changed.
const HEAVIEST_LOAD: f64 = 4.0;

/// The median absolute deviation of normal values, times this, is their standard deviation.
const DEVIATIONS_PER_MAD: f64 = 1.48;

/// What a software renderer's machine did to the new side, as differences of logarithms.
#[derive(Clone, Copy)]
pub struct Pace {
    /// How much the medians of most passes rose alike.
    lag: f64,
    /// How much further their means rose, through stalls.
    unevenness: f64,
    /// How much the passes disagree about that, as a standard deviation.
    scatter: f64,
}

/// What the machine may have done to one mean.
#[derive(Clone, Copy)]
pub struct Allowance {
    /// It is negative where the machine surely ran faster, and so may hide a slowdown.
    pub lag: f64,
    /// `None` if there are too few passes to tell.
    pub scatter: Option<f64>,
}

fn lag(sides: &Sides, row: &Row) -> Option<f64> {
    Some(level(&sides.runs(row, sides.new.clone()))? - level(&sides.runs(row, sides.base.clone()))?)
}

fn as_load(lag: f64) -> f64 {
    lag.clamp(-HEAVIEST_LOAD.ln(), HEAVIEST_LOAD.ln())
}

impl Pace {
    /// `None` if too few passes have means.
    pub fn of(sides: &Sides, passes: &[Row]) -> Option<Self> {
        let unevenness = |pass: &Row| Some(lag(sides, &pass.by(Measure::Mean))? - lag(sides, pass)?);
        let all: Vec<_> = passes.iter().filter_map(unevenness).collect();
        let usual = median(all.iter().copied()).filter(|_| all.len() >= FEWEST_PASSES)?;
        let scatter = DEVIATIONS_PER_MAD * median(all.iter().map(|own| (own - usual).abs()))?;
        Some(Self { lag: load(sides, passes), unevenness: usual.max(0.0), scatter })
    }
}

/// A busy or an idle machine moves a row's median as it does its mean. `None` on a GPU.
pub fn allowance(sides: &Sides, pace: Option<Pace>, row: &Row) -> Option<Allowance> {
    let own = lag(sides, row).filter(|_| in_software(sides.compared()))?;
    Some(match pace {
        Some(pace) => {
            Allowance { lag: as_load(own.max(pace.lag) + pace.unevenness), scatter: Some(pace.scatter) }
        }
        // Without other passes to confirm it, a lower median may be the program's own gain.
        None => Allowance { lag: as_load(own.max(0.0)), scatter: None },
    })
}

/// A software renderer shares its processors. So what most passes gain or lose alike may be the machine's load.
pub fn load(sides: &Sides, passes: &[Row]) -> f64 {
    let lags = passes.iter().filter_map(|pass| lag(sides, pass)).collect();
    if in_software(sides.compared()) { as_load(shared(lags)) } else { 0.0 }
}

fn shared(lags: Vec<f64>) -> f64 {
    if lags.len() < FEWEST_PASSES { 0.0 } else { median(lags).unwrap_or(0.0) }
}

fn log_ns(cell: &Option<Cell>) -> Option<f64> {
    Some((cell.as_ref()?.time?.low_ns.max(1) as f64).ln())
}

/// The passes as if each capture had run at the pace of those before it, which its median pass shows. Other
/// processes only ever add time, so each time is the low end of its interval.
pub fn evened<'a>(passes: &[Row<'a>], captures: usize) -> Vec<Row<'a>> {
    let mut passes = passes.to_vec();
    for capture in 0..captures {
        let lag = |pass: &Row| {
            let usual =
                median(pass.cells[capture.saturating_sub(EARLIER)..capture].iter().filter_map(log_ns))?;
            Some(log_ns(&pass.cells[capture])? - usual)
        };
        let lag = shared(passes.iter().filter_map(lag).collect());
        for time in passes.iter_mut().filter_map(|pass| pass.cells[capture].as_mut()?.time.as_mut()) {
            let ns = (time.low_ns as f64 / lag.exp()).round() as u64;
            *time = Estimate { median_ns: ns, low_ns: ns, high_ns: ns };
        }
    }
    passes
}
