//! Finds the submits that hold the pass or erg which `--frame-end` names.

use std::collections::HashMap;
use std::sync::Arc;

use ergscope_protocol::record::{Event, Marker};

use crate::items::{MAX_OPEN_LABELS, ObjectKey, Work};

/// A render pass without a name is called this, followed by its number within its frame.
pub const UNNAMED_PASS_PREFIX: &str = "Render pass ";

/// The markers that are open on one queue, outermost first. They may have begun in earlier submits.
#[derive(Default)]
struct OpenMarkers(Vec<(Marker, Option<Arc<str>>)>);

impl OpenMarkers {
    fn begin(&mut self, marker: Marker, name: Option<Arc<str>>) {
        if self.0.len() >= MAX_OPEN_LABELS {
            self.0.remove(0);
        }
        self.0.push((marker, name));
    }

    fn end(&mut self, marker: Marker) {
        if let Some(depth) = self.0.iter().rposition(|(open, _)| *open == marker) {
            self.0.remove(depth);
        }
    }

    /// Whether the path of the outermost `depth` markers ends with `wanted`.
    fn path_ends_with(&self, depth: usize, wanted: &str) -> bool {
        let mut rest = wanted;
        for (_, name) in self.0[..depth].iter().rev() {
            let outer = match name {
                Some(name) => rest.strip_suffix(&**name),
                // The number depends on where frames end, so any number matches.
                None => rest
                    .trim_end_matches(|letter: char| letter.is_ascii_digit())
                    .strip_suffix(UNNAMED_PASS_PREFIX),
            };
            if outer == Some("") {
                return true;
            }
            let Some(outer) = outer.and_then(|outer| outer.strip_suffix('/')) else { return false };
            rest = outer;
        }
        false
    }
}

pub struct NamedWork {
    /// The name of an erg, or the end of a pass's path.
    wanted: String,
    queues: HashMap<ObjectKey, OpenMarkers>,
}

impl NamedWork {
    pub fn new(wanted: String) -> Self {
        Self { wanted, queues: HashMap::new() }
    }

    /// Whether `work` is a submit that holds the wanted pass or erg. Call it for all work, in order.
    pub fn is_in(&mut self, work: &Work) -> bool {
        let submit = match work {
            Work::Submit(submit) => submit,
            Work::QueueLabel { queue, name } => {
                let open = self.queues.entry(*queue).or_default();
                match name {
                    Some(_) => open.begin(Marker::QueueLabel, name.clone()),
                    None => open.end(Marker::QueueLabel),
                }
                return false;
            }
            Work::Span(_) | Work::Launch(_) => return false,
        };

        let open = self.queues.entry(submit.queue).or_default();
        let mut is_found = (1..=open.0.len()).any(|depth| open.path_ends_with(depth, &self.wanted));
        for event in submit.events() {
            match event {
                Event::Erg { call, .. } => is_found |= call.name == self.wanted,
                Event::Begin { marker, name, .. } => {
                    open.begin(*marker, name.clone());
                    is_found |= open.path_ends_with(open.0.len(), &self.wanted);
                }
                Event::End { marker, .. } => open.end(*marker),
                Event::OverrideTag(_) | Event::Barriers { .. } => {}
            }
        }
        is_found
    }
}
