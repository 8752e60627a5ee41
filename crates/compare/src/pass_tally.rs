//! Follows each pass through the frames of one capture, and gathers its times.
//!
//! A pass with a name of its own is known by its path. A numbered render pass is known by what it holds, because a
//! frame that skips or adds a pass numbers the later ones differently.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use ergscope_api::compare::{Contents, NO_PASS, PassProfile};
use ergscope_index::{Index, TimeSum, Work, optional_time};
use ergscope_model::PathId;

use super::pairing::{self, CLOSE_LIKENESS, Candidate};
use super::profile::{MAX_PASSES, per_frame, runs_of_cells};
use super::times::Times;

const MAX_PATH_BYTES: usize = 1000;
/// A pass's contents name at most this many shaders, each by this much of its hash.
const MAX_SHADERS_IN_CONTENTS: usize = 16;
pub const HASH_CHARACTERS: usize = 8;
/// A numbered pass that is this like a sibling is another run of it.
const SAME_LIKENESS: f64 = 0.95;

/// The position of a pass in the tally.
pub type PassKey = usize;
const ROOT: PassKey = 0;

/// What one path holds in one frame.
#[derive(Default)]
struct InFrame {
    runs: TimeSum,
    /// With the passes in it, once they have been added.
    work: Work,
    /// How many ergs of each class it holds, with the passes in it. It is filled only under generated names.
    ergs_by_class: BTreeMap<u32, u32>,
    first_erg: Option<u32>,
    children: Vec<PathId>,
}

#[derive(Default)]
struct Pass {
    /// Where it was first seen. The root has none.
    path: Option<PathId>,
    name: String,
    /// Whether it is called otherwise than its path, which belongs to another pass in most frames.
    is_renamed: bool,
    children: Vec<PassKey>,
    named_children: HashMap<String, PassKey>,
    /// In the order in which they run.
    numbered_children: Vec<PassKey>,
    /// The numbered children of the last frame that had so many of them.
    layouts: HashMap<usize, Vec<PassKey>>,
    /// As of the last frame in which it ran. Only a pass with a generated name has them.
    contents: Option<Contents>,
    /// How many ergs of its frame came before it, when it was first seen.
    place: u32,
    times: Times,
    all_ns: u64,
    all_ergs: u64,
    has_run: bool,
}

pub struct PassTally<'a> {
    index: &'a Index,
    passes: Vec<Pass>,
    /// Whether each path has a generated name, or lies in a pass that has.
    is_under_generated_name: Vec<bool>,
}

/// The commands and the most used shaders of some ergs.
fn contents(index: &Index, ergs_by_class: &BTreeMap<u32, u32>) -> Contents {
    let mut commands: BTreeMap<&String, u32> = BTreeMap::new();
    let mut ergs_by_shader: BTreeMap<usize, u32> = BTreeMap::new();
    for (&class, &count) in ergs_by_class {
        let class = &index.catalog.classes[class as usize];
        *commands.entry(&index.catalog.commands[class.command.index()]).or_default() += count;
        for shader in index.shaders_of(class) {
            *ergs_by_shader.entry(shader.index()).or_default() += count;
        }
    }
    let mut shaders: Vec<_> = ergs_by_shader.into_iter().collect();
    shaders.sort_by_key(|&(_, ergs)| Reverse(ergs));
    let hashes = shaders.iter().filter_map(|&(shader, _)| index.catalog.shaders[shader].hash.as_ref());
    Contents {
        commands: Some(commands.into_iter().map(|(name, count)| (name.clone(), count)).collect()),
        shaders: hashes
            .take(MAX_SHADERS_IN_CONTENTS)
            .map(|hash| hash.chars().take(HASH_CHARACTERS).collect())
            .collect(),
    }
}

fn untimed(contents: &Contents) -> Candidate<'_> {
    Candidate { contents, time_ns: None }
}

impl<'a> PassTally<'a> {
    pub fn new(index: &'a Index) -> Self {
        let mut is_under_generated_name: Vec<bool> = Vec::new();
        for path in &index.catalog.paths {
            let inherits = path.parent.is_some_and(|parent| is_under_generated_name[parent.index()]);
            is_under_generated_name.push(inherits || pairing::is_generated(&path.name));
        }
        Self { index, passes: vec![Pass::default()], is_under_generated_name }
    }

