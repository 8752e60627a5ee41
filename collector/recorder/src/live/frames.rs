//! Cuts a running program's records into frames that stand alone, and sums each up.

use std::collections::HashMap;
use std::sync::Arc;

use ergscope_model::{ErgKind, PassKind, Statistic};
use ergscope_protocol::overrides::OverrideTag;
use ergscope_protocol::record::{Batch, Event, Record};

use crate::listen::{Key, Process};
use crate::nesting::{Queue, Rows};

/// Bounds the memory for a program that stops ending frames.
const MOST_HELD_EVENTS: usize = 2_000_000;
const DEEPEST_QUEUE_LABEL: usize = 64;

/// An erg that runs shaders.
pub struct Marked {
    pub mark: OverrideTag,
    pub path: Arc<str>,
    pub program: Option<Key>,
    pub is_draw: bool,
    pub gpu_time_ns: Option<u64>,
}

#[derive(Default)]
pub struct Frame {
    pub start_ns: u64,
    pub end_ns: u64,
    /// With the samples that came meanwhile. Each queue label in them also ends in them.
    pub records: Vec<(Process, Record)>,
    pub ergs: u64,
    pub gpu_time_ns: Option<u64>,
    pub primitives: Option<u64>,
    /// By their paths, in the order in which they first ran.
    pub passes: Vec<(Arc<str>, Option<u64>)>,
    pub marked: Vec<Marked>,
    pub has_snapshots: bool,
}

impl Frame {
    fn sum_up(&mut self) {
        let mut rows = Rows::default();
        let mut queues = HashMap::<Key, Queue>::new();
        let mut marks = Vec::new();
        let erg_ns = |rows: &Rows, first: u32, count: u32| -> Option<u64> {
            rows.ergs[first as usize..][..count as usize].iter().map(|erg| erg.gpu_time_ns).sum()
        };
        self.gpu_time_ns = Some(0);
        for (process, record) in &self.records {
            match record {
                Record::QueueLabel { queue, name } => {
                    queues.entry((*process, *queue)).or_insert_with(Queue::new).label(&mut rows, name.clone())
                }
                Record::Submit { queue, batches, .. } => {
                    for batch in batches {
                        self.has_snapshots |= batch.snapshots.is_some();
                        let first = rows.next_erg;
                        let mut mark = None;
                        for event in &batch.events {
                            match event {
                                Event::OverrideTag(own) => mark = Some(own),
                                Event::Erg { call, .. } => {
                                    marks.push((mark.take(), call.program.map(|id| (*process, id))))
                                }
                                _ => {}
                            }
                        }
                        queues.entry((*process, *queue)).or_insert_with(Queue::new).batch(
                            &mut rows,
                            0,
                            Batch {
                                events: batch.events.clone(),
                                start_ns: batch.start_ns,
                                end_ns: batch.end_ns,
                                has_ranges: batch.has_ranges,
                                ..Batch::default()
                            },
                            |_| None,
                        );
                        let stamped = batch.end_ns.zip(batch.start_ns).filter(|_| !batch.has_ranges);
                        let ns = stamped.map(|(end, start)| end.saturating_sub(start));
                        let ns = ns.or_else(|| erg_ns(&rows, first, rows.next_erg - first));
                        self.gpu_time_ns = self.gpu_time_ns.zip(ns).map(|(sum, ns)| sum + ns);
                    }
                }
                _ => {}
            }
        }
        let mut paths = Vec::<Arc<str>>::new();
        let mut places = HashMap::new();
        for pass in &rows.passes {
            let path: Arc<str> = match pass.parent.map_or("", |parent| &paths[parent as usize]) {
                _ if pass.kind == PassKind::Submit => "".into(),
                "" => pass.name[..].into(),
                parent => format!("{parent}/{}", pass.name).into(),
            };
            if pass.kind != PassKind::Submit {
                let ns = if pass.kind == PassKind::Range {
                    erg_ns(&rows, pass.first_erg, pass.erg_count)
                } else {
                    pass.duration_ns
                };
                let place = *places.entry(Arc::clone(&path)).or_insert_with(|| {
                    self.passes.push((Arc::clone(&path), Some(0)));
                    self.passes.len() - 1
                });
                self.passes[place].1 = self.passes[place].1.zip(ns).map(|(sum, ns)| sum + ns);
            }
            paths.push(path);
        }
        self.ergs = rows.ergs.len() as u64;
        let draws = rows.ergs.iter().filter(|erg| erg.kind == ErgKind::Draw);
        self.primitives = draws.map(|erg| erg.statistics.get(Statistic::Primitives)).sum();
        let marked = rows.ergs.iter().zip(marks).filter_map(|(erg, (mark, program))| {
            let path = erg.pass.map(|pass| Arc::clone(&paths[pass as usize])).unwrap_or_default();
            Some(Marked {
                mark: OverrideTag::clone(mark?),
                path,
                program,
                is_draw: erg.kind == ErgKind::Draw,
                gpu_time_ns: erg.gpu_time_ns,
            })
        });
        self.marked = marked.collect();
    }
}

