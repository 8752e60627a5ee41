//! Finds the submits that hold the pass or erg which `--frame-end` names.
//!
//! The probe does this, and not the recorder, because experiments and snapshots must know each frame while it runs.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use ergscope_protocol::record::{MAX_OPEN_LABELS, Marker, ObjectId, UNNAMED_PASS_PREFIX};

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

/// Follows the markers and ergs of one queue, in the order in which they run.
pub struct Search<'a> {
    /// The name of an erg, or the end of a pass's path.
    wanted: &'a str,
    open: &'a mut OpenMarkers,
    is_found: bool,
}

impl<'a> Search<'a> {
    fn new(wanted: &'a str, open: &'a mut OpenMarkers) -> Self {
        let is_found = (1..=open.0.len()).any(|depth| open.path_ends_with(depth, wanted));
        Self { wanted, open, is_found }
    }

    pub fn begin(&mut self, marker: Marker, name: Option<Arc<str>>) {
        self.open.begin(marker, name);
        self.is_found |= self.open.path_ends_with(self.open.0.len(), self.wanted);
    }

    pub fn end(&mut self, marker: Marker) {
        self.open.end(marker);
    }

    pub fn erg(&mut self, command: &str) {
        self.is_found |= command == self.wanted;
    }
}

/// Has `report` tell the search what runs next on `queue`, and returns whether the wanted pass or erg is a part of that.
/// Without `--frame-end`, it does nothing.
#[inline]
pub fn search(queue: ObjectId, report: impl FnOnce(&mut Search)) -> bool {
    static QUEUES: LazyLock<Mutex<HashMap<ObjectId, OpenMarkers>>> = LazyLock::new(Mutex::default);
    let Some(wanted) = &crate::config().frame_end else { return false };
    let mut queues = QUEUES.lock().unwrap_or_else(PoisonError::into_inner);
    let mut search = Search::new(wanted, queues.entry(queue).or_default());
    report(&mut search);
    search.is_found
}

#[cfg(test)]
mod tests {
    use super::*;

    /// In a submit, `Name(` begins a label, `[` an unnamed render pass, `)` and `]` end them, and all else is an erg.
    fn found_in<const N: usize>(wanted: &str, submits: [&str; N]) -> [bool; N] {
        let mut open = OpenMarkers::default();
        submits.map(|submit| {
            let mut search = Search::new(wanted, &mut open);
            for step in submit.split(' ') {
                match (step, step.strip_suffix('(')) {
                    (_, Some(label)) => search.begin(Marker::Label, Some(label.into())),
                    ("[", _) => search.begin(Marker::RenderPass, None),
                    (")", _) => search.end(Marker::Label),
                    ("]", _) => search.end(Marker::RenderPass),
                    (command, _) => search.erg(command),
                }
            }
            search.is_found
        })
    }

    #[test]
    fn a_submit_holds_the_passes_that_an_earlier_one_left_open() {
        let submits = ["draw", "Outer( draw", "Inner( [ draw ] )", "copy )", "Inner( draw )"];
        assert_eq!(found_in("copy", submits), [false, false, false, true, false]);
        assert_eq!(found_in("Outer", submits), [false, true, true, true, false]);
        assert_eq!(found_in("Inner", submits), [false, false, true, false, true]);
        assert_eq!(found_in("Outer/Inner", submits), [false, false, true, false, false]);
        assert_eq!(found_in("Inner/Render pass 1", submits), [false, false, true, false, false]);
        assert_eq!(found_in("nner", submits), [false; 5]);
    }
}
