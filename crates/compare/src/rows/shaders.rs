//! Lines up the shaders of several profiles.

use ergscope_api::Term;
use ergscope_api::compare::{Profile, ShaderProfile};

use super::row::{Cell, Row};

fn cell(shader: &ShaderProfile) -> Option<Cell<'_>> {
    Some(Cell {
        time: shader.erg_time,
        mean: shader.mean,
        term: Some(Term::Shader(shader.id)),
        shader: Some(shader),
        ..Cell::default()
    })
}

/// Whether a row has no shader in this column yet, and has a shader that `matches` in another column.
fn is_open_for(row: &Row, column: usize, matches: impl Fn(&ShaderProfile) -> bool) -> bool {
    row.cells[column].is_none() && row.cells.iter().flatten().filter_map(|cell| cell.shader).any(matches)
}

/// Whether `--replace-shader` replaced this shader of another profile when `profile` was recorded.
fn was_replaced_in(profile: &Profile, shader: &ShaderProfile) -> bool {
    let replaced = &profile.about.options.replaced_shaders;
    let Some(hash) = &shader.hash else { return false };
    replaced.iter().any(|start| hash.starts_with(start))
}

/// Adds the shaders of the profile in `column` to the rows of the earlier profiles.
fn add_profile<'a>(rows: &mut Vec<Row<'a>>, profiles: &[&'a Profile], column: usize) {
    let profile = profiles[column];
    let mut unpaired = Vec::new();
    for shader in &profile.shaders {
        let has_same_code = |other: &ShaderProfile| other.hash.is_some() && other.hash == shader.hash;
        match rows.iter_mut().find(|row| is_open_for(row, column, has_same_code)) {
            Some(row) => row.cells[column] = cell(shader),
            None => unpaired.push(shader),
        }
    }

    for &shader in &unpaired {
        let is_alone_in_stage =
            unpaired.iter().filter(|other| other.id.stage == shader.id.stage).count() == 1;
        let is_namesake = |other: &ShaderProfile| {
            other.id.stage == shader.id.stage
                && (other.name == shader.name || (is_alone_in_stage && was_replaced_in(profile, other)))
        };
        let is_unique = unpaired.iter().filter(|other| is_namesake(other)).count() == 1;
        let mut candidates = rows.iter_mut().filter(|row| is_open_for(row, column, is_namesake));
        match (candidates.next(), candidates.next()) {
            (Some(row), None) if is_unique => row.cells[column] = cell(shader),
            _ => {
                let mut cells = vec![None; profiles.len()];
                cells[column] = cell(shader);
                rows.push(Row { name: shader.name.clone(), depth: 0, cells });
            }
        }
    }
}

/// Shaders pair by hash. The rest pair by stage and name, or by `--replace-shader`, where that leaves no doubt.
pub fn shaders<'a>(profiles: &[&'a Profile]) -> Vec<Row<'a>> {
    let mut rows = Vec::new();
    for column in 0..profiles.len() {
        add_profile(&mut rows, profiles, column);
    }
    rows
}
