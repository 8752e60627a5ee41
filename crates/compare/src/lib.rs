//! Compares captures: what changed, whether that is more than noise, and which pass did it.

mod blame;
mod counters;
mod ergs;
mod frames;
mod judge;
mod measures;
mod new_work;
mod noise;
mod obstacles;
mod pace;
mod pairing;
mod pass_tally;
mod profile;
mod rounds;
mod rows;
mod steps;
mod times;
mod verdict;
mod warnings;

pub use ergs::ergs;
use ergscope_api::compare::{Change, Comparison, Presence, Profile, Verdict};
use judge::Sides;
use measures::Measures;
use noise::{Noise, REMEMBERED};
pub use obstacles::flaw;
use pace::Pace;
use profile::{MAX_PASSES, MAX_SHADERS};
pub use profile::{profile, profile_of};
use rows::Row;
pub use steps::steps;
pub use times::Times;

pub const DEFAULT_THRESHOLD_PERCENT: f64 = 5.0;
/// How often chance may make one total seem slower, and how often any one of all the passes.
const CHANCE_FOR_A_TOTAL: f64 = 0.002;
const CHANCE_FOR_ALL_PASSES: f64 = 0.005;
/// The few passes whose shaders were edited do not share their chance with all the others.
const CHANCE_FOR_EDITED_PASSES: f64 = 0.004;

/// The noise of one among `rows`. The more there are, the further one must stand out.
fn noise_among(sides: &Sides, rows: &[Row], chance: f64) -> Noise {
    let timed = rows.iter().filter(|row| !sides.runs(row, sides.new.clone()).is_empty()).count();
    Noise::new(sides.compared(), chance / timed.max(3) as f64)
}

/// Leaves out the rows that neither side has. What a full profile lacks may merely be too cheap for it, so such rows
/// go too. Returns whether a profile is full.
fn trim(rows: &mut Vec<Row>, sides: &Sides, is_full: fn(&Profile) -> bool) -> bool {
    let [base_is_full, new_is_full] = [&sides.base, &sides.new]
        .map(|side| sides.profiles[side.clone()].iter().any(|profile| is_full(profile)));
    // A row that outweighs the cheapest of a full profile would have been kept in it.
    let cost_ns = |row: &Row, column: usize| {
        let cell = row.cells.get(column)?.as_ref()?;
        cell.mean.map(|mean| mean.ns).or(cell.time.map(|time| time.median_ns))
    };
    let [base_floor_ns, new_floor_ns] = [sides.base.start, sides.new.start].map(|column| {
        rows.iter().filter_map(|row| cost_ns(row, column)).min().map_or(u64::MAX, |ns| ns.saturating_mul(2))
    });
    rows.retain(|row| match sides.presence(row) {
        Some(Presence::Added) => !base_is_full || cost_ns(row, sides.new.start) > Some(base_floor_ns),
        Some(Presence::Removed) => !new_is_full || cost_ns(row, sides.base.start) > Some(new_floor_ns),
        presence => presence.is_some(),
    });
    base_is_full || new_is_full
}

/// The names of the passes in which a shader runs now, or else in which it ran.
fn passes_of(shader: &Row, passes: &[Row], sides: &Sides) -> Vec<String> {
    let mut columns = sides.new.clone().chain(sides.base.clone());
    let Some((column, shader)) =
        columns.find_map(|column| Some((column, shader.cells[column].as_ref()?.shader?)))
    else {
        return Vec::new();
    };
    let own =
        passes.iter().filter(|row| row.pass(column).is_some_and(|pass| shader.passes.contains(&pass.id)));
    own.map(|row| row.name.clone()).collect()
}

/// `history` holds earlier captures of the same series, oldest first. They only teach the noise.
pub fn compare(base: &[Profile], new: &[Profile], history: &[Profile], threshold_percent: f64) -> Comparison {
    let history = &history[history.len().saturating_sub(REMEMBERED)..];
    let profiles: Vec<_> = base.iter().chain(new).chain(history).collect();
    let new_columns = base.len()..base.len() + new.len();
    let sides = Sides { profiles: &profiles, base: 0..base.len(), new: new_columns, threshold_percent };
    let mut warnings = warnings::setup(base, new);
    let mut pass_rows = rows::passes(&profiles, sides.new.start);
    let mut shader_rows = rows::shaders(&profiles);
    if trim(&mut pass_rows, &sides, |profile| profile.passes.len() >= MAX_PASSES) {
        warnings.push(format!("Only the {MAX_PASSES} costliest passes of each capture are compared."));
    }
    if trim(&mut shader_rows, &sides, |profile| profile.shaders.len() >= MAX_SHADERS) {
        warnings.push(format!("Only the {MAX_SHADERS} costliest shaders of each capture are compared."));
    }

    let load = pace::load(&sides, &pass_rows);
    let measures = Measures { sides: &sides, pace: Pace::of(&sides, &pass_rows) };
    let of_total = Noise::new(sides.compared(), CHANCE_FOR_A_TOTAL).under(load);
    let gpu_time = measures.change(&rows::gpu_time(&profiles), of_total);
    let frame_time = measures.change(&rows::frame_time(&profiles), of_total.of_frame_time());

    let edited =
        base.first().zip(new.first()).map(|(base, new)| blame::edited(base, new)).unwrap_or_default();
    let of_edited =
        Noise::at_an_edit(sides.compared(), CHANCE_FOR_EDITED_PASSES / edited.len().max(1) as f64);
    let of_pass = noise_among(&sides, &pass_rows, CHANCE_FOR_ALL_PASSES);
    let judge_pass = |row: &Row| {
        let noise = if edited.contains(row.name.as_str()) { of_edited } else { of_pass };
        measures.change(row, noise.under(load))
    };
    let mut passes: Vec<_> = pass_rows.iter().map(judge_pass).collect();
    let doubtful_addition = new_work::judge(&sides, &pass_rows, &mut passes, &gpu_time, load);
    let doubtful_addition = doubtful_addition.map(|position| passes[position].name.clone());

    let of_shader = noise_among(&sides, &shader_rows, CHANCE_FOR_ALL_PASSES).under(load);
    let judge_shader =
        |row: &Row| Change { passes: passes_of(row, &pass_rows, &sides), ..measures.change(row, of_shader) };
    let shaders: Vec<_> = shader_rows.iter().map(judge_shader).collect();

    let blamed = blame::pass(&gpu_time, &passes, Verdict::Regression);
    let names = |side: &[Profile]| side.iter().map(|profile| profile.name.clone()).collect();
    let mut comparison = Comparison {
        verdict: Verdict::Inconclusive,
        obstacle: obstacles::find(base, new),
        may_be_slower: false,
        threshold_percent,
        base: names(base),
        new: names(new),
        base_frames: base.first().map(Profile::compared_frames),
        new_frames: new.first().map(Profile::compared_frames),
        warnings,
        blamed_pass: blamed.map(|position| passes[position].name.clone()),
        blamed_shader: blame::shader(&gpu_time, &passes, blamed, &shaders).map(|shader| shader.name.clone()),
        frame_time,
        gpu_time,
        passes,
        shaders,
        counters: counters::changes(sides.compared(), base.len(), &shader_rows),
    };
    let has_enough_frames =
        sides.compared().iter().all(|profile| profile.frames as usize >= times::ENOUGH_FRAMES);
    verdict::conclude(&mut comparison, doubtful_addition, has_enough_frames);
    comparison
}
