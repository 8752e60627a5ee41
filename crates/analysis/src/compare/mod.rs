//! Compares captures: what changed, whether that is more than noise, and which pass did it.

mod blame;
mod counters;
mod cycle;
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
pub use frames::Times;
use judge::Sides;
use noise::{Noise, REMEMBERED, Spread};
use profile::{MOST_PASSES, MOST_SHADERS};
use rows::{FRAME_TIME, GPU_TIME, Row};
pub use steps::steps;

pub const DEFAULT_THRESHOLD_PERCENT: f64 = 5.0;
/// How often chance may make one total seem slower, and how often any one of all the passes.
const CHANCE_FOR_A_TOTAL: f64 = 0.002;
const CHANCE_FOR_ALL_PASSES: f64 = 0.005;
/// The few passes whose shaders were edited do not share their chance with all the others.
const CHANCE_FOR_EDITED_PASSES: f64 = 0.004;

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
    let [pass_rows, shader_rows] = [rows::passes(&profiles), rows::shaders(&profiles)]
        .map(|rows| rows.into_iter().filter(|row| sides.have(row)).collect::<Vec<_>>());
    let load = pace::load(&sides, &pass_rows);
    let noise = |chance| Noise::new(&profiles[..compared], chance).under(load);
    let among = |rows| noise_among(&sides, rows, CHANCE_FOR_ALL_PASSES).under(load);

    let gpu_time =
        change(&rows::total(GPU_TIME, &profiles, |profile| profile.gpu_time), noise(CHANCE_FOR_A_TOTAL));
    let frame_time = rows::total(FRAME_TIME, &profiles, |profile| profile.frame_time);
    let frame_time = change(&frame_time, noise(CHANCE_FOR_A_TOTAL).of_frame_time());
    let edited =
        base.first().zip(new.first()).map(|(base, new)| blame::edited(base, new)).unwrap_or_default();
    let (of_pass, of_shader) = (among(&pass_rows), among(&shader_rows));
    let of_edited =
        Noise::at_an_edit(&profiles[..compared], CHANCE_FOR_EDITED_PASSES / edited.len().max(1) as f64)
            .under(load);
    let pass = |row: &Row| change(row, if edited.contains(row.name) { of_edited } else { of_pass });
    let mut passes: Vec<_> = pass_rows.iter().map(pass).collect();
    let mut shaders: Vec<_> = shader_rows.iter().map(|row| change(row, of_shader)).collect();

    let mut warnings = warnings::setup(base, new);
    // What a full profile lacks may merely be too cheap for it.
    let mut trim = |changes: &mut Vec<Change>, what: &str, most: usize, count: fn(&Profile) -> usize| {
        let [base_is_full, new_is_full] =
            [base, new].map(|side| side.iter().any(|profile| count(profile) >= most));
        if base_is_full || new_is_full {
            warnings.push(format!("Only the {most} costliest {what} of each capture are compared."));
        }
        changes.retain(|change| match change.presence {
            Presence::Added => !base_is_full,
            Presence::Removed => !new_is_full,
            _ => true,
        });
    };
    trim(&mut passes, "passes", MOST_PASSES, |profile| profile.passes.len());
    trim(&mut shaders, "shaders", MOST_SHADERS, |profile| profile.shaders.len());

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
        counters: counters::changes(&profiles[..compared], base.len(), &shader_rows),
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
