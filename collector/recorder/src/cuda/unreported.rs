//! Counts the launches of a process whose work never arrived, as when it was killed.

use std::path::PathBuf;

use ergscope_protocol::cuda::Activity;

#[derive(Default)]
pub struct Unreported {
    count_file: Option<PathBuf>,
    reported: u64,
}

impl Unreported {
    pub fn take(&mut self, activities: &[Activity]) {
        for activity in activities {
            match activity {
                Activity::LaunchCountFile(path) => self.count_file = Some(path.clone()),
                Activity::Reported { launches } => self.reported = *launches,
                _ => {}
            }
        }
    }

    /// Call this once the process's stream has ended.
    pub fn count(&self) -> u64 {
        let launched =
            || Some(u64::from_ne_bytes(*std::fs::read(self.count_file.as_ref()?).ok()?.first_chunk()?));
        launched().unwrap_or(0).saturating_sub(self.reported)
    }
}
