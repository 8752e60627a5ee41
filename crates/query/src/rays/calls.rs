//! The trace calls in the shaders of the selected ray launches.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::{Arc, PoisonError};

use ergscope_api::rays::TraceRow;
use ergscope_capture::schema;
use ergscope_index::{SelectedErgs, TimeSum};
use ergscope_model::{Basis, ErgKind, ShaderId, Stage};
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
            let shaders = self.index.shaders_of(class).iter().filter(|_| class.kind == ErgKind::Rays);
            shaders
                .filter(|it| !matches!(it.stage, Stage::AnyHit | Stage::Intersection))
                .for_each(|shader| *all.entry(*shader).or_default() += total.ergs);
        });
        all
    }

    pub(super) fn calls_of(&self, id: ShaderId) -> Result<Arc<[TraceRow]>> {
        let kept = || self.rays.calls.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(rows) = kept().get(&id) {
            return Ok(Arc::clone(rows));
        }
        let shader = self.index.shader(id)?;
        let rows = shader.code.map_or(0..0, |row| row.into()..u64::from(row) + 1);
        let calls = match self.capture.read::<schema::ShaderCode>(rows)?.first().map(Code::parse) {
            Some(Ok(Code::Spirv(module))) => live::calls(&module, id.stage, &shader.entry_point),
            _ => Vec::new(),
        };
        let reorders = calls.iter().any(|it| it.kind == live::REORDER);
        let row = |call: live::Call| {
            let live_bytes =
                call.live.as_ref().map(|all| all.iter().fold(0u32, |sum, it| sum.saturating_add(it.bytes)));
            TraceRow {
                shader: id,
                name: shader.name.clone(),
                call: call.kind.to_owned(),
                file: call.place.as_ref().map(|it| it.0.clone()),
                line: call.place.map(|it| it.1),
                payload_bytes: call.payload_bytes,
                live_bytes,
                live: call.live.unwrap_or_default(),
                reorders,
                active_threads_per_warp: None,
                basis: live_bytes.map(|_| ("live_bytes".to_owned(), Basis::Estimated)).into_iter().collect(),
            }
        };
        let rows: Arc<[_]> = calls.into_iter().map(row).collect();
        kept().insert(id, Arc::clone(&rows));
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
                counters.into_iter().find(|it| it.name == ACTIVE_THREADS && !it.out_of_range)?.value
            };
            let active =
                if calls.is_empty() { None } else { *threads.entry(programs).or_insert_with(of_launches) };
            for mut row in calls.iter().cloned() {
                row.active_threads_per_warp = active;
                row.basis.extend(active.map(|_| (ACTIVE_THREADS.to_owned(), Basis::Sampled)));
                rows.push(row);
            }
        }
        rows.sort_by_key(|it| Reverse(it.live_bytes));
        Ok(rows)
    }
}
