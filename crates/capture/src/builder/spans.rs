//! Adds spans, and links them to the ergs that they launched.

use std::ops::Range;

use ergscope_model::SpanKind;

use super::{CallerHandle, CaptureBuilder, SpanHandle, TrackHandle, truncate_name};
use crate::schema;

/// A call or a range on the CPU, or a barrier on a queue.
#[derive(Debug, Clone)]
pub struct NewSpan<'a> {
    pub kind: SpanKind,
    pub name: &'a str,
    pub start_ns: u64,
    pub duration_ns: u64,
    /// The ids of the ergs that it launched, if those are known already.
    pub launched: Range<u32>,
    pub caller: Option<CallerHandle>,
}

impl<'a> NewSpan<'a> {
    /// A span that ends before it starts has no length.
    pub fn new(kind: SpanKind, name: &'a str, start_ns: u64, end_ns: u64) -> Self {
        Self {
            kind,
            name,
            start_ns,
            duration_ns: end_ns.saturating_sub(start_ns),
            launched: 0..0,
            caller: None,
        }
    }
}

impl CaptureBuilder {
    /// Spans may come in any order.
    #[inline]
    pub fn add_span(&mut self, track: TrackHandle, span: NewSpan) -> SpanHandle {
        let id = self.spans.next_id();
        let launched = Some(span.launched).filter(|ergs| !ergs.is_empty());
        let row = schema::Span {
            id: Some(id),
            track: track.id(),
            name: self.spans.string(truncate_name(span.name), |old| Some(&mut old.name)),
            start_ns: span.start_ns,
            duration_ns: span.duration_ns,
            first_erg: launched.as_ref().map(|ergs| ergs.start),
            erg_count: launched.as_ref().map(|ergs| ergs.end - ergs.start),
            kind: Some(span.kind),
            caller: span.caller.map(CallerHandle::id),
        };
        self.spans.push(row);
        SpanHandle(id)
    }

    /// Records that a span launched these ergs too. It works at any later time, and any number of times for one span.
    pub fn link_span(&mut self, span: SpanHandle, ergs: Range<u32>) {
        if !ergs.is_empty() {
            let erg_count = ergs.end - ergs.start;
            self.span_links.push(schema::SpanLink { span: span.id(), first_erg: ergs.start, erg_count });
        }
    }
}
