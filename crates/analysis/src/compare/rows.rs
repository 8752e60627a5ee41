//! Lines up the same total, pass or shader across profiles.

use std::collections::HashMap;

use ergscope_model::compare::{Estimate, NO_PASS, Profile, ShaderProfile};
use ergscope_model::{PathId, Term};

pub const GPU_TIME: &str = "GPU time";
pub const FRAME_TIME: &str = "Frame time";

/// One thing, with a cell for each profile that has it.
#[derive(Clone)]
pub struct Row<'a> {
    pub name: &'a str,
    pub depth: u32,
    pub cells: Vec<Option<Cell<'a>>>,
}

#[derive(Clone)]
pub struct Cell<'a> {
    pub time: Option<Estimate>,
    pub term: Option<Term>,
    pub shader: Option<&'a ShaderProfile>,
}

impl<'a> Row<'a> {
    fn empty(name: &'a str, depth: u32, profiles: usize) -> Self {
        Self { name, depth, cells: vec![None; profiles] }
    }

    fn shaders(&self) -> impl Iterator<Item = &'a ShaderProfile> {
        self.cells.iter().flatten().filter_map(|cell| cell.shader)
    }
}

pub fn total<'a>(name: &'a str, profiles: &[&Profile], time: fn(&Profile) -> Option<Estimate>) -> Row<'a> {
    let cells = profiles.iter().map(|profile| Some(Cell { time: time(profile), term: None, shader: None }));
    Row { name, depth: 0, cells: cells.collect() }
}

/// Each pass comes before the passes in it.
pub fn passes<'a>(profiles: &[&'a Profile]) -> Vec<Row<'a>> {
    let mut rows = Vec::new();
    // A name may hold a slash, so a path's text tells passes apart only under one parent.
    let mut known: HashMap<(Option<usize>, &str), usize> = HashMap::new();
    let mut children: HashMap<Option<usize>, Vec<usize>> = HashMap::new();
    for (column, profile) in profiles.iter().enumerate() {
        let mut around: Vec<usize> = Vec::new();
        for pass in &profile.passes {
            around.truncate(pass.depth as usize);
            let parent = around.last().copied();
            let row = *known.entry((parent, &pass.path)).or_insert_with(|| {
                children.entry(parent).or_default().push(rows.len());
                rows.push(Some(Row::empty(&pass.path, around.len() as u32, profiles.len())));
                rows.len() - 1
            });
            around.push(row);
            if let Some(row) = &mut rows[row] {
                let term = (pass.id != PathId::ROOT).then_some(Term::Pass(pass.id));
                row.cells[column] = Some(Cell { time: pass.gpu_time, term, shader: None });
            }
        }
    }
    let (mut ordered, mut stack) = (Vec::new(), vec![None]);
    while let Some(row) = stack.pop() {
        stack.extend(children.remove(&row).into_iter().flatten().rev().map(Some));
        ordered.extend(row.and_then(|row| rows[row].take()));
    }
    ordered.sort_by_key(|row| row.name == NO_PASS && row.cells.iter().flatten().all(|it| it.term.is_none()));
    ordered
}

/// By hash, and then by stage and name, or by `--replace-shader`, where that leaves no doubt.
pub fn shaders<'a>(profiles: &[&'a Profile]) -> Vec<Row<'a>> {
    let mut rows: Vec<Row> = Vec::new();
    for (column, profile) in profiles.iter().enumerate() {
        let cell = |shader: &'a ShaderProfile| {
            Some(Cell { time: shader.erg_time, term: Some(Term::Shader(shader.id)), shader: Some(shader) })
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
        let replaced = profile.about.options.get("replace_shader").map_or("", String::as_str);
        let is_replaced = |it: &ShaderProfile| {
            it.hash
                .as_ref()
                .is_some_and(|hash| replaced.split_whitespace().any(|start| hash.starts_with(start)))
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
