//! Takes out of a series what other processes and clocks do to it.

use ergscope_model::compare::Estimate;

use super::noise::median;
use super::rows::{Cell, Row};

/// With fewer passes, one that really changed would pass for the machine.
const FEWEST_PASSES: usize = 8;
/// How many earlier captures a capture's pace is measured against. Later ones must not change it.
const EARLIER: usize = 8;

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
        let lags: Vec<_> = passes.iter().filter_map(lag).collect();
        let lag = median(lags.iter().copied()).filter(|_| lags.len() >= FEWEST_PASSES).unwrap_or(0.0);
        for time in passes.iter_mut().filter_map(|pass| pass.cells[capture].as_mut()?.time.as_mut()) {
            let ns = (time.low_ns as f64 / lag.exp()).round() as u64;
            *time = Estimate { median_ns: ns, low_ns: ns, high_ns: ns };
        }
    }
    passes
}
