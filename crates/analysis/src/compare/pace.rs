//! What other processes and clocks do to a whole run, told from how its passes move together.

use ergscope_model::compare::Estimate;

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

/// How much slower the machine may have been for the new side, as a difference of logarithms.
#[derive(Clone, Copy)]
pub struct Pace {
    pub lag: f64,
    /// How much the passes disagree about that, as a standard deviation.
    pub scatter: f64,
    /// How much faster the machine surely was. A slowdown may hide behind that.
    pub head_start: f64,
}

fn lag(sides: &Sides, row: &Row) -> Option<f64> {
    Some(level(&sides.runs(row, sides.new.clone()))? - level(&sides.runs(row, sides.base.clone()))?)
}

impl Pace {
    fn new(lag: f64, scatter: f64) -> Self {
        Self { lag: lag.clamp(-HEAVIEST_LOAD.ln(), HEAVIEST_LOAD.ln()), scatter, head_start: 0.0 }
    }

    /// What most passes gained or lost alike. `None` if they are too few.
    pub fn of(sides: &Sides, passes: &[Row]) -> Option<Self> {
        let lags: Vec<_> = passes.iter().filter_map(|pass| lag(sides, pass)).collect();
        let usual = median(lags.iter().copied()).filter(|_| lags.len() >= FEWEST_PASSES)?;
        Some(Self::new(usual, DEVIATIONS_PER_MAD * median(lags.iter().map(|lag| (lag - usual).abs()))?))
    }

    /// Where most passes and a row's own median all got faster, that row's mean should have too.
    pub fn confirmed_by(self, own: Self) -> Self {
        Self { head_start: (-self.lag.max(own.lag)).max(0.0), ..self }
    }

    pub fn of_one(sides: &Sides, row: &Row) -> Option<Self> {
        Some(Self::new(lag(sides, row)?, 0.0))
    }
}

/// A software renderer shares its processors. So what most passes gain or lose alike may be the machine's load.
pub fn load(sides: &Sides, passes: &[Row]) -> f64 {
    Pace::of(sides, passes).filter(|_| in_software(sides.compared())).map_or(0.0, |pace| pace.lag)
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
