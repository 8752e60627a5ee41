//! Compares captures: what changed, whether that is more than noise, and which pass did it.

mod blame;
mod ergs;
mod frames;
mod judge;
mod noise;
mod pace;
mod profile;
mod rows;
mod steps;
mod warnings;

pub use ergs::ergs;
use ergscope_model::compare::{Change, Comparison, Presence, Profile, Verdict};
use judge::Sides;
use noise::{Noise, REMEMBERED, Spread};
use profile::{MOST_PASSES, MOST_SHADERS};
use rows::{FRAME_TIME, GPU_TIME, Row};
pub use steps::steps;

pub const DEFAULT_THRESHOLD_PERCENT: f64 = 5.0;
/// How often chance may make one total seem slower, and how often any one of all the passes.
const CHANCE_FOR_A_TOTAL: f64 = 0.002;
const CHANCE_FOR_ALL_PASSES: f64 = 0.005;

/// The noise of one among `rows`. The more there are, the further one must stand out.
fn noise_among(sides: &Sides, rows: &[Row], chance: f64) -> Noise {
    let timed = rows.iter().filter(|row| !sides.runs(row, sides.new.clone()).is_empty()).count();
    Noise::new(&sides.profiles[sides.base.start..sides.new.end], chance / timed.max(3) as f64)
}

/// `history` holds earlier captures of the same series, oldest first. They only teach the noise.
pub fn compare(base: &[Profile], new: &[Profile], history: &[Profile], threshold_percent: f64) -> Comparison {
    let history = &history[history.len().saturating_sub(REMEMBERED)..];
    let profiles: Vec<_> = base.iter().chain(new).chain(history).collect();
    let compared = base.len() + new.len();
    let sides =
        Sides { profiles: &profiles, base: 0..base.len(), new: base.len()..compared, threshold_percent };
    let change = |row: &Row, noise: Noise| {
        let learnt = Spread::along(&[&sides.runs(row, compared..profiles.len())]);
        sides.change(row, noise, sides.spread(row).and(learnt))
    };
    let mut warnings = warnings::setup(base, new);
    let mut changes = |mut rows: Vec<Row>, what: &str, most: usize, count: fn(&Profile) -> usize| {
        rows.retain(|row| sides.have(row));
        let noise = noise_among(&sides, &rows, CHANCE_FOR_ALL_PASSES);
        let mut changes: Vec<_> = rows.iter().map(|row| change(row, noise)).collect();
        // What a full profile lacks may merely be too cheap for it.
        let [base_is_full, new_is_full] =
            [base, new].map(|side| side.iter().any(|profile| count(profile) >= most));
        if base_is_full || new_is_full {
            warnings.push(format!("Only the {most} costliest {what} of each capture are compared."));
            changes.retain(|change: &Change| match change.presence {
                Presence::Added => !base_is_full,
                Presence::Removed => !new_is_full,
                _ => true,
            });
        }
        changes
    };
    let passes = changes(rows::passes(&profiles), "passes", MOST_PASSES, |profile| profile.passes.len());
    let shaders = changes(rows::shaders(&profiles), "shaders", MOST_SHADERS, |profile| profile.shaders.len());
    let noise = Noise::new(&profiles[..compared], CHANCE_FOR_A_TOTAL);
    let gpu_time = change(&rows::total(GPU_TIME, &profiles, |profile| profile.gpu_time), noise);
    let frame_time =
        change(&rows::total(FRAME_TIME, &profiles, |profile| profile.frame_time), noise.of_frame_time());

    let blamed = blame::pass(&gpu_time, &passes, Verdict::Regression);
    let names = |side: &[Profile]| side.iter().map(|profile| profile.name.clone()).collect();
    let mut comparison = Comparison {
        verdict: Verdict::Inconclusive,
        threshold_percent,
        base: names(base),
        new: names(new),
        warnings,
        blamed_pass: blamed.map(|position| passes[position].name.clone()),
        blamed_shader: blame::shader(&gpu_time, &passes, blamed, &shaders).map(|shader| shader.name.clone()),
        frame_time,
        gpu_time,
        passes,
        shaders,
    };
    comparison.verdict = verdict(&comparison);
    if comparison.verdict == Verdict::Inconclusive {
        comparison.warnings.push(warnings::why_inconclusive(&comparison));
    }
    comparison
}

/// Shaders do not count: their time is in their passes already.
fn verdict(comparison: &Comparison) -> Verdict {
    let any = |verdict| {
        let mut all = [&comparison.gpu_time, &comparison.frame_time].into_iter().chain(&comparison.passes);
        all.any(|change| change.verdict == verdict)
    };
    if any(Verdict::Regression) {
        Verdict::Regression
    } else if warnings::whole(comparison).verdict == Verdict::Inconclusive
        || warnings::doubtful(comparison).is_some()
    {
        Verdict::Inconclusive
    } else if any(Verdict::Improvement) {
        Verdict::Improvement
    } else {
        Verdict::Unchanged
    }
}
