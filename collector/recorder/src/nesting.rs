//! Turns one queue's markers into properly nested passes.
//!
//! Labels may span submits, and may overlap render passes without nesting in them. Such a label is cut into
//! pieces, so that a frame holds whole submits, a submit whole passes, and a pass whole ergs.

use std::sync::Arc;

use ergscope_capture::QueueEnd;
use ergscope_capture::schema::{Erg, Pass};
use ergscope_model::{PassKind, ProgramId};
use ergscope_protocol::record::{Batch, Event, Marker, ObjectId};

use crate::first_frame::{FirstFrame, Numbering};

/// The rows that wait to be written, and the ids that come next.
#[derive(Default)]
pub struct Rows {
    pub ergs: Vec<Erg>,
    pub passes: Vec<Pass>,
    pub next_erg: u32,
    pub next_pass: u32,
    pub unbalanced: u64,
    pub untimed_passes: u64,
    /// Ergs whose end stamp lies before their start.
    pub backwards: u64,
    /// Numbers the render passes without a name in this frame.
    pub unnamed: Numbering,
    pub first_frame: FirstFrame,
}

/// Labels that are begun and never ended would otherwise nest without end.
const DEEPEST: usize = 64;

#[derive(Clone)]
struct Open {
    marker: Marker,
    name: Arc<str>,
    /// See [`FirstFrame::next_name`].
    name_in_first_frame: Option<Arc<str>>,
}

/// The piece of an open marker, or the submit, that lies in the current batch.
struct Piece {
    /// Into `Rows::passes`.
    row: usize,
    continued: bool,
}

pub struct Queue {
    track: u32,
    open: Vec<Open>,
    /// The submit, if it has a row, then one for each of `open`. Empty between batches.
    pieces: Vec<Piece>,
    /// Of the current batch.
    has_ranges: bool,
    end: QueueEnd,
}

impl Queue {
    pub fn new() -> Self {
        Self { track: 0, open: Vec::new(), pieces: Vec::new(), has_ranges: false, end: QueueEnd::default() }
    }

    /// After frames that were left out, in which any marker but a queue label may have begun or ended.
    pub fn resume(&mut self) {
        self.open.retain(|open| open.marker == Marker::QueueLabel);
        self.end = QueueEnd::default();
    }

    /// A queue label, which begins or ends between batches.
    pub fn label(&mut self, rows: &mut Rows, name: Option<Arc<str>>) {
        match (name, self.innermost(Marker::QueueLabel)) {
            (Some(name), _) => {
                if self.open.len() >= DEEPEST {
                    rows.unbalanced += 1;
                    self.open.remove(0);
                }
                self.open.push(Open { marker: Marker::QueueLabel, name, name_in_first_frame: None });
            }
            (None, Some(depth)) => drop(self.open.remove(depth)),
            (None, None) => rows.unbalanced += 1,
        }
    }

    /// The batch's times count from the capture's start.
    pub fn batch(
        &mut self,
        rows: &mut Rows,
        track: u32,
        batch: Batch,
        program: impl Fn(ObjectId) -> Option<ProgramId>,
    ) {
        let Batch { start_ns, end_ns, mut events, has_ranges, .. } = batch;
        self.track = track;
        self.has_ranges = has_ranges;
        if !has_ranges {
            self.begin_piece(rows, None, start_ns, false);
        }
        self.continue_from(rows, 0, start_ns);
        for position in 0..events.len() {
            self.end_render_pass_first(&mut events[position..]);
            match &events[position] {
                Event::Begin { marker, name, at_ns } => self.begin(rows, *marker, name.clone(), *at_ns),
                Event::End { marker, at_ns } => match self.innermost(*marker) {
                    Some(depth) => self.end(rows, depth, *at_ns),
                    None => rows.unbalanced += 1,
                },
                Event::Barriers { .. } | Event::OverrideTag(_) => {}
                Event::Erg { call, start_end_ns, statistics } => {
                    rows.backwards += u64::from(start_end_ns.is_some_and(|(start, end)| end < start));
                    let times = start_end_ns.filter(|(start, end)| start <= end);
                    rows.ergs.push(Erg {
                        id: rows.next_erg,
                        track,
                        kind: call.kind,
                        name: call.name.to_string(),
                        pass: self.pieces.last().map(|piece| rows.passes[piece.row].id),
                        program: call.program.and_then(&program),
                        start_ns: times.map(|(start, _)| start),
                        duration_ns: times.map(|(start, end)| end - start),
                        gpu_time_ns: times.map(|ns| self.end.gpu_time_ns(ns)),
                        args: Some(call.args.to_string()),
                        statistics: statistics.as_deref().copied().unwrap_or_default(),
                    });
                    rows.next_erg += 1;
                }
            }
        }
        self.end_pieces(rows, 0, end_ns);
    }

    fn innermost(&self, marker: Marker) -> Option<usize> {
        self.open.iter().rposition(|open| open.marker == marker)
    }

    /// Programs often end a label just before the render pass that it began outside of. It then ends with it.
    fn end_render_pass_first(&self, events: &mut [Event]) {
        let ends = |event: &Event, wanted| matches!(event, Event::End { marker, .. } if *marker == wanted);
        if self.open.last().is_some_and(|open| open.marker == Marker::RenderPass) {
            let labels = events.iter().take_while(|event| ends(event, Marker::Label)).count();
            if let Some(&Event::End { marker: Marker::RenderPass, at_ns }) = events.get(labels) {
                events[..=labels].fill(Event::End { marker: Marker::Label, at_ns });
                events[0] = Event::End { marker: Marker::RenderPass, at_ns };
            }
        }
    }