    /// Reads one frame at a cost that follows the frame, however many paths the capture has. The root's work is
    /// only what lies in no pass.
    fn read(&self, ergs: Range<u32>, passes: Range<u32>) -> BTreeMap<PathId, InFrame> {
        let index = self.index;
        let mut unread: BTreeMap<PathId, InFrame> = BTreeMap::from([(PathId::ROOT, InFrame::default())]);
        for (cell, sum) in runs_of_cells(index, ergs.clone()) {
            let own = unread.entry(PathId(cell.path)).or_default();
            own.work.ergs += sum;
            if self.is_under_generated_name[cell.path as usize] {
                *own.ergs_by_class.entry(cell.class).or_default() += sum.count;
            }
        }
        for pass in passes.map(|id| &index.passes()[id as usize]) {
            let own = unread.entry(PathId(pass.path)).or_default();
            own.runs += TimeSum::one(optional_time(pass.unattributed_ns));
            own.work.unattributed += TimeSum::one(optional_time(pass.unattributed_ns));
            own.first_erg.get_or_insert(pass.first_erg.saturating_sub(ergs.start));
        }
        // Children have higher ids than their parents.
        let mut paths = BTreeMap::new();
        while let Some((path, own)) = unread.pop_last() {
            if let Some(parent) = index.catalog.paths[path.index()].parent {
                let around = unread.entry(parent).or_default();
                around.children.push(path);
                if parent != PathId::ROOT {
                    around.work += own.work;
                }
                if self.is_under_generated_name[parent.index()] {
                    for (&class, &count) in &own.ergs_by_class {
                        *around.ergs_by_class.entry(class).or_default() += count;
                    }
                }
            }
            paths.insert(path, own);
        }
        paths
    }

