//! Boils a capture down to what a comparison needs.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

use ergscope_api::Scope;
use ergscope_api::compare::{PassProfile, Profile, ShaderProfile};
use ergscope_index::{
    ErgGroup, FrameRecord, Index, ResolvedScope, TimeSum, Work, optional_time, steady_state,
};
use ergscope_model::{FrameSource, PathId};
use ergscope_query::{Analysis, Result, passes};

use super::pass_tally::{PassKey, PassTally};
use super::times::Times;
use super::{frames, rounds};

/// A profile keeps the costliest passes and shaders, and no more than this.
pub const MAX_PASSES: usize = 300;
pub const MAX_SHADERS: usize = 100;
const MAX_PASSES_OF_A_SHADER: usize = 32;
const MAX_NAME_CHARACTERS: usize = 200;

/// The mean of a count over some frames.
pub fn per_frame(count: u64, frames: usize) -> Option<f64> {
    (frames > 0).then(|| (100.0 * count as f64 / frames as f64).round() / 100.0)
}

/// Sums up the neighbours that share a cell.
pub fn runs_of_cells(index: &Index, mut ids: Range<u32>) -> impl Iterator<Item = (&ErgGroup, TimeSum)> {
    let ergs = index.ergs();
    let keys = &index.erg_prefix_sums().keys[ids.start as usize..ids.end as usize];
    keys.chunk_by(|a, b| a == b).map(move |alike| {
        let sum = ids
            .by_ref()
            .take(alike.len())
            .map(|id| TimeSum::one(optional_time(ergs.get(id).gpu_time_ns)))
            .sum();
        (&index.groups()[alike[0] as usize], sum)
    })
}

#[derive(Default)]
struct SeenShader {
    times: Times,
    /// Over all frames. It decides which shaders are kept.
    ergs: TimeSum,
    /// The innermost passes in which it runs.
    passes: BTreeSet<PassKey>,
}

#[derive(Default)]
struct ShaderTally(HashMap<usize, SeenShader>);

impl ShaderTally {
    fn add(&mut self, index: &Index, frame: usize, ergs: Range<u32>, passes: &HashMap<PathId, PassKey>) {
        let mut classes: BTreeMap<(u32, PathId), TimeSum> = BTreeMap::new();
        for (cell, sum) in runs_of_cells(index, ergs) {
            *classes.entry((cell.class, PathId(cell.path))).or_default() += sum;
        }
        let mut sums: HashMap<usize, TimeSum> = HashMap::new();
        for ((class, path), sum) in classes {
            for shader in index.shaders_of(&index.catalog.classes[class as usize]) {
                *sums.entry(shader.index()).or_default() += sum;
                self.0.entry(shader.index()).or_default().passes.insert(passes[&path]);
            }
        }
        for (shader, sum) in sums {
            let seen = self.0.entry(shader).or_default();
            seen.times.add_at(frame, (sum.untimed == 0).then_some(sum.ns));
            seen.ergs += sum;
        }
    }

    fn finish(self, index: &Index, passes: &[(PassKey, PassProfile)], frames: usize) -> Vec<ShaderProfile> {
        let clipped = |text: &String| text.chars().take(MAX_NAME_CHARACTERS).collect();
        let profile = |(number, seen): (usize, SeenShader)| {
            let shader = &index.catalog.shaders[number];
            let own_passes = passes.iter().filter(|(key, _)| seen.passes.contains(key));
            ShaderProfile {
                id: shader.id,
                name: clipped(&shader.name),
                hash: shader.hash.as_ref().map(clipped),
                passes: own_passes.map(|(_, pass)| pass.id).take(MAX_PASSES_OF_A_SHADER).collect(),
                counters: Default::default(),
                mean: seen.times.mean(frames),
                erg_time: seen.times.estimate(frames),
            }
        };
        let mut shaders: Vec<_> = self.0.into_iter().collect();
        shaders.sort_by_key(|(number, seen)| (Reverse((seen.ergs.ns, seen.ergs.count)), *number));
        shaders.into_iter().take(MAX_SHADERS).map(profile).collect()
    }
}

/// The last of the frames that have the commonest number of passes.
fn usual_frame(frames: &[FrameRecord]) -> Option<&FrameRecord> {
    let mut frames_by_passes: HashMap<usize, usize> = HashMap::new();
    frames.iter().for_each(|frame| *frames_by_passes.entry(frame.passes().len()).or_default() += 1);
    frames.iter().max_by_key(|frame| (frames_by_passes[&frame.passes().len()], frame.passes().len()))
}

