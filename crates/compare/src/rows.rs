//! Lines up the same total, pass or shader across profiles.

use std::collections::{HashMap, HashSet};

use ergscope_api::Term;
use ergscope_api::compare::{
    Bounded, Contents, Distribution, Estimate, Measure, NO_PASS, PassProfile, Profile, ShaderProfile,
};
use ergscope_model::PathId;

use super::pairing::{self, CLOSE_LIKENESS, Candidate};
use super::pass_tally::HASH_CHARACTERS;

/// One thing, with a cell for each profile that has it.
#[derive(Clone)]
pub struct Row<'a> {
    pub name: String,
    pub depth: u32,
    pub cells: Vec<Option<Cell<'a>>>,
}

#[derive(Clone, Default)]
pub struct Cell<'a> {
    /// The time that is judged: the median, unless the row came from [`Row::by`].
    pub time: Option<Estimate>,
    pub mean: Option<Bounded>,
    pub slow_frames: Option<Bounded>,
    pub term: Option<Term>,
    pub pass: Option<&'a PassProfile>,
    pub shader: Option<&'a ShaderProfile>,
}

impl<'a> Row<'a> {
    fn empty(name: &str, depth: u32, profiles: usize) -> Self {
        Self { name: name.to_owned(), depth, cells: vec![None; profiles] }
    }

    fn shaders(&self) -> impl Iterator<Item = &'a ShaderProfile> {
        self.cells.iter().flatten().filter_map(|cell| cell.shader)
    }

    pub fn pass(&self, column: usize) -> Option<&'a PassProfile> {
        self.cells.get(column)?.as_ref()?.pass
    }

    /// Whether it is a pass of one scene in every profile. A benchmark that runs each scene for a set time gives a scene
    /// more frames when it gets faster, so such a pass is not judged by how often it runs.
    pub fn is_of_one_scene(&self) -> bool {
        (0..self.cells.len()).all(|column| self.pass(column).is_some_and(|pass| pass.mean_in_scene.is_some()))
    }

    /// The same row, with another measure as its time.
    pub fn by(&self, measure: Measure) -> Self {
        let estimate =
            |time: Bounded| Estimate { median_ns: time.ns, low_ns: time.low_ns, high_ns: time.high_ns };
        let is_of_one_scene = self.is_of_one_scene();
        let mut row = self.clone();
        for cell in row.cells.iter_mut().flatten() {
            cell.time = match measure {
                Measure::Median => cell.time,
                Measure::Mean if is_of_one_scene => {
                    cell.pass.and_then(|pass| pass.mean_in_scene).map(estimate)
                }
                Measure::Mean => cell.mean.map(estimate),
                Measure::SlowFrames => cell.slow_frames.map(estimate),
            };
        }
        row
    }
}

fn total<'a>(name: &str, times: impl Iterator<Item = (Option<Estimate>, Option<Distribution>)>) -> Row<'a> {
    let cell = |(time, distribution): (Option<Estimate>, Option<Distribution>)| {
        let mean = distribution.map(|distribution| distribution.mean);
        let slow_frames = distribution.and_then(|distribution| distribution.slow_frames);
        Some(Cell { time, mean, slow_frames, ..Cell::default() })
    };
    Row { name: name.to_owned(), depth: 0, cells: times.map(cell).collect() }
}

pub fn gpu_time<'a>(profiles: &[&Profile]) -> Row<'a> {
    total("GPU time", profiles.iter().map(|profile| (profile.gpu_time, profile.gpu_time_distribution)))
}

pub fn frame_time<'a>(profiles: &[&Profile]) -> Row<'a> {
    total("Frame time", profiles.iter().map(|profile| (profile.frame_time, profile.frame_time_distribution)))
}

/// A pass of one profile, with the passes in it.
struct Branch<'a> {
    pass: &'a PassProfile,
    /// Its path without that of its parent. A name may hold a slash.
    name: &'a str,
    children: Vec<Branch<'a>>,
}

impl<'a> Branch<'a> {
    /// Each of `passes` comes before the passes in it.
    fn all(mut passes: &'a [PassProfile], around: Option<&str>) -> Vec<Self> {
        let mut branches = Vec::new();
        while let Some((pass, later)) = passes.split_first() {
            let within = later.iter().take_while(|other| other.depth > pass.depth).count();
            let name = around.and_then(|around| pass.path.strip_prefix(around)?.strip_prefix('/'));
            let children = Self::all(&later[..within], Some(&pass.path));
            branches.push(Self { pass, name: name.unwrap_or(&pass.path), children });
            passes = &later[within..];
        }
        branches
    }

