//! Turns one queue's markers into passes that nest.
//!
//! Labels may span submits, and may overlap render passes without nesting in them. Such a label is cut into pieces, so
//! that a frame holds whole submits, a submit whole passes, and a pass whole ergs.

use std::sync::Arc;

use ergscope_capture::CaptureBuilder;
use ergscope_capture::builder::{NewErg, PassEnd, TrackHandle};
use ergscope_model::{PassKind, ProgramId};
use ergscope_protocol::record::{Batch, Event, MAX_OPEN_LABELS, Marker, ObjectId};

use super::render_pass_names::{PassName, RenderPassNames};

/// Counts of what was wrong with the markers and timestamps, for the capture's notices.
#[derive(Default)]
pub struct Faults {
    pub unbalanced_labels: u64,
    pub untimed_passes: u64,
    /// Ergs whose end lies before their start.
    pub backward_ergs: u64,
}

struct OpenMarker {
    marker: Marker,
    name: PassName,
}

/// The markers that are open on one queue, outermost first. They stay open from one submit to the next.
#[derive(Default)]
pub struct OpenMarkers(Vec<OpenMarker>);

impl OpenMarkers {
    /// Begins a queue label, or without a name ends one. Both happen between batches.
    pub fn add_queue_label(&mut self, name: Option<Arc<str>>, faults: &mut Faults) {
        if let Some(name) = name {
            if self.0.len() >= MAX_OPEN_LABELS {
                faults.unbalanced_labels += 1;
                self.0.remove(0);
            }
            self.0.push(OpenMarker { marker: Marker::QueueLabel, name: PassName::given(name) });
        } else if let Some(depth) = self.innermost(Marker::QueueLabel) {
            self.0.remove(depth);
        } else {
            faults.unbalanced_labels += 1;
        }
    }

    fn innermost(&self, marker: Marker) -> Option<usize> {
        self.0.iter().rposition(|open| open.marker == marker)
    }
}

/// Adds one batch to the builder. Meanwhile the builder has an open pass for the submit, and one for each open marker.
pub struct BatchWriter<'a> {
    pub builder: &'a mut CaptureBuilder,
    pub open: &'a mut OpenMarkers,
    pub names: &'a mut RenderPassNames,
    pub faults: &'a mut Faults,
    pub origin_ns: u64,
    pub track: TrackHandle,
    pub batch: &'a Batch,
}