/// All of a capture's work as one frame, which has no frame time.
fn as_one_frame(index: &Index) -> Result<FrameRecord> {
    let mut frame: FrameRecord = bytemuck::Zeroable::zeroed();
    frame.work = passes::totals(index, &ResolvedScope::new(index, &Scope::All)?)[PathId::ROOT.index()].all;
    Ok(frame)
}

/// Of the frames after the warm-up.
pub fn profile(analysis: &Analysis) -> Result<Profile> {
    profile_of(analysis, None)
}

/// Of the chosen frames, or else of those after the warm-up.
pub fn profile_of(analysis: &Analysis, chosen_frames: Option<Range<u32>>) -> Result<Profile> {
    let index = analysis.index();
    let about = analysis.capture().manifest().about.clone();
    let ids = match &chosen_frames {
        Some(chosen) => ResolvedScope::new(index, &Scope::Frames(chosen.clone()))?.frames.unwrap_or_default(),
        None => steady_state::frames(index),
    };
    let chosen = &index.frames()[ids.start as usize..ids.end as usize];
    let rounds = (about.frames_from == FrameSource::Submits).then(|| rounds::find(index, chosen)).flatten();
    let all = rounds.as_ref().map_or(chosen, |rounds| &rounds.frames);
    let mut sample = frames::sample(all);
    let has_frames = !sample.is_empty();
    if !has_frames {
        sample.push(as_one_frame(index)?);
    }
    // Another tool's file often holds just the work of interest. A recording's length is chance.
    let is_counted = has_frames || (about.imported_from.is_some() && index.erg_count() > 0);
    let counted = if is_counted { &sample[..] } else { &[] };
    let frames = counted.len();

    let mut pass_tally = PassTally::new(index);
    let mut shader_tally = ShaderTally::default();
    if let Some(usual) = usual_frame(&sample).filter(|_| has_frames) {
        pass_tally.learn_names(usual.ergs(), usual.passes());
    }
    for (position, frame) in sample.iter().enumerate() {
        let passes = pass_tally.add(position, frame.ergs(), frame.passes());
        shader_tally.add(index, position, frame.ergs(), &passes);
    }
    let passes = pass_tally.finish(frames);
    let mut shaders = shader_tally.finish(index, &passes, frames);
    let sampled_scope = if has_frames { Scope::Frames(ids.clone()) } else { Scope::All };
    let (counters, mut by_shader) = super::counters::readings(index, sampled_scope)?;
    for shader in &mut shaders {
        shader.counters = by_shader.remove(&shader.id).unwrap_or_default();
    }

    let total = |ns: &dyn Fn(&FrameRecord) -> Option<u64>| {
        // A sample would miss rare hitches, and the totals of all frames are at hand.
        let undisturbed = if has_frames { all } else { counted }.iter().filter(|frame| frame.disturbed == 0);
        let of_all: Times = undisturbed.map(ns).collect();
        (counted.iter().map(ns).collect::<Times>().estimate(frames), of_all.distribution())
    };
    let (frame_time, frame_time_distribution) = total(&|frame| has_frames.then_some(frame.duration_ns));
    let (gpu_time, gpu_time_distribution) =
        total(&|frame| frame.work.gpu_time_ns().filter(|_| frame.work != Work::default()));
    let flaws =
        index.catalog.notices.iter().filter(|notice| notice.kind().is_some_and(|kind| kind.spoils_a_run()));
    Ok(Profile {
        version: Profile::VERSION,
        name: analysis.capture().path().file_name().unwrap_or_default().to_string_lossy().into_owned(),
        warm_up_frames: ids.start,
        end_frame: Some(ids.end),
        chosen_frames,
        frames: frames as u32,
        empty_ending: frames::empty_ending(all),
        submits_per_frame: rounds.as_ref().and_then(|rounds| rounds.submits_per_frame),
        submit_rates: rounds.as_ref().map(|rounds| rounds.rates.clone()).unwrap_or_default(),
        frame_time,
        frame_time_distribution,
        gpu_time,
        gpu_time_distribution,
        ergs_per_frame: per_frame(counted.iter().map(|frame| u64::from(frame.work.ergs.count)).sum(), frames),
        flaws: flaws.map(|notice| notice.message.clone()).collect(),
        about,
        passes: passes.into_iter().map(|(_, pass)| pass).collect(),
        shaders,
        counters,
    })
}
