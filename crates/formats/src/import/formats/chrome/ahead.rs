//! Scans a trace on another thread, while the calling one makes use of its parts.

use std::ops::Range;
use std::sync::mpsc::sync_channel;

use super::event::Event;
use super::json::Place;
use super::scan::{Fault, Part, Step, scan};
use crate::Result;
use crate::import::input::Source;

/// Small enough to stay in the cache, and for `malloc` to use its memory again.
const BATCH_BYTES: usize = 96 << 10;
const BATCHES_AHEAD: usize = 32;

enum Kept {
    /// Its text, and its part of `fields`.
    Event(Range<usize>, Range<usize>),
    Member(String, Option<String>),
}

struct Batch {
    text: String,
    /// Each with its line.
    parts: Vec<(Kept, u64)>,
    /// A position in [`Event::fields`], and where the value stands in its event's text.
    fields: Vec<(u8, Place)>,
}

impl Batch {
    fn new() -> Self {
        let text = String::with_capacity(BATCH_BYTES + 4096);
        Self { text, parts: Vec::with_capacity(1024), fields: Vec::with_capacity(8192) }
    }

    /// Returns whether it is full.
    #[inline]
    fn push(&mut self, part: Part, line: u64) -> bool {
        let (kept, is_member) = match part {
            Part::Member(key, value) => (Kept::Member(key.into(), value.map(Into::into)), true),
            Part::Event(event, text) => {
                let start = self.text.len();
                let first = self.fields.len();
                self.text.push_str(text);
                for (position, field) in (0..).zip(event.fields()) {
                    self.fields.extend(field.map(|json| (position, json.place_in(text))));
                }
                (Kept::Event(start..self.text.len(), first..self.fields.len()), false)
            }
        };
        self.parts.push((kept, line));
        is_member || self.text.len() >= BATCH_BYTES
    }

    fn visit(&self, source: &Source, visit: &mut impl FnMut(Part) -> Step) -> Result<()> {
        for (kept, line) in &self.parts {
            let step = match kept {
                Kept::Member(key, value) => visit(Part::Member(key, value.as_deref())),
                Kept::Event(text, fields) => {
                    let text = &self.text[text.clone()];
                    let mut event = Event::default();
                    let slots = event.fields();
                    for &(position, place) in &self.fields[fields.clone()] {
                        *slots[usize::from(position)] = Some(place.of(text));
                    }
                    visit(Part::Event(&mut event, text))
                }
            };
            step.or_else(|fault| fault.at(source, *line))?;
        }
        Ok(())
    }
}

/// It equals [`scan`].
pub fn scan_ahead(source: &Source, mut visit: impl FnMut(Part) -> Step) -> Result<()> {
    let (send, batches) = sync_channel(BATCHES_AHEAD);
    std::thread::scope(|scope| {
        let scanner = scope.spawn(move || {
            let mut batch = Batch::new();
            let scanned = scan(source, |part, line| {
                let is_unwanted =
                    batch.push(part, line) && send.send(std::mem::replace(&mut batch, Batch::new())).is_err();
                // The caller has an error of its own then, which stands.
                if is_unwanted { Err(Fault::Bad(String::new())) } else { Ok(()) }
            });
            let _ = send.send(batch);
            scanned
        });
        batches.into_iter().try_for_each(|batch| batch.visit(source, &mut visit))?;
        scanner.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
