//! Feeds a running program's records to its [`Live`], and its plans to the probes.

use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use ergscope_capture::Writer;
use ergscope_model::About;
use ergscope_model::experiment::Experiment;
use ergscope_platform::now_ns;
use ergscope_protocol::arming::ArmingCommand;
use ergscope_protocol::record::Record;

use super::frames::Cutter;
use super::{Live, experiment};
use crate::listen::{Listener, Process};
use crate::run::{Keeper, run};
use crate::{Error, Observer, Options, Outcome, Probes, Progress, Reached, State};

/// After so long without a word from any page, the edits are taken back.
const ABSENCE: Duration = Duration::from_secs(10);

struct Feeder<'a> {
    live: &'a Live,
    cutter: Cutter,
    reached: Reached,
    progress: Progress,
    /// Whether the one experiment of the run has ended.
    is_done: &'a dyn Fn() -> bool,
}

impl Keeper for Feeder<'_> {
    const STEERS: bool = true;

    fn set_sampler(&mut self, process: Process) {
        self.live.catalog.lock().sampler = Some(process);
    }

    fn start(&mut self, launch_ns: u64, _: &mut Command) {
        self.live.shared.lock().graphs.launch_ns = launch_ns;
    }

    fn take(&mut self, process: Process, record: Record) {
        self.reached = self.reached.max(match &record {
            Record::Loaded => Reached::Instance,
            Record::Device { .. } => Reached::Device,
            Record::Submit { .. } => Reached::Work,
            Record::EditApplied { number, outcome: Err(log) } => {
                self.live.editing.lock().refusals.insert(*number, log.clone());
                return;
            }
            _ => Reached::Nothing,
        });
        if let Record::Submit { batches, .. } = &record {
            self.live.usage.lock().note(process, batches, self.progress.frames);
        }
        let record = self.live.catalog.lock().take(process, record);
        let Some(frame) = record.and_then(|record| self.cutter.take(process, record)).map(Arc::new) else {
            return;
        };
        let mut catalog = self.live.catalog.lock();
        frame.marked.iter().filter_map(|erg| erg.program).for_each(|program| catalog.note_run(program));
        drop(catalog);
        self.progress.frames = self.progress.frames.saturating_add(1);
        self.progress.ergs = self.progress.ergs.saturating_add(frame.ergs as u32);
        let mut shared = self.live.shared.lock();
        shared.graphs.add(&frame);
        shared.listeners.retain(|listener| listener.send(Arc::clone(&frame)).is_ok());
    }

    fn turn(&mut self, listener: &mut Listener, _: bool, _: &mut impl Observer) -> Progress {
        let Self { live, .. } = self;
        if live.shared.lock().heard_at.elapsed() > ABSENCE && !live.task.is_locked() {
            live.revert_all();
        }
        let catalog = live.catalog.lock();
        let mut shared = live.shared.lock();
        let name = |number: u32| match catalog.counters.get(number as usize)? {
            Record::Counter { name, .. } => Some(name.clone()),
            _ => None,
        };
        if shared.graphs.tick(now_ns(), name) {
            live.news.notify_all();
        }
        if std::mem::take(&mut shared.is_plan_due) {
            listener.steer(shared.plan.clone());
        }
        let state = match &shared.task {
            _ if (self.is_done)() => State::Done,
            Some(_) => State::Recording,
            None => State::Waiting,
        };
        listener.order(if state == State::Done { ArmingCommand::Stop } else { ArmingCommand::Wait });
        Progress { state, ..self.progress }
    }

    fn reached(&self) -> Reached {
        self.reached
    }

    fn wants_samples(&self) -> bool {
        !self.is_satisfied()
    }

    fn is_satisfied(&self) -> bool {
        (self.is_done)()
    }
}

/// A file that cannot be written is an error before anything runs.
fn try_writing(path: &Path) -> Result<(), Error> {
    Ok(Writer::create(path, About::default())?.discard()?)
}

impl Live {
    /// Runs the program. Once it has ended, whatever was being recorded is finished with the frames so far.
    pub fn record(
        &self,
        options: &Options,
        probes: &Probes,
        observer: &mut impl Observer,
    ) -> Result<Outcome, Error> {
        try_writing(&super::free_path(&options.output))?;
        self.run(options, probes, observer, &|| false)
    }

    fn run(
        &self,
        options: &Options,
        probes: &Probes,
        observer: &mut impl Observer,
        is_done: &dyn Fn() -> bool,
    ) -> Result<Outcome, Error> {
        let (cutter, reached, progress) = Default::default();
        let mut feeder = Feeder { live: self, cutter, reached, progress, is_done };
        let ended = run(options, probes, &mut feeder, observer);
        self.end();
        let ended = ended?;
        let catalog = self.catalog.lock();
        let notices =
            catalog.notices.iter().map(|((kind, detail), count)| kind.notice(detail, *count)).collect();
        Ok(Outcome {
            status: ended.status,
            reached: feeder.reached,
            notices,
            devices: catalog.devices.clone(),
            was_stopped: ended.was_stopped,
            is_replayable: false,
            problem: None,
        })
    }
}

pub fn record_experiment(
    experiment: &Experiment,
    options: &Options,
    probes: &Probes,
    observer: &mut impl Observer,
) -> Result<Outcome, Error> {
    try_writing(&options.output)?;
    let live = Live::new(options);
    let delay = options.trigger.delay.unwrap_or_default();
    let output = &options.output;
    std::thread::scope(|scope| {
        let job = scope.spawn(|| {
            live.frames().within(delay).for_each(drop);
            if !delay.is_zero() && live.shared.lock().has_ended {
                return Err("the program ended within the --delay".into());
            }
            experiment::run(&live, experiment, output)
        });
        let outcome = live.run(options, probes, observer, &|| job.is_finished());
        let result = job.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        Ok(match result {
            Ok(capture) => Outcome { notices: capture.overview().notices, ..outcome? },
            Err(problem) => Outcome { problem: Some(problem), ..outcome? },
        })
    })
}
