//! Counts what an import leaves out, and what its source lacks.

use ergscope_capture::builder::truncate_name;
use ergscope_model::{Notice, NoticeKind};

use super::Output;

/// A file can put its own text into a notice, so the number of different ones needs a limit.
const MAX_NOTICES: usize = 200;

impl Output {
    fn add_notice(&mut self, kind: NoticeKind, detail: &str, count: u64) {
        if count == 0 {
            return;
        }
        let detail = truncate_name(detail);
        let counts = self.builder.notice_counts();
        if counts.len() >= MAX_NOTICES && !counts.contains_key(&(kind, detail.to_owned())) {
            self.builder.add_notice(NoticeKind::Skipped, "other things", count);
        } else {
            self.builder.add_notice(kind, detail, count);
        }
    }

    /// Counts what is left out. `what` is a plural, as in "events without a time".
    pub fn skip(&mut self, what: &str, count: u64) {
        self.add_notice(NoticeKind::Skipped, what, count);
    }

    /// Says what the source lacks or distorts, in a sentence without its full stop. A count of 0 says nothing.
    pub fn caveat(&mut self, sentence: &str, count: u64) {
        self.add_notice(NoticeKind::SourceLimit, sentence, count);
    }

    /// Counts passes that were left out because they nest too deeply.
    pub fn skip_too_deep_passes(&mut self, count: u64) {
        self.builder.count_too_deep_passes(count);
    }

    /// Carries over a notice of the capture that an export was made of.
    pub fn repeat_notice(&mut self, notice: Notice) {
        let repeated = self.builder.prepared_notices_mut();
        if repeated.len() < MAX_NOTICES {
            repeated.push(notice);
        } else {
            self.skip("further notices", 1);
        }
    }

    pub(crate) fn mark_cut_off(&mut self, file: &str) {
        self.add_notice(NoticeKind::CutOff, file, 1);
    }

    /// Says that the source has no start times, so that its work is laid end to end.
    pub fn mark_reconstructed(&mut self) {
        if !std::mem::replace(&mut self.about.reconstructed, true) {
            self.add_notice(NoticeKind::Reconstructed, "", 1);
        }
    }
}