    fn begin(&mut self, rows: &mut Rows, marker: Marker, name: Option<Arc<str>>, at_ns: Option<u64>) {
        if self.open.len() >= DEEPEST {
            rows.unbalanced += 1;
            self.end(rows, 0, at_ns);
        }
        let open = match name {
            Some(name) => Open { marker, name, name_in_first_frame: None },
            None => {
                let path: Vec<_> = self.open.iter().map(|open| Arc::clone(&open.name)).collect();
                let name_in_first_frame = rows.first_frame.next_name(&path);
                Open { marker, name: rows.unnamed.next_name(path), name_in_first_frame }
            }
        };
        self.begin_piece(rows, Some(&open), at_ns, false);
        self.open.push(open);
    }

    /// Ends `open[depth]`. Whatever is open inside it goes on in a new piece.
    fn end(&mut self, rows: &mut Rows, depth: usize, at_ns: Option<u64>) {
        self.end_pieces(rows, depth + usize::from(!self.has_ranges), at_ns);
        self.open.remove(depth);
        self.continue_from(rows, depth, at_ns);
    }

    fn continue_from(&mut self, rows: &mut Rows, depth: usize, at_ns: Option<u64>) {
        for depth in depth..self.open.len() {
            let open = self.open[depth].clone();
            self.begin_piece(rows, Some(&open), at_ns, true);
        }
    }

    /// Begins a piece of `open`, or without one the submit.
    fn begin_piece(&mut self, rows: &mut Rows, open: Option<&Open>, start_ns: Option<u64>, continued: bool) {
        let (kind, name) =
            open.map_or((PassKind::Submit, "Submit"), |open| (self.kind(open.marker), &*open.name));
        rows.first_frame.add_pass(rows.next_pass, open.and_then(|open| open.name_in_first_frame.clone()));
        let parent = self.pieces.last().map(|piece| rows.passes[piece.row].id);
        self.pieces.push(Piece { row: rows.passes.len(), continued });
        let id = rows.next_pass;
        let track = self.track;
        let name = name.to_owned();
        let first_erg = rows.next_erg;
        rows.passes.push(Pass {
            id,
            track,
            kind,
            name,
            parent,
            start_ns,
            duration_ns: None,
            first_erg,
            erg_count: 0,
        });
        rows.next_pass += 1;
    }

    fn end_pieces(&mut self, rows: &mut Rows, keep: usize, end_ns: Option<u64>) {
        for piece in self.pieces.drain(keep..).rev() {
            let is_last = piece.row + 1 == rows.passes.len();
            let pass = &mut rows.passes[piece.row];
            pass.erg_count = rows.next_erg - pass.first_erg;
            pass.duration_ns = end_ns.zip(pass.start_ns).and_then(|(end, start)| end.checked_sub(start));
            pass.start_ns = pass.duration_ns.and(pass.start_ns);
            if piece.continued && is_last && pass.erg_count == 0 && pass.duration_ns.unwrap_or(0) == 0 {
                rows.passes.pop();
                rows.next_pass -= 1;
            } else if pass.duration_ns.is_none() {
                rows.untimed_passes += 1;
            }
        }
    }

    fn kind(&self, marker: Marker) -> PassKind {
        match marker {
            _ if self.has_ranges => PassKind::Range,
            Marker::RenderPass => PassKind::RenderPass,
            Marker::Label | Marker::QueueLabel => PassKind::Label,
        }
    }
}

#[cfg(test)]
mod tests {
    use ergscope_model::ErgKind;
    use ergscope_protocol::record::Call;

    use super::*;

    /// Runs batches such as `A( [ d ] )`, where each word takes 10 ns. Lists `path ergs duration` for each pass.
    fn passes(batches: &[&str]) -> (Vec<String>, Rows) {
        let mut queue = Queue::new();
        let mut rows = Rows::default();
        let mut now = 0;
        for script in batches {
            let start_ns = Some(now);
            let events = script.split(' ').map(|word| {
                now += 10;
                let call = Call { kind: ErgKind::Draw, name: "d".into(), program: None, args: "{}".into() };
                match word {
                    "d" => Event::Erg { call, start_end_ns: Some((now - 10, now)), statistics: None },
                    "[" => Event::Begin { marker: Marker::RenderPass, name: None, at_ns: Some(now) },
                    "]" => Event::End { marker: Marker::RenderPass, at_ns: Some(now) },
                    ")" => Event::End { marker: Marker::Label, at_ns: Some(now) },
                    _ => {
                        Event::Begin { marker: Marker::Label, name: Some(word[..1].into()), at_ns: Some(now) }
                    }
                }
            });
            let events = events.collect();
            queue.batch(
                &mut rows,
                0,
                Batch { start_ns, end_ns: Some(now), events, ..Batch::default() },
                |_| None,
            );
        }
        let mut paths: Vec<String> = Vec::new();
        for pass in &rows.passes {
            paths.push(
                pass.parent
                    .map_or(String::new(), |parent| format!("{}/{}", paths[parent as usize], pass.name)),
            );
        }
        let lines = rows.passes.iter().zip(paths).filter(|(pass, _)| pass.parent.is_some());
        (
            lines
                .map(|(pass, path)| format!("{path} {} {}", pass.erg_count, pass.duration_ns.unwrap()))
                .collect(),
            rows,
        )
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
        assert_eq!(passes(&[") d"]).1.unbalanced, 1);
        let (lines, rows) = passes(&["A( d"; 70]);
        assert_eq!(rows.unbalanced, 6);
        assert_eq!(lines.iter().map(|line| line.matches('/').count()).max(), Some(DEEPEST));
    }
}
