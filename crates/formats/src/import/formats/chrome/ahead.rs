//! Scans a trace on another thread, while the calling thread makes use of its elements.

use std::ops::Range;
use std::sync::mpsc::sync_channel;

use super::event::Event;
use super::json::Place;
use super::scan::{Element, ScanError, ScanResult, scan};
use crate::Result;
use crate::import::input::Source;

/// A batch is small enough to stay in the cache, and for `malloc` to use its memory again.
const BATCH_BYTES: usize = 96 << 10;
const BATCHES_AHEAD: usize = 32;

enum StoredElement {
    /// An event, as its ranges in the batch's `text` and `fields`.
    Event(Range<usize>, Range<usize>),
    Member(String, Option<String>),
}

struct Batch {
    text: String,
    /// The elements, each with its line.
    elements: Vec<(StoredElement, u64)>,
    /// For each field that an event has: its position in [`Event::fields`], and where its value stands in the event's
    /// text.
    fields: Vec<(u8, Place)>,
}

impl Batch {
    fn new() -> Self {
        let text = String::with_capacity(BATCH_BYTES + 4096);
        Self { text, elements: Vec::with_capacity(1024), fields: Vec::with_capacity(8192) }
    }

    /// Adds an element, and returns whether the batch should be sent.
    #[inline]
    fn push(&mut self, element: Element, line: u64) -> bool {
        let (stored, is_member) = match element {
            Element::Member(key, value) => (StoredElement::Member(key.into(), value.map(Into::into)), true),
            Element::Event(event, text) => {
                let start = self.text.len();
                let first = self.fields.len();
                self.text.push_str(text);
                for (position, field) in (0..).zip(event.fields()) {
                    self.fields.extend(field.map(|json| (position, json.place_in(text))));
                }
                (StoredElement::Event(start..self.text.len(), first..self.fields.len()), false)
            }
        };
        self.elements.push((stored, line));
        is_member || self.text.len() >= BATCH_BYTES
    }

    fn visit(&self, source: &Source, visit: &mut impl FnMut(Element) -> ScanResult) -> Result<()> {
        for (stored, line) in &self.elements {
            let step = match stored {
                StoredElement::Member(key, value) => visit(Element::Member(key, value.as_deref())),
                StoredElement::Event(text, fields) => {
                    let text = &self.text[text.clone()];
                    let mut event = Event::default();
                    let slots = event.fields();
                    for &(position, place) in &self.fields[fields.clone()] {
                        *slots[usize::from(position)] = Some(place.of(text));
                    }
                    visit(Element::Event(&mut event, text))
                }
            };
            step.or_else(|error| error.at(source, *line))?;
        }
        Ok(())
    }
}

/// Does the same as [`scan`], on two threads.
pub fn scan_ahead(source: &Source, mut visit: impl FnMut(Element) -> ScanResult) -> Result<()> {
    let (send, batches) = sync_channel(BATCHES_AHEAD);
    std::thread::scope(|scope| {
        let scanner = scope.spawn(move || {
            let mut batch = Batch::new();
            let scanned = scan(source, |element, line| {
                let is_unwanted = batch.push(element, line)
                    && send.send(std::mem::replace(&mut batch, Batch::new())).is_err();
                // The caller has an error of its own then, which stands.
                if is_unwanted { Err(ScanError::Bad(String::new())) } else { Ok(()) }
            });
            let _ = send.send(batch);
            scanned
        });
        batches.into_iter().try_for_each(|batch| batch.visit(source, &mut visit))?;
        scanner.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
