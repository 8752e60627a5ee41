//! The trace calls in the shaders of the selected ray launches.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::{Arc, PoisonError};

use ergscope_api::rays::{TRACES, TraceRow};
use ergscope_capture::schema;
use ergscope_index::{SelectedErgs, TimeSum};
use ergscope_model::{ErgKind, ShaderId, Stage};
use ergscope_shader::Code;
use ergscope_shader::spirv::live;

use crate::{Analysis, Result};

const ACTIVE_THREADS: &str = "active_threads_per_warp";

impl Analysis {
    /// The selected launches of each shader that may trace.
    pub(super) fn launches(&self, selected: &SelectedErgs) -> BTreeMap<ShaderId, TimeSum> {
        let mut all = BTreeMap::<_, TimeSum>::new();
        selected.for_each_group(|total| {
            let class = self.index.class(total.group);
            if class.kind != ErgKind::Rays {
                return;
            }
            for shader in self.index.shaders_of(class) {
                if !matches!(shader.stage, Stage::AnyHit | Stage::Intersection) {
                    *all.entry(*shader).or_default() += total.ergs;
                }
            }
        });
        all
    }

    /// The calls in one shader, without what depends on a selection.
    pub(super) fn calls_of(&self, id: ShaderId) -> Result<Arc<[TraceRow]>> {
        let cached = || self.rays.calls.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(rows) = cached().get(&id) {
            return Ok(Arc::clone(rows));
        }
        let shader = self.index.shader(id)?;
        let rows = shader.code.map_or(0..0, |row| row.into()..u64::from(row) + 1);
        let calls = match self.capture.read::<schema::ShaderCode>(rows)?.first().map(Code::parse) {
            Some(Ok(Code::Spirv(module))) => live::calls(&module, id.stage, &shader.entry_point),
            _ => Vec::new(),
        };
        let reorders = calls.iter().any(|call| call.kind == live::REORDER);
        let row = |call: live::Call| {
            let live_bytes = call
                .live
                .as_ref()
                .map(|values| values.iter().map(|value| value.bytes).fold(0, u32::saturating_add));
            TraceRow {
                shader: id,
                name: shader.name.clone(),
                call: call.kind.to_owned(),
                file: call.place.as_ref().map(|(file, _)| file.clone()),
                line: call.place.map(|(_, line)| line),
                payload_bytes: call.payload_bytes,
                live_bytes,
                live: call.live.unwrap_or_default(),
                reorders,
                active_threads_per_warp: None,
                basis: Default::default(),
            }
        };
        let rows: Arc<[_]> = calls.into_iter().map(row).collect();
        cached().insert(id, Arc::clone(&rows));
        Ok(rows)
    }

    pub(super) fn traces(&self, selected: &SelectedErgs) -> Result<Vec<TraceRow>> {
        let mut rows = Vec::new();
        let mut threads = BTreeMap::new();
        for shader in self.launches(selected).into_keys() {
            let calls = self.calls_of(shader)?;
            // The shaders of one pipeline share their launches, and so their samples.
            let programs = &self.index.shader(shader)?.programs;
            let of_launches = || {
                let counters = self.counters_of(&selected.using_shader(shader)).rows;
                counters.into_iter().find(|row| row.name == ACTIVE_THREADS && !row.out_of_range)?.value
            };
            let active =
                if calls.is_empty() { None } else { *threads.entry(programs).or_insert_with(of_launches) };
            for mut row in calls.iter().cloned() {
                row.active_threads_per_warp = active;
                row.basis = TRACES.bases(&row);
                rows.push(row);
            }
        }
        rows.sort_by_key(|row| Reverse(row.live_bytes));
        Ok(rows)
    }
}