impl BatchWriter<'_> {
    pub fn write(mut self, program_id: impl Fn(ObjectId) -> Option<ProgramId>) {
        let batch = self.batch;
        let start_ns = self.since_origin(batch.start_ns);
        // A batch of ranges has no time of its own, and so no pass.
        if !batch.has_ranges {
            let pass = self.builder.begin_pass(self.track, PassKind::Submit, "Submit", start_ns);
            self.names.note_pass(self.builder, pass, None);
        }
        self.continue_passes(0, start_ns);

        let mut events = &batch.events[..];
        while let Some(event) = events.first() {
            let consumed = self.end_labels_with_render_pass(events).unwrap_or_else(|| {
                self.write_event(event, &program_id);
                1
            });
            events = &events[consumed..];
        }
        self.end_passes(self.builder.pass_depth(), self.since_origin(batch.end_ns));
    }

    fn since_origin(&self, host_ns: Option<u64>) -> Option<u64> {
        host_ns.map(|host_ns| host_ns.saturating_sub(self.origin_ns))
    }

    fn write_event(&mut self, event: &Event, program_id: impl Fn(ObjectId) -> Option<ProgramId>) {
        match event {
            Event::Begin { marker, name, at_ns } => {
                self.begin(*marker, name.clone(), self.since_origin(*at_ns))
            }
            Event::End { marker, at_ns } => self.end(*marker, self.since_origin(*at_ns)),
            Event::Erg { call, start_end_ns, statistics } => {
                let origin_ns = self.origin_ns;
                let start_end_ns = start_end_ns
                    .map(|(start, end)| (start.saturating_sub(origin_ns), end.saturating_sub(origin_ns)));
                self.faults.backward_ergs += u64::from(start_end_ns.is_some_and(|(start, end)| end < start));
                let erg = NewErg {
                    caller: None,
                    kind: call.kind,
                    name: &call.name,
                    start_end_ns,
                    program: call.program.and_then(program_id),
                    args: Some(&call.args),
                    statistics: statistics.as_deref().copied().unwrap_or_default(),
                };
                self.builder.add_erg(self.track, erg);
            }
            Event::Barriers { .. } | Event::OverrideTag(_) => {}
        }
    }

    /// Programs often begin a label outside a render pass and end it just before the render pass ends. If `events`
    /// start like that, this ends the render pass first and the labels with it, and returns how many events it took.
    fn end_labels_with_render_pass(&mut self, events: &[Event]) -> Option<usize> {
        self.open.0.last().filter(|open| open.marker == Marker::RenderPass)?;
        let labels = events
            .iter()
            .take_while(|event| matches!(event, Event::End { marker: Marker::Label, .. }))
            .count();
        let &Event::End { marker: Marker::RenderPass, at_ns } = events.get(labels)? else { return None };

        let at_ns = self.since_origin(at_ns);
        self.end(Marker::RenderPass, at_ns);
        for _ in 0..labels {
            self.end(Marker::Label, at_ns);
        }
        Some(labels + 1)
    }

    fn begin(&mut self, marker: Marker, name: Option<Arc<str>>, at_ns: Option<u64>) {
        if self.open.0.len() >= MAX_OPEN_LABELS {
            self.faults.unbalanced_labels += 1;
            self.end_at_depth(0, at_ns);
        }
        let name = match name {
            Some(name) => PassName::given(name),
            None => self.names.next(self.open.0.iter().map(|open| Arc::clone(&open.name.current)).collect()),
        };
        let pass = self.builder.begin_pass(self.track, self.pass_kind(marker), &name.current, at_ns);
        self.names.note_pass(self.builder, pass, name.ordinal.as_ref());
        self.open.0.push(OpenMarker { marker, name });
    }

    fn end(&mut self, marker: Marker, at_ns: Option<u64>) {
        match self.open.innermost(marker) {
            Some(depth) => self.end_at_depth(depth, at_ns),
            None => self.faults.unbalanced_labels += 1,
        }
    }

    /// Ends the marker at `depth`. Whatever is open inside it goes on in a new piece.
    fn end_at_depth(&mut self, depth: usize, at_ns: Option<u64>) {
        self.end_passes(self.open.0.len() - depth, at_ns);
        self.open.0.remove(depth);
        self.continue_passes(depth, at_ns);
    }

    /// Begins a new piece of each open marker from `depth` inwards.
    fn continue_passes(&mut self, depth: usize, at_ns: Option<u64>) {
        for open in &self.open.0[depth..] {
            let pass = self.builder.continue_pass(
                self.track,
                self.pass_kind(open.marker),
                &open.name.current,
                at_ns,
            );
            self.names.note_pass(self.builder, pass, open.name.ordinal.as_ref());
        }
    }

    /// Ends the builder's innermost `count` passes.
    fn end_passes(&mut self, count: usize, at_ns: Option<u64>) {
        // A batch that snapshots have slowed has no times at all, which a notice of its own explains.
        let should_be_timed = self.batch.disturbed_until_ns.is_none();
        for _ in 0..count {
            let is_untimed = self.builder.end_pass(at_ns) == PassEnd::Untimed;
            self.faults.untimed_passes += u64::from(is_untimed && should_be_timed);
        }
    }

    fn pass_kind(&self, marker: Marker) -> PassKind {
        match marker {
            _ if self.batch.has_ranges => PassKind::Range,
            Marker::RenderPass => PassKind::RenderPass,
            Marker::Label | Marker::QueueLabel => PassKind::Label,
        }
    }
}

