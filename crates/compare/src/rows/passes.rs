//! Lines up the passes of several profiles, level by level of their trees.

use std::collections::{HashMap, HashSet};

use ergscope_api::Term;
use ergscope_api::compare::{Contents, NO_PASS, PassProfile, Profile};
use ergscope_model::PathId;

use super::row::{Cell, Row};
use crate::pairing::{self, CLOSE_LIKENESS, Candidate, short_hash};

/// A pass of one profile, with the passes in it.
struct PassNode<'a> {
    pass: &'a PassProfile,
    /// The pass's path without that of its parent. A name may hold a slash.
    name: &'a str,
    children: Vec<PassNode<'a>>,
}

impl<'a> PassNode<'a> {
    /// Builds the trees of a list in which each pass comes before the passes in it.
    fn tree(mut passes: &'a [PassProfile], parent: Option<&str>) -> Vec<Self> {
        let mut nodes = Vec::new();
        while let Some((pass, later)) = passes.split_first() {
            let within = later.iter().take_while(|other| other.depth > pass.depth).count();
            let name = parent.and_then(|parent| pass.path.strip_prefix(parent)?.strip_prefix('/'));
            let children = Self::tree(&later[..within], Some(&pass.path));
            nodes.push(Self { pass, name: name.unwrap_or(&pass.path), children });
            passes = &later[within..];
        }
        nodes
    }

    fn holds(&self, path: PathId) -> bool {
        self.pass.id == path || self.children.iter().any(|child| child.holds(path))
    }

    /// Only passes with generated names have stored contents, but the shaders name their passes.
    fn contents(&self, profile: &Profile) -> Contents {
        self.pass.contents.clone().unwrap_or_else(|| {
            let shaders =
                profile.shaders.iter().filter(|shader| shader.passes.iter().any(|&path| self.holds(path)));
            let hashes = shaders.filter_map(|shader| shader.hash.as_deref()).map(short_hash);
            Contents { commands: None, shaders: hashes.collect() }
        })
    }
}

/// The same pass in several profiles, with the passes in it.
#[derive(Default)]
struct PairedPass<'a> {
    /// For each profile that has the pass, its name there and its figures.
    passes: Vec<Option<(&'a str, &'a PassProfile)>>,
    /// This field and the next two describe the pass in the last profile that has it.
    contents: Contents,
    has_generated_name: bool,
    time_ns: Option<u64>,
    children: Vec<PairedPass<'a>>,
}

fn time_ns(pass: &PassProfile) -> Option<u64> {
    pass.gpu_time.map(|time| time.median_ns)
}

/// For each node, the position of the same pass among the siblings that have been paired so far.
fn find_partners(
    paired_so_far: &[PairedPass],
    nodes: &[PassNode],
    contents: &[Contents],
) -> Vec<Option<usize>> {
    let earlier_candidate = |position: usize| Candidate {
        contents: &paired_so_far[position].contents,
        time_ns: paired_so_far[position].time_ns,
    };
    let later_candidate =
        |position: usize| Candidate { contents: &contents[position], time_ns: time_ns(nodes[position].pass) };
    let labelled = paired_so_far.iter().enumerate().filter(|(_, pass)| !pass.has_generated_name);
    let by_name: HashMap<&str, usize> = labelled
        .flat_map(|(position, pass)| pass.passes.iter().flatten().map(move |&(name, _)| (name, position)))
        .collect();
    let mut positions: Vec<_> = nodes.iter().map(|node| by_name.get(node.name).copied()).collect();

    let earlier: Vec<_> =
        (0..paired_so_far.len()).filter(|&position| paired_so_far[position].has_generated_name).collect();
    let later: Vec<_> =
        (0..nodes.len()).filter(|&position| pairing::is_generated(nodes[position].name)).collect();
    let pairs = pairing::pair(
        &Vec::from_iter(earlier.iter().copied().map(earlier_candidate)),
        &Vec::from_iter(later.iter().copied().map(later_candidate)),
    );
    for (node, paired) in later.into_iter().zip(pairs) {
        positions[node] = paired.map(|position| earlier[position]);
    }

    // A pass that was given another label is left over on both sides, with the same shaders.
    for node in 0..nodes.len() {
        if positions[node].is_none() && !contents[node].shaders.is_empty() && nodes[node].name != NO_PASS {
            let mut free = (0..paired_so_far.len()).filter(|&position| {
                !positions.contains(&Some(position)) && by_name.get(NO_PASS) != Some(&position)
            });
            let renamed = free.find(|&position| {
                pairing::likeness(earlier_candidate(position), later_candidate(node)) >= CLOSE_LIKENESS
            });
            positions[node] = renamed;
        }
    }
    positions
}

