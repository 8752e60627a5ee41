//! Reads the short tables that go into the catalog whole: processes, tracks, notices and the names of sources.

use ergscope_capture::schema;
use ergscope_model::NoticeKind;

use super::builder::Builder;
use super::error::{BuildResult, RowCheck, check_id, require};
use crate::layout::{ProcessEntry, TrackEntry};

impl Builder<'_> {
    fn add_process(&mut self, position: u32, row: schema::Process) -> RowCheck {
        let schema::Process { id, program, pid, rank, .. } = row;
        self.catalog.processes.push(ProcessEntry { program, pid, rank });
        check_id(position, id)
    }

    fn add_track(&mut self, position: u32, row: schema::Track) -> RowCheck {
        let schema::Track { id, kind, name, device, process, parent, source, .. } = row;
        check_id(position, id)?;
        self.check_process(process)?;
        require(parent.is_none_or(|parent| parent < id), "its parent does not exist, or comes later")?;
        self.catalog.tracks.push(TrackEntry { name, kind, device, process, parent, source, launches: false });
        self.sampled_tracks.push(false);
        Ok(())
    }

    pub fn read_processes_and_tracks(&mut self) -> BuildResult {
        let tables = self.tables;
        tables.rows(|position, row| Ok(self.add_process(position, row)?))?;
        tables.rows(|position, row| Ok(self.add_track(position, row)?))
    }

    pub fn read_notices_and_sources(&mut self) -> BuildResult {
        let tables = self.tables;
        tables.rows(|_, row: schema::Notice| {
            self.catalog.notices.push(row.into());
            Ok(())
        })?;
        if !tables.capture.manifest().complete {
            self.catalog.notices.push(NoticeKind::Recovered.notice("", 1));
        }
        tables.rows(|_, row: schema::Source| {
            self.catalog.sources.push(row.name);
            Ok(())
        })
    }
}