    fn holds(&self, path: PathId) -> bool {
        self.pass.id == path || self.children.iter().any(|child| child.holds(path))
    }

    /// Only passes with generated names have stored contents, but the shaders name their passes.
    fn contents(&self, profile: &Profile) -> Contents {
        self.pass.contents.clone().unwrap_or_else(|| {
            let own =
                profile.shaders.iter().filter(|shader| shader.passes.iter().any(|&path| self.holds(path)));
            let hashes =
                own.filter_map(|shader| Some(shader.hash.as_ref()?.chars().take(HASH_CHARACTERS).collect()));
            Contents { commands: None, shaders: hashes.collect() }
        })
    }
}

/// The same pass in several profiles, with the passes in it.
#[derive(Default)]
struct Paired<'a> {
    /// For each profile that has it, its own name there.
    passes: Vec<Option<(&'a str, &'a PassProfile)>>,
    /// As of the last profile that has it.
    contents: Contents,
    has_generated_name: bool,
    time_ns: Option<u64>,
    children: Vec<Paired<'a>>,
}

fn time_ns(pass: &PassProfile) -> Option<u64> {
    pass.gpu_time.map(|time| time.median_ns)
}

/// For each branch, its position among the passes that are known under the same parent.
fn find_known(known: &[Paired], branches: &[Branch], contents: &[Contents]) -> Vec<Option<usize>> {
    let of_known =
        |position: usize| Candidate { contents: &known[position].contents, time_ns: known[position].time_ns };
    let of_branch = |position: usize| Candidate {
        contents: &contents[position],
        time_ns: time_ns(branches[position].pass),
    };
    let labelled = known.iter().enumerate().filter(|(_, pass)| !pass.has_generated_name);
    let by_name: HashMap<&str, usize> = labelled
        .flat_map(|(position, pass)| pass.passes.iter().flatten().map(move |&(name, _)| (name, position)))
        .collect();
    let mut positions: Vec<_> = branches.iter().map(|branch| by_name.get(branch.name).copied()).collect();

    let earlier: Vec<_> = (0..known.len()).filter(|&position| known[position].has_generated_name).collect();
    let later: Vec<_> =
        (0..branches.len()).filter(|&position| pairing::is_generated(branches[position].name)).collect();
    let pairs = pairing::pair(
        &Vec::from_iter(earlier.iter().copied().map(of_known)),
        &Vec::from_iter(later.iter().copied().map(of_branch)),
    );
    for (branch, paired) in later.into_iter().zip(pairs) {
        positions[branch] = paired.map(|position| earlier[position]);
    }

    // A pass that was given another label is left over on both sides, with the same shaders.
    for branch in 0..branches.len() {
        if positions[branch].is_none()
            && !contents[branch].shaders.is_empty()
            && branches[branch].name != NO_PASS
        {
            let mut free = (0..known.len()).filter(|&position| {
                !positions.contains(&Some(position)) && by_name.get(NO_PASS) != Some(&position)
            });
            let renamed = free
                .find(|&position| pairing::likeness(of_known(position), of_branch(branch)) >= CLOSE_LIKENESS);
            positions[branch] = renamed;
        }
    }
    positions
}

/// Adds the branches of one profile to the passes that are known under the same parent.
fn pair<'a>(known: &mut Vec<Paired<'a>>, branches: &[Branch<'a>], profiles: &[&'a Profile], column: usize) {
    let contents: Vec<_> = branches.iter().map(|branch| branch.contents(profiles[column])).collect();
    let positions = find_known(known, branches, &contents);
    for ((branch, contents), position) in branches.iter().zip(contents).zip(positions) {
        // Two branches may have had the same pass's name at different times.
        let position = position.filter(|&position| known[position].passes[column].is_none());
        let position = position.unwrap_or_else(|| {
            known.push(Paired { passes: vec![None; profiles.len()], ..Paired::default() });
            known.len() - 1
        });
        let paired = &mut known[position];
        paired.passes[column] = Some((branch.name, branch.pass));
        paired.contents = contents;
        paired.has_generated_name = pairing::is_generated(branch.name);
        paired.time_ns = time_ns(branch.pass);
        pair(&mut paired.children, &branch.children, profiles, column);
    }
}

