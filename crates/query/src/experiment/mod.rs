//! The results of a capture that is an experiment: what each change saved, and which bottleneck that shows.

mod conclusion;
mod judge;
mod series;
mod trials;

use std::cmp::Reverse;

pub use conclusion::DECISIVE_CHANGES;
use ergscope_api::experiment::{Bound, EFFECTS, Effect, Measure, Results, Verdict};
use ergscope_capture::schema::Trial;
use ergscope_index::Index;
use ergscope_model::NoticeKind;
use ergscope_model::experiment::Target;
pub use judge::Subject;
pub use series::Series;
use trials::Trials;

use crate::{Analysis, Result};

/// The results list this many passes at most: the costliest.
const MAX_PASSES: usize = 300;

/// One row for each change: what the change did to `series`.
fn effects(
    trials: &Trials,
    measure: Measure,
    name: &str,
    series: &Series,
    bound: Option<Bound>,
) -> Vec<Effect> {
    let base_ns = series.base_ns().map(i64::unsigned_abs);
    let effect = |experiment| {
        let difference = series.difference(experiment);
        let change_ns = difference.as_ref().map(|difference| difference.median_ns);
        let (low_ns, high_ns) = difference.as_ref().and_then(|difference| difference.interval_ns).unzip();
        let mut effect = Effect {
            experiment,
            measure,
            name: name.to_owned(),
            rounds: difference.map_or(0, |difference| difference.rounds),
            base_ns,
            change_ns,
            low_ns,
            high_ns,
            change_percent: change_ns
                .zip(base_ns.filter(|&ns| ns > 0))
                .map(|(change, base)| 100.0 * change as f64 / base as f64),
            bound,
            basis: Default::default(),
        };
        effect.basis = EFFECTS.bases(&effect);
        effect
    };
    trials.changes().map(effect).collect()
}

/// The rows of the frame time, the GPU time and the target. `bound` is that of the conclusion.
fn total_effects(trials: &Trials, target: &Target, bound: Option<Bound>) -> Vec<Effect> {
    let is_whole_frame = *target == Target::Frame;
    let gpu_bound = trials.gpu_bottleneck(&trials.target).map(|(bound, _)| bound);
    let (frame_bound, gpu_time_bound) = if is_whole_frame { (bound, gpu_bound) } else { (None, None) };

    let mut rows = effects(trials, Measure::FrameTime, "Frame time", &trials.frame_time, frame_bound);
    rows.extend(effects(trials, Measure::GpuTime, "GPU time", &trials.gpu_time, gpu_time_bound));
    if !is_whole_frame {
        rows.extend(effects(trials, Measure::Target, "Target", &trials.target.time, gpu_bound));
    }
    rows
}

/// The rows of the costliest passes, each before those of the passes in it.
fn pass_effects(index: &Index, trials: &Trials, target: &Target) -> Vec<Effect> {
    let mut passes: Vec<_> = trials.passes.iter().collect();
    passes.sort_by_cached_key(|(path, pass)| (Reverse(pass.time.base_ns()), **path));
    passes.truncate(MAX_PASSES);
    passes.sort_by_cached_key(|(path, _)| {
        let mut from_root: Vec<_> = index.path_and_parents(**path).collect();
        from_root.reverse();
        from_root
    });

    let mut rows = Vec::new();
    for (&path, pass) in passes {
        let path = index.path_text(path);
        let was_changed = *target == Target::Frame || target.holds(&path);
        let bound = trials.gpu_bottleneck(pass).filter(|_| was_changed).map(|(bound, _)| bound);
        rows.extend(effects(trials, Measure::Pass, &path, &pass.time, bound));
    }
    rows
}

impl Analysis {
    /// The result is `None` for a capture that is no experiment.
    pub fn experiment(&self) -> Result<Option<Results>> {
        let index = &self.index;
        let about = &self.capture.manifest().about;
        let Some(experiment) = &about.options.experiment else { return Ok(None) };
        let target = experiment.target.clone();
        let trials = Trials::gather(index, &target, &self.capture.read_all::<Trial>()?)?;

        let (bound, conclusion) = conclusion::conclusion(&trials, &target);
        let mut rows = total_effects(&trials, &target, bound);
        rows.extend(pass_effects(index, &trials, &target));

        let left_alone =
            index.catalog.notices.iter().filter(|notice| notice.kind() == Some(NoticeKind::LeftAlone));
        let mut caveats: Vec<_> = left_alone.map(|notice| notice.message.clone()).collect();
        let is_opengl = about.devices.iter().any(|device| device.api.starts_with("OpenGL"));
        caveats.extend(conclusion::caveats(&trials, &target, is_opengl));

        let verdict = Verdict { target, bound, conclusion, caveats };
        Ok(Some(Results { verdict, turns: trials.shown_frames.into_values().collect(), rows }))
    }
}
