//! What the savings imply. A bottleneck is named only if it takes more than half of the time at the cautious end of its
//! interval.

use ergscope_api::experiment::Bound;
use ergscope_model::experiment::Change;

use super::series::Series;

/// A frame, a pass or a shader's ergs.
#[derive(Default)]
pub struct Subject {
    pub time: Series,
    pub draws: Series,
    pub compute: Series,
    pub has_compute: bool,
}

/// In parts of the time without a change.
#[derive(Clone, Copy)]
struct Saving {
    least: f64,
    likely: f64,
    most: f64,
}

fn saving(series: &Series, change: Change, of: &Series) -> Option<Saving> {
    let difference = series.difference(change)?;
    let base_ns = of.base_ns().filter(|&ns| ns > 0)?;
    let (low_ns, high_ns) = difference.interval_ns?;
    let part = |ns: i64| -ns as f64 / base_ns as f64;
    Some(Saving { least: part(high_ns), likely: part(difference.median_ns), most: part(low_ns) })
}

fn share(part: &Series, whole: &Series) -> Option<f64> {
    Some(part.base_ns()? as f64 / whole.base_ns().filter(|&ns| ns > 0)? as f64)
}

fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share.max(0.0))
}

/// With its evidence. `is_whole` says that a change reached every erg.
pub fn on_the_gpu(subject: &Subject, is_whole: impl Fn(Change) -> bool) -> Option<(Bound, String)> {
    let saved = |change| saving(&subject.time, change, &subject.time);
    let most = |change| saved(change).filter(|it| it.least > 0.5).map(|it| percent(it.likely));
    if let Some(part) = most(Change::Textures) {
        return Some((Bound::Textures, format!("2×2 textures save {part} of its GPU time")));
    }
    if let Some(part) = most(Change::Scissor) {
        let shares = [(Change::PixelShader, "a minimal pixel shader"), (Change::Blending, "no blending")];
        let said = |(change, words)| saved(change).map(|it| format!(", {words} {}", percent(it.likely)));
        let others: String = shares.into_iter().filter(|it| is_whole(it.0)).filter_map(said).collect();
        return Some((Bound::Pixels, format!("a 1×1 scissor saves {part} of its GPU time{others}")));
    }
    // A driver also drops the vertex work that only the pixel shader needed, so the scissor has the last word.
    if saved(Change::Scissor).is_none() {
        let others = [(Change::PixelShader, "a minimal pixel shader"), (Change::Blending, "no blending")];
        if let Some((part, words)) =
            others.into_iter().find_map(|(change, words)| Some((most(change)?, words)))
        {
            return Some((Bound::Pixels, format!("{words} saves {part} of its GPU time")));
        }
    }
    // What skipping leaves of an erg's time is the cost of its stamps.
    let skipped = saved(Change::Skip).map(|it| it.least).filter(|&it| it > 0.5)?;
    if let Some(part) = share(&subject.compute, &subject.time).filter(|&it| it > 0.5) {
        return Some((Bound::Compute, format!("dispatches and rays take {} of its GPU time", percent(part))));
    }
    let draws = match share(&subject.draws, &subject.time) {
        Some(draws) => draws.min(skipped),
        None => (!subject.has_compute).then_some(skipped)?,
    };
    let scissor = saved(Change::Scissor).filter(|it| is_whole(Change::Scissor) && draws - it.most > 0.5)?;
    let left = percent(draws - scissor.likely.max(0.0));
    Some((Bound::Geometry, format!("with a 1×1 scissor, its draws still take {left} of its GPU time")))
}

/// Whether the intervals are too wide to say that no one bottleneck takes half of the time.
pub fn is_too_noisy(time: &Series) -> bool {
    /// In parts of the time. An interval of this width is noise wherever it lies.
    const MAX_WIDTH: f64 = 0.2;
    /// A narrower interval around a half shows an even split, which more rounds would not decide.
    const MAX_WIDTH_AT_HALF: f64 = 0.05;
    let is_undecided = |saving: Saving| {
        let holds_half = (saving.least..saving.most).contains(&0.5);
        saving.most - saving.least > if holds_half { MAX_WIDTH_AT_HALF } else { MAX_WIDTH }
    };
    Change::ALL.iter().filter_map(|&change| saving(time, change, time)).any(is_undecided)
}

