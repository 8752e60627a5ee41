//! Writes some of a running program's frames as a capture, with the shaders that they use.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use ergscope_capture::{Table, Writer};
use ergscope_model::{About, NoticeKind};
use ergscope_protocol::record::{Event, Record};
use ergscope_query::Analysis;

use super::frames::Frame;
use super::{Frames, Live};
use crate::assemble::Assembler;
use crate::listen::{Key, Process};
use crate::trigger::{Passed, Samples};
use crate::whole::CHECKPOINT;

/// Samples come this long after their frames at most.
const SAMPLE_LAG_NS: u64 = 300_000_000;

fn said(error: impl ToString) -> String {
    error.to_string()
}

pub struct Take<'a> {
    live: &'a Live,
    path: PathBuf,
    writer: Writer,
    assembler: Assembler,
    told: HashSet<Key>,
    told_counters: usize,
    samples: Samples,
    last_end_ns: Option<u64>,
    checkpoint_at: Instant,
}

impl<'a> Take<'a> {
    pub fn new(live: &'a Live, path: &Path) -> Result<Self, String> {
        let recorded_unix_s = SystemTime::UNIX_EPOCH.elapsed().ok().map(|since| since.as_secs());
        let writer = Writer::create(path, About { recorded_unix_s, ..live.about.clone() }).map_err(said)?;
        let mut assembler = Assembler::new(None, None);
        assembler.start_clock(0, true);
        let (told, told_counters, samples, last_end_ns) = Default::default();
        let checkpoint_at = Instant::now() + CHECKPOINT;
        Ok(Self {
            live,
            path: path.to_owned(),
            writer,
            assembler,
            told,
            told_counters,
            samples,
            last_end_ns,
            checkpoint_at,
        })
    }

    pub fn about(&mut self) -> &mut About {
        self.writer.about()
    }

    pub fn frames(&self) -> u32 {
        self.assembler.progress().frames
    }

    pub fn notice(&mut self, kind: NoticeKind, detail: String, count: u64) {
        self.assembler.take(Process::RECORDER, Record::Notice { kind, detail, count });
    }

    fn introduce(&mut self, frame: &Frame) {
        let catalog = self.live.catalog.lock();
        let mut all = Vec::new();
        for (process, record) in &frame.records {
            let mut records = Vec::new();
            let mut tell = |id| catalog.tell((*process, id), &mut self.told, &mut records);
            match record {
                Record::Span { thread: id, .. } | Record::QueueLabel { queue: id, .. } => tell(*id),
                Record::Submit { queue, batches, .. } => {
                    tell(*queue);
                    let events = batches.iter().flat_map(|batch| &batch.events);
                    events
                        .filter_map(|it| if let Event::Erg { call, .. } = it { call.program } else { None })
                        .for_each(tell);
                }
                _ => {}
            }
            all.extend(records.into_iter().map(|record| (*process, record)));
        }
        if let Some(sampler) = catalog.sampler {
            self.assembler.set_sampler(sampler);
            let news =
                &catalog.counters[std::mem::replace(&mut self.told_counters, catalog.counters.len())..];
            all.extend(news.iter().map(|record| (sampler, record.clone())));
        }
        drop(catalog);
        all.into_iter().for_each(|(process, record)| self.assembler.take(process, record));
    }

    /// Names the edits that ran in the kept frames. One that was applied may not have.
    fn note_edits(&mut self) {
        let catalog = self.live.catalog.lock();
        let names: BTreeSet<_> = self.told.iter().flat_map(|&object| catalog.edited_names(object)).collect();
        drop(catalog);
        for name in names {
            self.notice(NoticeKind::Replaced, format!("it ran with an edit of {name}"), 1);
        }
    }

    fn release_samples(&mut self, decided_ns: u64) {
        let mut passed = Vec::new();
        self.samples.release(decided_ns, &mut passed);
        passed.into_iter().for_each(|passed| self.assembler.pass(passed));
    }

    /// For a frame that is left out. Its samples may be those of an earlier one.
    pub fn pass_over(&mut self, frame: &Frame) {
        let samples = frame.records.iter().filter(|(_, record)| matches!(record, Record::Samples { .. }));
        samples.for_each(|(process, record)| self.samples.hold(*process, record.clone()));
        self.release_samples(frame.end_ns);
    }

    pub fn keep(&mut self, frame: &Frame) -> Result<(), String> {
        self.introduce(frame);
        if self.last_end_ns.replace(frame.end_ns) != Some(frame.start_ns) {
            self.assembler.pass(Passed::resume(frame.start_ns, &frame.records));
        }
        let mut end_ns = frame.end_ns;
        for (process, record) in frame.records.iter().filter(|it| !matches!(it.1, Record::Samples { .. })) {
            if let Record::Submit { batches, .. } = record {
                end_ns = batches.iter().filter_map(|batch| batch.end_ns).fold(end_ns, u64::max);
            }
            self.assembler.take(*process, record.clone());
        }
        self.samples.want(frame.start_ns..end_ns);
        self.pass_over(frame);
        if self.assembler.is_full() || Instant::now() > self.checkpoint_at {
            self.assembler.write(&mut self.writer).map_err(|error| said(crate::Error::Interrupted(error)))?;
            self.checkpoint_at = Instant::now() + CHECKPOINT;
        }
        Ok(())
    }

    pub fn append<T: Table>(&mut self, rows: &[T]) -> Result<(), String> {
        self.writer.append(rows).map_err(said)
    }

    pub fn discard(self) {
        let _ = self.writer.discard();
    }

    /// `later` are the frames that follow, which bring the last samples.
    pub fn finish(mut self, later: Option<Frames>) -> Result<Arc<Analysis>, String> {
        let Some(last_ns) = self.last_end_ns else {
            self.discard();
            return Err("the program ended no frame meanwhile".into());
        };
        let later = later
            .as_ref()
            .filter(|_| self.told_counters > 0)
            .into_iter()
            .flat_map(|it| it.within(Duration::from_secs(1)));
        later
            .take_while(|frame| frame.start_ns < last_ns + SAMPLE_LAG_NS)
            .for_each(|frame| self.pass_over(&frame));
        self.release_samples(u64::MAX);
        let lasting = self.live.catalog.lock().notices.clone();
        lasting.into_iter().for_each(|((kind, detail), count)| self.notice(kind, detail, count));
        self.note_edits();
        self.assembler.finish(|| None, &self.live.source_dir);
        let written = self.assembler.write(&mut self.writer).and_then(|()| self.writer.finish());
        written.map_err(|error| said(crate::Error::Interrupted(error)))?;
        Ok(Arc::new(
            Analysis::open(&self.path).map_err(said)?.with_source_dir(Arc::clone(&self.live.source_dir)),
        ))
    }
}
