//! Counts what a capture lacks or distorts.

use std::collections::BTreeMap;

use ergscope_model::{Notice, NoticeKind};

use super::CaptureBuilder;

#[derive(Default)]
pub(super) struct Notices {
    prepared: Vec<Notice>,
    /// The count of each kind of notice, for each of its causes.
    counts: BTreeMap<(NoticeKind, String), u64>,
}

impl CaptureBuilder {
    /// Adds to the count of a notice. `detail` names the cause, for the kinds that have several.
    pub fn add_notice(&mut self, kind: NoticeKind, detail: impl Into<String>, count: u64) {
        if count > 0 {
            *self.notices.counts.entry((kind, detail.into())).or_default() += count;
        }
    }

    /// The counts so far, by kind and detail.
    pub fn notice_counts(&self) -> &BTreeMap<(NoticeKind, String), u64> {
        &self.notices.counts
    }

    /// Notices that the owner has worded or summed up itself. It may replace them before each flush.
    pub fn prepared_notices_mut(&mut self) -> &mut Vec<Notice> {
        &mut self.notices.prepared
    }

    /// The notices as they will be written: first the prepared ones, then the counted ones.
    pub fn notices(&self) -> Vec<Notice> {
        let counted = self.notices.counts.iter().map(|((kind, detail), count)| kind.notice(detail, *count));
        self.notices.prepared.iter().cloned().chain(counted).collect()
    }
}
