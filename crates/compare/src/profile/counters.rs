//! Reads the counters and stall shares that a profile keeps.

use std::collections::HashMap;

use ergscope_api::compare::Readings;
use ergscope_api::{Scope, Selection};
use ergscope_index::{Index, SelectedErgs};
use ergscope_model::ShaderId;
use ergscope_model::counters::{COUNTERS, Group, STALL_PREFIX, group};
use ergscope_model::stalls::REASONS;
use ergscope_query::Result;
use ergscope_query::findings::reading;
use ergscope_query::hardware::{Gathered, by_shader, whole};

use super::per_frame::round_to_hundredths;

const MAX_SHADERS_WITH_COUNTERS: usize = 20;

#[derive(Default)]
pub struct ScopeReadings {
    pub whole_gpu: Readings,
    /// Only the costliest shaders have an entry.
    pub by_shader: HashMap<ShaderId, Readings>,
}

pub fn readings(index: &Index, scope: Scope) -> Result<ScopeReadings> {
    if !index.has_counters_or_stalls() {
        return Ok(ScopeReadings::default());
    }
    let stalls = REASONS.iter().map(|reason| format!("{STALL_PREFIX}{}", reason.name));
    let hardware = COUNTERS.iter().filter(|counter| counter.group != Group::Memory);
    let names: Vec<_> = hardware.map(|counter| counter.name.to_owned()).chain(stalls).collect();
    let read = |gathered: &Gathered, with_board: bool| {
        let wanted = names.iter().filter(|name| with_board || group(name) != Group::Board);
        wanted
            .filter_map(|name| Some((name.clone(), round_to_hundredths(reading(index, gathered, name)?))))
            .collect()
    };

    let selected = SelectedErgs::new(index, &Selection::of(scope))?;
    let shaders = by_shader(index, &selected).into_iter().take(MAX_SHADERS_WITH_COUNTERS);
    Ok(ScopeReadings {
        whole_gpu: read(&whole(index, &selected).0, true),
        by_shader: shaders.map(|(id, gathered)| (id, read(&gathered, false))).collect(),
    })
}