#[derive(Default)]
pub struct Cutter {
    /// Whether submits are no frames.
    ends_frames: bool,
    /// `None` while the frame is not whole, as the first is not.
    start_ns: Option<u64>,
    held: Vec<(Process, Record)>,
    events: usize,
    labels: Vec<(Key, Arc<str>)>,
}

impl Cutter {
    /// Returns the frame that this record ends.
    pub fn take(&mut self, process: Process, record: Record) -> Option<Frame> {
        let end_ns = match &record {
            Record::EndsFrames => {
                if !std::mem::replace(&mut self.ends_frames, true) {
                    self.start_ns = None;
                }
                return None;
            }
            Record::FrameEnd { at_ns, .. } => Some(*at_ns),
            Record::Submit { at_ns, batches, .. } => {
                self.events += batches.iter().map(|batch| batch.events.len()).sum::<usize>();
                (!self.ends_frames).then(|| {
                    batches
                        .iter()
                        .filter_map(|batch| batch.end_ns.or(batch.disturbed_until_ns))
                        .fold(*at_ns, u64::max)
                })
            }
            Record::QueueLabel { queue, name } => {
                let key = (process, *queue);
                let labels = &mut self.labels;
                match name {
                    Some(name) => labels.push((key, Arc::clone(name))),
                    None => labels
                        .iter()
                        .rposition(|it| it.0 == key)
                        .into_iter()
                        .for_each(|at| drop(labels.remove(at))),
                }
                labels.drain(..labels.len().saturating_sub(DEEPEST_QUEUE_LABEL));
                None
            }
            Record::Samples { samples, .. } => {
                self.events += samples.len() / 8;
                None
            }
            Record::Span { .. } | Record::Notice { .. } => None,
            _ => return None,
        };
        self.held.push((process, record));
        self.events += 1;
        if self.events > MOST_HELD_EVENTS {
            (self.start_ns, self.held, self.events) = Default::default();
        }
        self.cut(end_ns?)
    }

    fn cut(&mut self, end_ns: u64) -> Option<Frame> {
        let label = |&((process, queue), _): &(Key, _), name| (process, Record::QueueLabel { queue, name });
        let begun = self.labels.iter().map(|it| label(it, Some(Arc::clone(&it.1)))).collect();
        let mut records = std::mem::replace(&mut self.held, begun);
        self.events = 0;
        records.extend(self.labels.iter().map(|it| label(it, None)));
        let end_ns = end_ns.max(self.start_ns.unwrap_or(0));
        let mut frame =
            Frame { start_ns: self.start_ns.replace(end_ns)?, end_ns, records, ..Frame::default() };
        frame.sum_up();
        Some(frame)
    }
}