/// Lists the passes under one parent. Those of the profile `naming` are called as there.
fn list<'a>(siblings: &[Paired<'a>], around: Option<&Row>, naming: usize, rows: &mut Vec<Row<'a>>) {
    let mut taken: HashSet<String> = siblings
        .iter()
        .filter_map(|paired| Some(paired.passes.get(naming)?.as_ref()?.0.to_owned()))
        .collect();
    for paired in siblings {
        let named = paired.passes.get(naming).copied().flatten();
        let Some((own_name, pass)) = named.or(paired.passes.iter().flatten().next().copied()) else {
            continue;
        };
        let mut name = own_name.to_owned();
        // The number of a pass that was removed may now belong to another.
        while named.is_none() && !taken.insert(name.clone()) {
            name += " (old)";
        }
        let path = match around {
            Some(around) if own_name != pass.path => format!("{}/{name}", around.name),
            _ => name,
        };
        let cell = |pass: &'a PassProfile| Cell {
            time: pass.gpu_time,
            mean: pass.mean,
            term: (pass.id != PathId::ROOT && !pass.is_renamed).then_some(Term::Pass(pass.id)),
            pass: Some(pass),
            ..Cell::default()
        };
        let cells = paired.passes.iter().map(|own| own.map(|(_, pass)| cell(pass))).collect();
        let row = Row { name: path, depth: around.map_or(0, |around| around.depth + 1), cells };
        rows.push(row.clone());
        list(&paired.children, Some(&row), naming, rows);
    }
}

/// Passes pair by their path, or where their names are generated, by what they hold. Each comes before the passes in
/// it, and has its path in the profile `naming`, if it is there.
pub fn passes<'a>(profiles: &[&'a Profile], naming: usize) -> Vec<Row<'a>> {
    let mut outermost = Vec::new();
    for (column, profile) in profiles.iter().enumerate() {
        pair(&mut outermost, &Branch::all(&profile.passes, None), profiles, column);
    }
    let mut rows = Vec::new();
    list(&outermost, None, naming, &mut rows);
    rows.sort_by_key(|row| row.name == NO_PASS && row.cells.iter().flatten().all(|cell| cell.term.is_none()));
    rows
}

/// By hash, and then by stage and name, or by `--replace-shader`, where that leaves no doubt.
pub fn shaders<'a>(profiles: &[&'a Profile]) -> Vec<Row<'a>> {
    let mut rows: Vec<Row> = Vec::new();
    for (column, profile) in profiles.iter().enumerate() {
        let cell = |shader: &'a ShaderProfile| {
            let term = Some(Term::Shader(shader.id));
            Some(Cell {
                time: shader.erg_time,
                mean: shader.mean,
                term,
                shader: Some(shader),
                ..Cell::default()
            })
        };
        let mut left = Vec::new();
        for shader in &profile.shaders {
            let same_code = |row: &&mut Row| {
                row.cells[column].is_none()
                    && row.shaders().any(|it| it.hash.is_some() && it.hash == shader.hash)
            };
            match rows.iter_mut().find(same_code) {
                Some(row) => row.cells[column] = cell(shader),
                None => left.push(shader),
            }
        }
        let replaced = &profile.about.options.replaced_shaders;
        let is_replaced = |it: &ShaderProfile| {
            it.hash.as_ref().is_some_and(|hash| replaced.iter().any(|start| hash.starts_with(start)))
        };
        let is_sole =
            |shader: &ShaderProfile| left.iter().filter(|it| it.id.stage == shader.id.stage).count() == 1;
        for &shader in &left {
            let namesake = |other: &ShaderProfile| {
                other.id.stage == shader.id.stage
                    && (other.name == shader.name || (is_sole(shader) && is_replaced(other)))
            };
            let mut free =
                rows.iter_mut().filter(|row| row.cells[column].is_none() && row.shaders().any(namesake));
            match (free.next(), free.next(), left.iter().filter(|other| namesake(other)).count()) {
                (Some(row), None, 1) => row.cells[column] = cell(shader),
                _ => {
                    let mut row = Row::empty(&shader.name, 0, profiles.len());
                    row.cells[column] = cell(shader);
                    rows.push(row);
                }
            }
        }
    }
    rows
}
