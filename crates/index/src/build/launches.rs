//! Turns the links from spans to ergs around, so that an erg finds the call that launched it.

use std::cmp::Reverse;

use ergscope_capture::Sorter;
use ergscope_model::SpanKind;

use super::builder::Builder;
use super::error::{BuildError, BuildResult};
use crate::layout::LaunchRecord;

impl Builder<'_> {
    pub fn store_launches(&mut self) -> BuildResult {
        if !self.catalog.tracks.iter().any(|track| track.launches) && self.offsets.span_links.is_empty() {
            return Ok(());
        }
        let arrays = self.file.view(&self.offsets)?;
        // Of the spans whose ergs begin alike, the innermost comes first: it has the fewest, or else begins last.
        let mut sorter =
            Sorter::new(|launch: &LaunchRecord| (launch.first_erg, launch.erg_count, Reverse(launch.span)));
        for (position, span) in (0..).zip(arrays.spans()) {
            if !matches!(span.kind(), SpanKind::Call | SpanKind::Compile) {
                continue;
            }
            for ergs in arrays.runs_launched_by(span).filter(|ergs| !ergs.is_empty()) {
                self.catalog.tracks[span.track as usize].launches = true;
                let erg_count = ergs.end - ergs.start;
                sorter.push::<BuildError>(LaunchRecord {
                    first_erg: ergs.start,
                    erg_count,
                    span: position,
                })?;
            }
        }

        let mut stored = self.file.array(0);
        let mut last_first_erg = None;
        sorter.drain(|launch| match last_first_erg.replace(launch.first_erg) == Some(launch.first_erg) {
            true => Ok(()),
            false => stored.push(launch).map_err(BuildError::Io),
        })?;
        self.offsets.launches = stored.finish()?;
        Ok(())
    }
}
