//! What the viewer needs to know before it asks anything else.

use ergscope_api::Overview;
use ergscope_api::counters::CounterInfo;

use crate::{Analysis, tree};

impl Analysis {
    pub fn id(&self) -> String {
        self.capture.id()
    }

    pub fn overview(&self) -> Overview {
        let catalog = &self.index.catalog;
        Overview {
            id: self.id(),
            name: self.capture.path().file_name().unwrap_or_default().to_string_lossy().into_owned(),
            about: self.capture.manifest().about.clone(),
            frames: self.index.frames().len() as u32,
            ergs: self.index.erg_count(),
            shaders: catalog.shaders.len() as u32,
            end_ns: catalog.end_ns,
            median_frame_ns: catalog.median_frame_ns,
            typical_frame: catalog.typical_frame,
            open: self.first_open.get_or_init(|| tree::first_open(&self.index)).clone(),
            lanes: catalog.lanes.iter().map(|entry| entry.lane.clone()).collect(),
            counters: catalog
                .counters
                .iter()
                .map(|counter| CounterInfo {
                    name: counter.name.clone(),
                    unit: counter.unit.clone(),
                    top: counter.axis_max,
                })
                .collect(),
            has_instruction_stalls: !self.index.stalls().is_empty(),
            has_rays: self.has_rays(),
            snapshots: self.snapshot_ergs(),
            notices: catalog.notices.clone(),
        }
    }
}
