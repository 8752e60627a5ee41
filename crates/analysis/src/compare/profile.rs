//! Boils a capture down to what a comparison needs.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

use ergscope_model::compare::{Bounded, Distribution, Estimate, PassProfile, Profile, ShaderProfile};
use ergscope_model::{FrameSource, PathId, Scope};

use super::frames;
use super::pass_tally::{PassKey, PassTally};
use super::times::Times;
use crate::index::Index;
use crate::index::layout::{Cell, FrameRecord, time};
use crate::select::Scoped;
use crate::sum::{Sum, Work};
use crate::{Analysis, Result, passes, steady};

/// A profile keeps the costliest passes and shaders, and no more than this.
pub const MAX_PASSES: usize = 300;
pub const MAX_SHADERS: usize = 100;
const MAX_PASSES_OF_A_SHADER: usize = 32;
const MAX_NAME_CHARACTERS: usize = 200;

/// How many frames a profile rests on.
#[derive(Clone, Copy)]
pub struct FrameCount {
    pub sampled: usize,
    /// Where submits are frames, this leaves out those that are mere uploads.
    pub full: usize,
}

impl FrameCount {
    pub fn median(self, times: &Times) -> Option<Estimate> {
        times.estimate(self.sampled).filter(|_| self.sampled > 0)
    }

    /// All of the time, over the number of full frames.
    pub fn mean(self, times: &Times) -> Option<Bounded> {
        times.mean(self.sampled, self.sampled as f64 / self.full.max(1) as f64)
    }

    pub fn per_frame(self, count: u64) -> Option<f64> {
        (self.full > 0).then(|| (100.0 * count as f64 / self.full as f64).round() / 100.0)
    }
}

/// Sums up the neighbours that share a cell.
pub fn runs_of_cells(index: &Index, mut ids: Range<u32>) -> impl Iterator<Item = (&Cell, Sum)> {
    let ergs = index.ergs();
    let keys = &index.erg_ledger().keys[ids.start as usize..ids.end as usize];
    keys.chunk_by(|a, b| a == b).map(move |alike| {
        let sum = ids.by_ref().take(alike.len()).map(|id| Sum::one(time(ergs.get(id).gpu_time_ns))).sum();
        (&index.cells()[alike[0] as usize], sum)
    })
}

#[derive(Default)]
struct SeenShader {
    times: Times,
    /// Over all frames. It decides which shaders are kept.
    ergs: Sum,
    /// The innermost passes in which it runs.
    passes: BTreeSet<PassKey>,
}

#[derive(Default)]
struct ShaderTally(HashMap<usize, SeenShader>);

impl ShaderTally {
    fn add(&mut self, index: &Index, frame: usize, ergs: Range<u32>, passes: &HashMap<PathId, PassKey>) {
        let mut classes: BTreeMap<(u32, PathId), Sum> = BTreeMap::new();
        for (cell, sum) in runs_of_cells(index, ergs) {
            *classes.entry((cell.class, PathId(cell.path))).or_default() += sum;
        }
        let mut sums: HashMap<usize, Sum> = HashMap::new();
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

    fn finish(
        self,
        index: &Index,
        passes: &[(PassKey, PassProfile)],
        frames: FrameCount,
    ) -> Vec<ShaderProfile> {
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
                mean: frames.mean(&seen.times),
                erg_time: frames.median(&seen.times),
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
    frame.work = passes::totals(index, &Scoped::new(index, &Scope::All)?)[PathId::ROOT.index()].all;
    Ok(frame)
}

impl Analysis {
    /// Of the frames after the warm-up.
    pub fn profile(&self) -> Result<Profile> {
        self.profile_of(None)
    }

    /// Of the chosen frames, or else of those after the warm-up.
    pub fn profile_of(&self, chosen_frames: Option<Range<u32>>) -> Result<Profile> {
        let index = &self.index;
        let about = self.capture.manifest().about.clone();
        let ids = match &chosen_frames {
            Some(chosen) => Scoped::new(index, &Scope::Frames(chosen.clone()))?.frames.unwrap_or_default(),
            None => steady::frames(index),
        };
        let submits_are_frames = about.frames_from == FrameSource::Submits;
        let joined = match submits_are_frames {
            true => super::cycle::length(index, &index.frames()[ids.start as usize..ids.end as usize]),
            false => 1,
        };
        let mut sample = frames::sample(index, &ids, joined);
        let has_frames = !sample.is_empty();
        if !has_frames {
            sample.push(as_one_frame(index)?);
        }
        // Another tool's file often holds just the work of interest. A recording's length is chance.
        let is_counted = has_frames || (about.imported_from.is_some() && index.erg_count() > 0);
        let counted = if is_counted { &sample[..] } else { &[] };

        // Where submits are frames, many may be mere uploads, and the median would be theirs.
        let typical = index.catalog.typical_frame.filter(|_| submits_are_frames && has_frames);
        let min_ergs = typical.map_or(0, |frame| index.frames()[frame as usize].work.ergs.count / 2);
        let full = || counted.iter().filter(|frame| frame.work.ergs.count >= min_ergs);
        let frames = FrameCount { sampled: counted.len(), full: full().count() };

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
            let of_full: Times = full().map(ns).collect();
            let of_all: Times = counted.iter().map(ns).collect();
            let distribution =
                frames.mean(&of_all).map(|mean| Distribution { mean, slow_frames: of_full.slow_frames() });
            (frames.median(&of_full), distribution)
        };
        let (frame_time, frame_time_distribution) = total(&|frame| has_frames.then_some(frame.duration_ns));
        let (gpu_time, gpu_time_distribution) =
            total(&|frame| frame.work.gpu_time_ns().filter(|_| frame.work != Work::default()));
        let flaws = index
            .catalog
            .notices
            .iter()
            .filter(|notice| notice.kind().is_some_and(|kind| kind.spoils_a_run()));
        Ok(Profile {
            version: Profile::VERSION,
            name: self.capture.path().file_name().unwrap_or_default().to_string_lossy().into_owned(),
            warm_up_frames: ids.start,
            end_frame: Some(ids.end),
            chosen_frames,
            frames: frames.sampled as u32,
            submits_per_frame: (joined > 1).then_some(joined as u32),
            frame_time,
            frame_time_distribution,
            gpu_time,
            gpu_time_distribution,
            ergs_per_frame: frames
                .per_frame(counted.iter().map(|frame| u64::from(frame.work.ergs.count)).sum()),
            flaws: flaws.map(|notice| notice.message.clone()).collect(),
            about,
            passes: passes.into_iter().map(|(_, pass)| pass).collect(),
            shaders,
            counters,
        })
    }
}