/// Adds the nodes of one profile to the passes that have been paired under the same parent.
fn add_profile<'a>(
    paired_so_far: &mut Vec<PairedPass<'a>>,
    nodes: &[PassNode<'a>],
    profiles: &[&'a Profile],
    column: usize,
) {
    let contents: Vec<_> = nodes.iter().map(|node| node.contents(profiles[column])).collect();
    let positions = find_partners(paired_so_far, nodes, &contents);
    for ((node, contents), position) in nodes.iter().zip(contents).zip(positions) {
        // Two nodes may have had the same pass's name at different times.
        let position = position.filter(|&position| paired_so_far[position].passes[column].is_none());
        let position = position.unwrap_or_else(|| {
            paired_so_far.push(PairedPass { passes: vec![None; profiles.len()], ..PairedPass::default() });
            paired_so_far.len() - 1
        });
        let paired = &mut paired_so_far[position];
        paired.passes[column] = Some((node.name, node.pass));
        paired.contents = contents;
        paired.has_generated_name = pairing::is_generated(node.name);
        paired.time_ns = time_ns(node.pass);
        add_profile(&mut paired.children, &node.children, profiles, column);
    }
}

/// Adds a row for each of `siblings` and each pass within them. A pass has the name that it has in `naming_column`.
fn add_rows<'a>(
    siblings: &[PairedPass<'a>],
    parent: Option<&Row>,
    naming_column: usize,
    rows: &mut Vec<Row<'a>>,
) {
    let mut taken: HashSet<String> = siblings
        .iter()
        .filter_map(|paired| paired.passes.get(naming_column).copied().flatten())
        .map(|(name, _)| name.to_owned())
        .collect();
    for paired in siblings {
        let named = paired.passes.get(naming_column).copied().flatten();
        let Some((own_name, pass)) = named.or(paired.passes.iter().flatten().next().copied()) else {
            continue;
        };
        let mut name = own_name.to_owned();
        // The number of a pass that was removed may now belong to another.
        while named.is_none() && !taken.insert(name.clone()) {
            name += " (old)";
        }
        let path = match parent {
            Some(parent) if own_name != pass.path => format!("{}/{name}", parent.name),
            _ => name,
        };
        let cell = |pass: &'a PassProfile| Cell {
            time: pass.gpu_time,
            mean: pass.mean,
            term: (pass.id != PathId::ROOT && !pass.is_renamed).then_some(Term::Pass(pass.id)),
            pass: Some(pass),
            ..Cell::default()
        };
        let cells = paired.passes.iter().map(|in_profile| in_profile.map(|(_, pass)| cell(pass))).collect();
        let row = Row { name: path, depth: parent.map_or(0, |parent| parent.depth + 1), cells };
        rows.push(row.clone());
        add_rows(&paired.children, Some(&row), naming_column, rows);
    }
}

/// Passes pair by their path, or where their names are generated, by what they hold. Each comes before the passes in
/// it, and has its path in the profile `naming_column`, if it is there.
pub fn passes<'a>(profiles: &[&'a Profile], naming_column: usize) -> Vec<Row<'a>> {
    let mut outermost = Vec::new();
    for (column, profile) in profiles.iter().enumerate() {
        add_profile(&mut outermost, &PassNode::tree(&profile.passes, None), profiles, column);
    }
    let mut rows = Vec::new();
    add_rows(&outermost, None, naming_column, &mut rows);
    rows.sort_by_key(|row| row.name == NO_PASS && row.cells.iter().flatten().all(|cell| cell.term.is_none()));
    rows
}
