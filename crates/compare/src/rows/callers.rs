//! Lines up the operators or the modules of several profiles.

use ergscope_api::compare::{CallerProfile, Profile};

use super::row::{Cell, Row};

/// Picks a profile's operators, or its modules.
pub type CallersOf = fn(&Profile) -> &[CallerProfile];

/// Callers pair by name.
pub fn callers<'a>(profiles: &[&'a Profile], callers_of: CallersOf) -> Vec<Row<'a>> {
    let mut rows: Vec<Row> = Vec::new();
    for (column, profile) in profiles.iter().enumerate() {
        for caller in callers_of(profile) {
            let is_open = |row: &Row| row.name == caller.name && row.cells[column].is_none();
            let position = rows.iter().position(is_open).unwrap_or(rows.len());
            if position == rows.len() {
                rows.push(Row { name: caller.name.clone(), depth: 0, cells: vec![None; profiles.len()] });
            }
            let term = Some(caller.term.clone());
            rows[position].cells[column] =
                Some(Cell { time: caller.gpu_time, mean: caller.mean, term, ..Cell::default() });
        }
    }
    rows
}