#[cfg(test)]
mod tests {
    use ergscope_capture::builder::NewTrack;
    use ergscope_model::ErgKind;
    use ergscope_protocol::record::Call;

    use super::*;

    /// Makes a batch of a script such as `A( [ d ] )`: a label, a render pass, a draw, and their ends. Each word takes 10 ns.
    fn batch(script: &str, now_ns: &mut u64) -> Batch {
        let start_ns = Some(*now_ns);
        let mut events = Vec::new();
        for word in script.split(' ') {
            *now_ns += 10;
            let at_ns = Some(*now_ns);
            let call = Call { kind: ErgKind::Draw, name: "d".into(), program: None, args: "{}".into() };
            events.push(match word {
                "d" => Event::Erg { call, start_end_ns: Some((*now_ns - 10, *now_ns)), statistics: None },
                "[" => Event::Begin { marker: Marker::RenderPass, name: None, at_ns },
                "]" => Event::End { marker: Marker::RenderPass, at_ns },
                ")" => Event::End { marker: Marker::Label, at_ns },
                label => Event::Begin { marker: Marker::Label, name: Some(label[..1].into()), at_ns },
            });
        }
        Batch { start_ns, end_ns: Some(*now_ns), events, ..Batch::default() }
    }

    /// Returns `PATH ERGS DURATION` for each pass within a submit, and the faults.
    fn passes(scripts: &[&str]) -> (Vec<String>, Faults) {
        let mut builder = CaptureBuilder::new();
        let track = builder.add_track(NewTrack::queue("", None));
        let mut open = OpenMarkers::default();
        let mut names = RenderPassNames::default();
        let mut faults = Faults::default();
        let mut now_ns = 0;
        for script in scripts {
            let batch = &batch(script, &mut now_ns);
            BatchWriter {
                builder: &mut builder,
                open: &mut open,
                names: &mut names,
                faults: &mut faults,
                origin_ns: 0,
                track,
                batch,
            }
            .write(|_| None);
        }

        let mut paths: Vec<String> = Vec::new();
        let mut lines = Vec::new();
        for pass in builder.passes_from(0) {
            let path = pass.parent.map(|parent| format!("{}/{}", paths[parent as usize], pass.name));
            lines.extend(
                path.as_ref().map(|path| format!("{path} {} {}", pass.erg_count, pass.duration_ns.unwrap())),
            );
            paths.push(path.unwrap_or_default());
        }
        (lines, faults)
    }

    #[test]
    fn render_passes_are_numbered_within_their_label() {
        let expected = ["/A 2 70", "/A/Render pass 1 1 20", "/A/Render pass 2 1 20", "/Render pass 1 0 10"];
        assert_eq!(passes(&["A( [ d ] [ d ] ) [ ]"]).0, expected);
    }

    #[test]
    fn a_label_across_submits_has_a_piece_in_each() {
        assert_eq!(passes(&["A( d", "d d )"]).0, ["/A 1 10", "/A 2 30"]);
    }

    #[test]
    fn a_label_that_overlaps_a_render_pass_is_cut() {
        assert_eq!(passes(&["[ A( d ] d )"]).0, ["/Render pass 1 1 30", "/Render pass 1/A 1 20", "/A 1 20"]);
        assert_eq!(passes(&["A( [ d ) ]"]).0, ["/A 1 40", "/A/Render pass 1 1 30"]);
    }

    #[test]
    fn unbalanced_labels_are_counted_and_bounded() {
        let (_, faults) = passes(&[") d"]);
        assert_eq!(faults.unbalanced_labels, 1);

        let (lines, faults) = passes(&["A( d"; MAX_OPEN_LABELS + 6]);
        assert_eq!(faults.unbalanced_labels, 6);
        assert_eq!(lines.iter().map(|line| line.matches('/').count()).max(), Some(MAX_OPEN_LABELS));
    }
}
