//! Boils a capture down to what a comparison needs.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

use ergscope_model::compare::{NO_PASS, PassProfile, Profile, ShaderProfile};
use ergscope_model::{FrameSource, PathId, Scope};

use super::frames::{self, Times};
use crate::index::Index;
use crate::index::layout::{Cell, FrameRecord, time};
use crate::sum::{Sum, Work};
use crate::{Analysis, Result};

/// A profile keeps the costliest passes and shaders, and no more than this.
pub const MOST_PASSES: usize = 300;
pub const MOST_SHADERS: usize = 100;
const MOST_PASSES_OF_A_SHADER: usize = 32;
const LONGEST_PATH: usize = 1000;
const LONGEST_NAME: usize = 200;

#[derive(Default)]
struct Seen {
    times: Times,
    /// Over all frames: time, then ergs. It decides what is kept.
    cost: (u64, u64),
    /// For a pass, the erg at which it first appears.
    first_erg: u32,
    /// For a shader, the innermost passes in which it runs.
    paths: BTreeSet<PathId>,
}

impl Seen {
    fn add(&mut self, ns: Option<u64>, cost_ns: u64, ergs: u32) {
        self.times.add(ns);
        self.cost = (self.cost.0 + cost_ns, self.cost.1 + u64::from(ergs));
    }
}

/// Sums up the neighbours that share a cell.
fn runs_of_cells(index: &Index, mut ids: Range<u32>) -> impl Iterator<Item = (&Cell, Sum)> {
    let (ergs, keys) = (index.ergs(), index.erg_ledger().keys);
    keys[ids.start as usize..ids.end as usize].chunk_by(|a, b| a == b).map(move |alike| {
        let sum = ids.by_ref().take(alike.len()).map(|id| Sum::one(time(ergs.get(id).gpu_time_ns))).sum();
        (&index.cells()[alike[0] as usize], sum)
    })
}

#[derive(Default)]
struct Tally {
    passes: HashMap<PathId, Seen>,
    /// Of the frames that have ergs in no pass.
    outside: Option<Times>,
    shaders: HashMap<usize, Seen>,
}

impl Tally {
    /// As `passes::totals`, but at a cost that follows the frame, however many paths the capture has. Returns all
    /// of the work.
    fn add_passes(&mut self, index: &Index, ergs: Range<u32>, passes: Range<u32>) -> Work {
        let mut paths: BTreeMap<PathId, (Sum, Work)> = BTreeMap::new();
        runs_of_cells(index, ergs)
            .for_each(|(cell, sum)| paths.entry(PathId(cell.path)).or_default().1.ergs += sum);
        for pass in passes.map(|id| &index.passes()[id as usize]) {
            let (runs, work) = paths.entry(PathId(pass.path)).or_default();
            *runs += Sum::one(time(pass.own_ns));
            work.unattributed += Sum::one(time(pass.own_ns));
            let first = || Seen { first_erg: pass.first_erg, ..Seen::default() };
            self.passes.entry(PathId(pass.path)).or_insert_with(first);
        }
        if let Some((submits, work)) = paths.get(&PathId::ROOT).filter(|(_, work)| work.ergs.count > 0) {
            // A submit is left with the time of its untimed passes too.
            let is_outermost = |path: &PathId| index.catalog.paths[path.index()].depth <= 1;
            let is_mixed = paths.iter().any(|(path, (runs, _))| runs.untimed > 0 && is_outermost(path));
            let is_whole = submits.count > 0 || work.ergs.untimed == 0;
            self.outside.get_or_insert_default().add(work.gpu_time_ns().filter(|_| is_whole && !is_mixed));
        }
        // Children have higher ids than their parents.
        while let Some((path, (runs, work))) = paths.pop_last() {
            let Some(parent) = index.catalog.paths[path.index()].parent else { return work };
            paths.entry(parent).or_default().1 += work;
            let ns = work.gpu_time_ns().filter(|_| runs.count > 0 && runs.untimed == 0);
            self.passes.entry(path).or_default().add(ns, work.gpu_time_ns().unwrap_or(0), work.ergs.count);
        }
        Work::default()
    }

    fn add_shaders(&mut self, index: &Index, ergs: Range<u32>) {
        let mut classes: BTreeMap<(u32, PathId), Sum> = BTreeMap::new();
        for (cell, sum) in runs_of_cells(index, ergs) {
            *classes.entry((cell.class, PathId(cell.path))).or_default() += sum;
        }
        let mut sums: HashMap<usize, Sum> = HashMap::new();
        for ((class, path), sum) in classes {
            for shader in index.shaders_of(&index.catalog.classes[class as usize]) {
                *sums.entry(shader.index()).or_default() += sum;
                self.shaders.entry(shader.index()).or_default().paths.insert(path);
            }
        }
        for (shader, sum) in sums {
            self.shaders.entry(shader).or_default().add(
                (sum.untimed == 0).then_some(sum.ns),
                sum.ns,
                sum.count,
            );
        }
    }
}

fn costliest<K: Ord + Copy>(seen: impl Iterator<Item = (K, Seen)>, most: usize) -> Vec<(K, Seen)> {
    let mut seen: Vec<_> = seen.collect();
    seen.sort_by_key(|(id, seen)| (Reverse(seen.cost), *id));
    seen.truncate(most);
    seen
}