/// Where most of the time is out of any change's reach.
pub fn unreached(time: &Series) -> Option<String> {
    let skipped = saving(time, Change::Skip, time).filter(|it| it.most < 0.5)?;
    Some(format!(
        "Skipping the ergs saves only {} of the GPU time. The rest is clears, copies, barriers and the measuring, \
        of which --timing pass has least.",
        percent(skipped.likely)
    ))
}

/// The evidence that the frame does not wait for the GPU.
pub fn on_the_cpu(frame: &Series, gpu: &Series) -> Option<String> {
    let busy = share(gpu, frame)?;
    let of_gpu = saving(gpu, Change::Skip, frame);
    let of_frame = saving(frame, Change::Skip, frame);
    match of_gpu.zip(of_frame) {
        Some((of_gpu, of_frame)) if of_gpu.least > 0.25 && of_frame.most < of_gpu.least / 4.0 => {
            Some(format!(
                "skipping the ergs saves {} of the GPU time, but only {} of the frame time",
                percent(of_gpu.likely / busy),
                percent(of_frame.likely)
            ))
        }
        // Medians overlook work that comes only every few frames.
        _ => (busy < 0.5 && gpu.mean_ns()? < 0.5 * frame.mean_ns()?)
            .then(|| format!("the GPU works for only {} of the frame time", percent(busy))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Without a change, and then with each of [`Change::ALL`] that has a time.
    fn series(base_ns: u64, changed_ns: &[u64]) -> Series {
        let mut series = Series::default();
        for round in 0..10 {
            series.add((None, round, 1), Some(base_ns));
            Change::ALL
                .iter()
                .zip(changed_ns)
                .for_each(|(&it, &ns)| series.add((Some(it), round, 1), Some(ns)));
        }
        series
    }

    #[test]
    fn a_bottleneck_is_named_only_with_evidence() {
        let bound = |changed_ns: &[u64], split_ns: Option<(u64, u64)>, has_compute, is_whole| {
            let (draws, compute) =
                split_ns.map(|it| (series(it.0, &[]), series(it.1, &[]))).unwrap_or_default();
            on_the_gpu(&Subject { time: series(100, changed_ns), draws, compute, has_compute }, |_| is_whole)
                .map(|it| it.0)
        };
        let unmoved = [2, 95, 95, 100, 100];
        let all_draws = Some((98, 0));
        assert_eq!(bound(&[2, 5, 10, 95, 100], all_draws, false, true), Some(Bound::Pixels));
        assert_eq!(bound(&[2, 5, 10, 20, 100], all_draws, false, true), Some(Bound::Textures));
        assert_eq!(bound(&unmoved, all_draws, false, true), Some(Bound::Geometry));
        assert_eq!(bound(&unmoved, None, false, true), Some(Bound::Geometry));
        assert_eq!(bound(&unmoved, Some((8, 90)), true, true), Some(Bound::Compute));
        // Dispatches without times of their own, a scissor that missed, stamps alone, and an even split.
        assert_eq!(bound(&unmoved, None, true, true), None);
        assert_eq!(bound(&unmoved, all_draws, false, false), None);
        assert_eq!(bound(&[90, 99], all_draws, false, true), None);
        assert_eq!(bound(&[2, 51], all_draws, false, true), None);
        // Without skipping, the stamps cannot be told from the draws.
        let mut time = series(100, &[]);
        (0..10).for_each(|round| time.add((Some(Change::Scissor), round, 1), Some(99)));
        assert_eq!(
            on_the_gpu(&Subject { time, draws: series(98, &[]), ..Subject::default() }, |_| true),
            None
        );
    }

    #[test]
    fn the_cpu_is_blamed_where_the_frame_does_not_follow_the_gpu() {
        assert!(on_the_cpu(&series(100, &[100]), &series(80, &[1])).is_some());
        assert!(on_the_cpu(&series(100, &[]), &series(10, &[])).is_some());
        assert!(on_the_cpu(&series(100, &[25]), &series(80, &[1])).is_none());
    }
}
