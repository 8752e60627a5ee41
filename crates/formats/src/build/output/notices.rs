//! Counts what an import leaves out, and what its source lacks.

use ergscope_model::{Notice, NoticeKind};

use super::Output;
use crate::build::short;

const MOST_NOTICES: usize = 200;

impl Output {
    fn notice(&mut self, kind: NoticeKind, detail: &str, count: u64) {
        let mut key = (kind, short(detail).to_owned());
        if self.notices.len() >= MOST_NOTICES && !self.notices.contains_key(&key) {
            key = (NoticeKind::Skipped, "other things".to_owned());
        }
        if count > 0 {
            *self.notices.entry(key).or_default() += count;
        }
    }

    /// Counts what is left out. `what` is a plural, as in "events without a time".
    pub fn skip(&mut self, what: &str, count: u64) {
        self.notice(NoticeKind::Skipped, what, count);
    }

    /// Says what the source lacks or distorts, in a sentence without its full stop.
    pub fn caveat(&mut self, sentence: &str, count: u64) {
        self.notice(NoticeKind::SourceLimit, sentence, count);
    }

    /// A notice of the capture that an export was made of.
    pub fn repeat(&mut self, notice: Notice) {
        if self.repeated.len() < MOST_NOTICES {
            self.repeated.push(notice);
        } else {
            self.skip("further notices", 1);
        }
    }

    pub(crate) fn cut_off(&mut self, file: &str) {
        self.notice(NoticeKind::CutOff, file, 1);
    }

    /// The source has no start times.
    pub fn reconstruct(&mut self) {
        if !std::mem::replace(&mut self.about().reconstructed, true) {
            self.notice(NoticeKind::Reconstructed, "", 1);
        }
    }
}