    fn name_of(&self, path: PathId) -> &'a str {
        &self.index.catalog.paths[path.index()].name
    }

    fn add_child(&mut self, parent: PassKey, path: PathId, place: u32) -> PassKey {
        let own_name = self.name_of(path);
        let key = self.passes.len();
        let around = &mut self.passes[parent];
        let other_names = (2..).map(|number| format!("{own_name} ({number})"));
        let mut names = std::iter::once(own_name.to_owned()).chain(other_names);
        let name = names.find(|name| !around.named_children.contains_key(name)).unwrap_or_default();
        let is_renamed = name != own_name
            || around.is_renamed
            || self.index.catalog.paths[path.index()].parent != around.path.or(Some(PathId::ROOT));
        around.named_children.insert(name.clone(), key);
        around.children.push(key);
        self.passes.push(Pass { path: Some(path), name, is_renamed, place, ..Pass::default() });
        key
    }

    /// Which passes the numbered children of one parent are. They come in the order in which they ran.
    fn identify_numbered(&mut self, parent: PassKey, runs: &[(PathId, u32, Contents)]) -> Vec<PassKey> {
        let likeness = |passes: &[Pass], key: PassKey, contents: &Contents| {
            passes[key]
                .contents
                .as_ref()
                .map_or(0.0, |known| pairing::likeness(untimed(known), untimed(contents)))
        };
        let still_fits = |keys: &&Vec<PassKey>| {
            keys.iter()
                .zip(runs)
                .all(|(&key, (.., contents))| likeness(&self.passes, key, contents) >= CLOSE_LIKENESS)
        };
        if let Some(keys) = self.passes[parent].layouts.get(&runs.len()).filter(still_fits) {
            return keys.clone();
        }

        let known = self.passes[parent].numbered_children.clone();
        let candidates: Vec<_> =
            known.iter().filter_map(|&key| self.passes[key].contents.as_ref()).map(untimed).collect();
        let later: Vec<_> = runs.iter().map(|(.., contents)| untimed(contents)).collect();
        let mut keys: Vec<PassKey> = Vec::new();
        for (position, (path, place, contents)) in pairing::pair(&candidates, &later).into_iter().zip(runs) {
            let repeated =
                || known.iter().copied().find(|&key| likeness(&self.passes, key, contents) >= SAME_LIKENESS);
            let key = position.map(|position| known[position]).or_else(repeated).unwrap_or_else(|| {
                let key = self.add_child(parent, *path, *place);
                let siblings = &mut self.passes[parent].numbered_children;
                let before = keys.last().and_then(|last| siblings.iter().position(|sibling| sibling == last));
                siblings.insert(before.map_or(0, |position| position + 1), key);
                key
            });
            keys.push(key);
        }
        self.passes[parent].layouts.insert(runs.len(), keys.clone());
        keys
    }

    /// Which pass each path of a frame is.
    fn identify(&mut self, paths: &BTreeMap<PathId, InFrame>) -> HashMap<PathId, PassKey> {
        let mut keys = HashMap::from([(PathId::ROOT, ROOT)]);
        for (path, own) in paths {
            let parent = keys[path];
            let mut numbered = Vec::new();
            // The children were found from the highest id down, and `Render pass 2` has a higher id than `1`.
            for &child in own.children.iter().rev() {
                let name = self.name_of(child);
                let place = paths[&child].first_erg.unwrap_or(0);
                let held =
                    pairing::is_generated(name).then(|| contents(self.index, &paths[&child].ergs_by_class));
                match held {
                    Some(held) if pairing::is_numbered_in_its_frame(name) => {
                        numbered.push((child, place, held))
                    }
                    _ => {
                        let known = self.passes[parent].named_children.get(name).copied();
                        let key = known.unwrap_or_else(|| self.add_child(parent, child, place));
                        self.passes[key].contents = held;
                        keys.insert(child, key);
                    }
                }
            }
            if !numbered.is_empty() {
                numbered.sort_by_key(|&(_, place, _)| place);
                for (key, (child, _, held)) in
                    self.identify_numbered(parent, &numbered).into_iter().zip(numbered)
                {
                    self.passes[key].contents = Some(held);
                    keys.insert(child, key);
                }
            }
        }
        keys
    }

    /// Lets the passes of a usual frame take their names before those of any other frame can.
    pub fn learn_names(&mut self, ergs: Range<u32>, passes: Range<u32>) {
        self.identify(&self.read(ergs, passes));
    }

    /// Counts one frame. Returns which pass each of its paths was.
    pub fn add(&mut self, frame: usize, ergs: Range<u32>, passes: Range<u32>) -> HashMap<PathId, PassKey> {
        let paths = self.read(ergs, passes);
        let keys = self.identify(&paths);
        let mut totals: HashMap<PassKey, (TimeSum, Work)> = HashMap::new();
        for (path, own) in &paths {
            let (runs, work) = totals.entry(keys[path]).or_default();
            *runs += own.runs;
            *work += own.work;
        }
        // A submit is left with the time of its untimed passes too.
        let outermost = &paths[&PathId::ROOT].children;
        let is_mixed = outermost.iter().any(|path| paths[path].runs.untimed > 0);
        for (key, (runs, work)) in totals {
            let is_timed = match key {
                ROOT if work.ergs.count == 0 => continue,
                ROOT => (runs.count > 0 || work.ergs.untimed == 0) && !is_mixed,
                _ => runs.count > 0,
            };
            let pass = &mut self.passes[key];
            pass.times.add_at(frame, work.gpu_time_ns().filter(|_| is_timed && runs.untimed == 0));
            pass.all_ns += work.gpu_time_ns().unwrap_or(0);
            pass.all_ergs += u64::from(work.ergs.count);
            pass.has_run = true;
        }
        keys
    }

    /// The costliest passes, each before the passes in it, and last what lies in no pass.
    pub fn finish(mut self, frames: usize) -> Vec<(PassKey, PassProfile)> {
        // A pass costs at least as much as those in it, and has a lower key, so whatever is kept has its parent.
        let mut by_cost: Vec<_> =
            (ROOT + 1..self.passes.len()).filter(|&key| self.passes[key].has_run).collect();
        by_cost.sort_by_key(|&key| Reverse((self.passes[key].all_ns, self.passes[key].all_ergs)));
        let mut is_kept = vec![false; self.passes.len()];
        by_cost.into_iter().take(MAX_PASSES).for_each(|key| is_kept[key] = true);

        let mut profiles = Vec::new();
        let mut unvisited = vec![(ROOT, String::new(), 0)];
        while let Some((key, path, level)) = unvisited.pop() {
            let mut children = std::mem::take(&mut self.passes[key].children);
            children.retain(|&child| is_kept[child]);
            children
                .sort_by_key(|&child| Reverse((self.passes[child].place, self.passes[child].path, child)));
            for child in children {
                let name = &self.passes[child].name;
                let child_path = if key == ROOT { name.clone() } else { format!("{path}/{name}") };
                if child_path.len() < MAX_PATH_BYTES {
                    unvisited.push((child, child_path, level + 1));
                }
            }
            if key != ROOT {
                profiles.push((key, self.profile(key, path, level - 1, frames)));
            }
        }
        // Without passes, it would only repeat the total.
        if self.passes[ROOT].has_run && !profiles.is_empty() {
            profiles.push((ROOT, self.profile(ROOT, NO_PASS.to_owned(), 0, frames)));
        }
        profiles
    }

    fn profile(&mut self, key: PassKey, path: String, depth: u32, frames: usize) -> PassProfile {
        let pass = std::mem::take(&mut self.passes[key]);
        // No path of the capture stands for a renamed pass, so its id lies beyond them all.
        let beyond = PathId((self.index.catalog.paths.len() + key) as u32);
        let id = if pass.is_renamed { beyond } else { pass.path.unwrap_or(PathId::ROOT) };
        PassProfile {
            id,
            path,
            depth,
            is_renamed: pass.is_renamed,
            mean: pass.times.mean(frames),
            mean_in_scene: pass.times.mean_in_scene(frames),
            gpu_time: pass.times.estimate(frames),
            ergs_per_frame: per_frame(pass.all_ergs, frames),
            contents: pass.contents,
        }
    }
}
