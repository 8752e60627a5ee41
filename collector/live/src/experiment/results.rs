//! Collects what an experiment has found since its trials began, including the ergs that it could not change.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ergscope_capture::schema::Trial;
use ergscope_model::NoticeKind;
use ergscope_model::experiment::Change;
use ergscope_query::experiment::Subject;
use ergscope_shader::tool::first_error;

use super::safety::Exclusion;
use crate::capture::LiveCapture;
use crate::frame::TaggedErg;

/// A message names at most this many passes.
pub const MAX_NAMED_PASSES: usize = 12;

/// The ergs that were left alone for one reason.
#[derive(Default)]
struct Excluded {
    ergs: u64,
    /// This holds one pass more than is named, to show that there are more.
    passes: BTreeSet<Arc<str>>,
}

#[derive(Default)]
pub struct Results {
    /// The table `trials`, which has a row for each kept frame.
    pub rows: Vec<Trial>,
    /// The times of the target in those frames.
    pub target: Subject,
    /// How many ergs could not be given each change, by the reason.
    unchanged: BTreeMap<(Change, Arc<str>), u64>,
    excluded: BTreeMap<Exclusion, Excluded>,
}

impl Results {
    pub fn add_unchanged(&mut self, change: Change, why: Arc<str>) {
        *self.unchanged.entry((change, why)).or_default() += 1;
    }

    pub fn add_excluded(&mut self, exclusion: Exclusion, erg: &TaggedErg) {
        let excluded = self.excluded.entry(exclusion).or_default();
        excluded.ergs += 1;
        if excluded.passes.len() <= MAX_NAMED_PASSES {
            excluded.passes.insert(if erg.path.is_empty() {
                "(in no pass)".into()
            } else {
                Arc::clone(&erg.path)
            });
        }
    }

    pub fn add_to(&self, capture: &mut LiveCapture) -> Result<(), String> {
        capture.add_notice(NoticeKind::Experiment, "", 1);
        for (exclusion, excluded) in &self.excluded {
            let named: Vec<_> = excluded.passes.iter().take(MAX_NAMED_PASSES).cloned().collect();
            let more = if excluded.passes.len() > MAX_NAMED_PASSES { " and more" } else { "" };
            let detail = format!("{}: {}{more}", exclusion.words(), named.join(", "));
            capture.add_notice(NoticeKind::LeftAlone, detail, excluded.ergs);
        }
        for ((change, why), count) in &self.unchanged {
            let detail = format!("the experiment {change}, because {}", first_error(why));
            capture.add_notice(NoticeKind::NotChanged, detail, *count);
        }
        capture.writer().append(&self.rows).map_err(|error| error.to_string())
    }
}