/// A pass costs at least as much as those in it, so whatever is kept has its parent.
fn passes(index: &Index, seen: HashMap<PathId, Seen>, frames: usize) -> Vec<PassProfile> {
    let entry = |path: PathId| &index.catalog.paths[path.index()];
    let length = |path| index.lineage(path).map(|path| entry(path).name.len() + 1).sum::<usize>();
    let fitting = seen.into_iter().filter(|&(path, _)| path != PathId::ROOT && length(path) <= LONGEST_PATH);
    let mut kept = costliest(fitting, MOST_PASSES);
    let first_ergs: HashMap<_, _> = kept.iter().map(|(path, seen)| (*path, seen.first_erg)).collect();
    kept.sort_by_cached_key(|&(path, _)| {
        let mut place: Vec<_> = index.lineage(path).map(|path| (first_ergs.get(&path), path)).collect();
        place.reverse();
        place
    });
    let profile = |(id, seen): (PathId, Seen)| PassProfile {
        id,
        path: index.path_text(id),
        depth: entry(id).depth - 1,
        gpu_time: seen.times.estimate(frames).filter(|_| frames > 0),
    };
    kept.into_iter().map(profile).collect()
}

fn shaders(
    index: &Index,
    seen: HashMap<usize, Seen>,
    passes: &[PassProfile],
    frames: usize,
) -> Vec<ShaderProfile> {
    let clipped = |text: &String| text.chars().take(LONGEST_NAME).collect();
    let profile = |(number, seen): (usize, Seen)| {
        let shader = &index.catalog.shaders[number];
        let paths = passes.iter().map(|pass| pass.id).filter(|path| seen.paths.contains(path));
        ShaderProfile {
            id: shader.id,
            name: clipped(&shader.name),
            hash: shader.hash.as_ref().map(clipped),
            passes: paths.take(MOST_PASSES_OF_A_SHADER).collect(),
            counters: Default::default(),
            erg_time: seen.times.estimate(frames).filter(|_| frames > 0),
        }
    };
    costliest(seen.into_iter(), MOST_SHADERS).into_iter().map(profile).collect()
}

impl Analysis {
    /// Medians over the frames after the warm-up. A pass or shader counts in the frames in which it ran.
    pub fn profile(&self) -> Result<Profile> {
        let (index, about) = (&self.index, self.capture.manifest().about.clone());
        let joined = match about.frames_from {
            FrameSource::Submits => super::cycle::length(index, &index.frames()[frames::warm_up(index)..]),
            _ => 1,
        };
        let steady = frames::steady(index, joined);
        // Another tool's file often holds just the work of interest. A recording's length is chance.
        let is_one_frame = steady.is_empty() && about.imported_from.is_some() && index.erg_count() > 0;
        let (mut tally, mut all, frames) =
            (Tally::default(), Work::default(), steady.len() + usize::from(is_one_frame));
        let everything = (0..index.erg_count(), 0..index.passes().len() as u32);
        let scopes = steady.iter().map(|frame| (frame.ergs(), frame.passes()));
        for (ergs, passes) in scopes.chain(steady.is_empty().then_some(everything)) {
            all += tally.add_passes(index, ergs.clone(), passes);
            tally.add_shaders(index, ergs);
        }
        let mut passes = passes(index, tally.passes, frames);
        // Without passes, it would only repeat the total.
        let outside = tally.outside.filter(|_| !passes.is_empty());
        passes.extend(outside.map(|times| PassProfile {
            id: PathId::ROOT,
            path: NO_PASS.to_owned(),
            depth: 0,
            gpu_time: times.estimate(frames).filter(|_| frames > 0),
        }));
        let mut shaders = shaders(index, tally.shaders, &passes, frames);
        let after_warm_up = Scope::Frames(frames::warm_up(index) as u32..u32::MAX);
        let (counters, mut by_shader) =
            super::counters::readings(index, if steady.is_empty() { Scope::All } else { after_warm_up })?;
        shaders
            .iter_mut()
            .for_each(|shader| shader.counters = by_shader.remove(&shader.id).unwrap_or_default());

        // Where submits are frames, many may be mere uploads, and the median would be theirs.
        let typical = index.catalog.typical_frame.filter(|_| about.frames_from == FrameSource::Submits);
        let least_ergs = typical.map_or(0, |frame| index.frames()[frame as usize].work.ergs.count / 2);
        let whole = |ns: fn(&FrameRecord) -> Option<u64>| {
            let full = steady.iter().filter(|frame| frame.work.ergs.count >= least_ergs);
            full.map(ns).collect::<Times>().estimate(steady.len())
        };
        Ok(Profile {
            name: self.capture.path().file_name().unwrap_or_default().to_string_lossy().into_owned(),
            warm_up_frames: frames::warm_up(index) as u32,
            frames: frames as u32,
            submits_per_frame: (joined > 1).then_some(joined as u32),
            frame_time: whole(|frame| Some(frame.duration_ns)),
            gpu_time: if is_one_frame {
                Times::from_iter([all.gpu_time_ns()]).estimate(1)
            } else {
                whole(|frame| frame.work.gpu_time_ns().filter(|_| frame.work != Work::default()))
            },
            about,
            passes,
            shaders,
            counters,
        })
    }
}
