//! A live session: it runs the program, and answers the viewer's requests meanwhile.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use ergscope_api::live::{Answer, Request, Saved, Status};
use ergscope_capture::Writer;
use ergscope_model::About;
use ergscope_model::experiment::Experiment;
use ergscope_platform::now_ns;
use ergscope_query::Analysis;
use ergscope_recorder::{Error, FileSink, Observer, Options, Outcome, Probes, free_path};
use parking_lot::Mutex;

use crate::edits::MeasuredCaptures;
use crate::program::{Activity, RunningProgram};
use crate::sink::LiveSink;
use crate::{capture, edits, experiment};

/// How long [`Session::status`] waits for a new point.
const STATUS_TIMEOUT: Duration = Duration::from_secs(1);

pub struct SessionOutcome {
    /// If this says that a capture was written, it is that of the trigger or of `--experiment`.
    pub outcome: Outcome,
    /// Why `--experiment` has left no capture.
    pub experiment_failure: Option<String>,
}

pub struct Session {
    program: RunningProgram,
    program_name: String,
    saved: Mutex<Vec<Arc<Analysis>>>,
    measured: Mutex<Option<MeasuredCaptures>>,
}

fn describe(capture: &Arc<Analysis>) -> Saved {
    Saved { id: capture.id(), file: capture.capture().path().display().to_string() }
}

/// A file that cannot be written is an error before anything runs.
fn try_writing(path: &Path) -> Result<(), Error> {
    Ok(Writer::create(path, About::default())?.discard()?)
}

impl Session {
    /// `quote` makes a path one word for the user's shell.
    pub fn new(options: &Options, quote: fn(&Path) -> String) -> Self {
        Self {
            program: RunningProgram::new(options.clone(), quote),
            program_name: options.about().program,
            saved: Mutex::default(),
            measured: Mutex::default(),
        }
    }

    /// Runs the program. Once it has ended, whatever was being recorded is finished with the frames so far.
    pub fn run(&self, probes: &Probes, observer: &mut dyn Observer) -> Result<SessionOutcome, Error> {
        let options = &self.program.options;
        if let Some(experiment) = &options.experiment {
            return self.run_with_experiment(experiment, probes, observer);
        }
        let triggered = if options.trigger.is_set() {
            Some(FileSink::create(options)?)
        } else {
            try_writing(&free_path(&options.output))?;
            None
        };
        let outcome = self.run_program(triggered, probes, observer, &|| false)?;
        Ok(SessionOutcome { outcome, experiment_failure: None })
    }

    fn run_program(
        &self,
        triggered: Option<FileSink>,
        probes: &Probes,
        observer: &mut dyn Observer,
        is_done: &dyn Fn() -> bool,
    ) -> Result<Outcome, Error> {
        let mut sink = LiveSink::new(&self.program, triggered, is_done);
        let run_end = ergscope_recorder::run(&self.program.options, probes, &mut sink, observer);
        self.end();
        if let Some(triggered) = sink.into_triggered(now_ns()) {
            return triggered.finish(run_end);
        }
        let notices = self.program.catalog.lock().lasting_notices.to_notices();
        Ok(Outcome { notices, ..run_end?.outcome() })
    }

    /// The experiment of `--experiment` runs on a thread of its own, as if the viewer had asked for it.
    fn run_with_experiment(
        &self,
        experiment: &Experiment,
        probes: &Probes,
        observer: &mut dyn Observer,
    ) -> Result<SessionOutcome, Error> {
        let output = &self.program.options.output;
        try_writing(output)?;
        std::thread::scope(|scope| {
            let job = scope.spawn(|| {
                self.wait_for_trigger()?;
                let _exclusive = self.program.exclusive.lock();
                self.program.is_cancelled.store(false, Relaxed);
                // The viewer may have saved a capture under the output's name meanwhile.
                let path = if self.saved.lock().is_empty() { output.clone() } else { free_path(output) };
                let result = experiment::run(&self.program, experiment, &path);
                self.program.activity.lock().task = None;
                result.inspect(|capture| _ = self.list(Arc::clone(capture)))
            });
            let outcome = self.run_program(None, probes, observer, &|| job.is_finished());
            let result = job.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));

            let mut outcome = outcome?;
            if let Ok(capture) = &result {
                outcome.is_written = capture.capture().path() == output;
                outcome.notices = capture.overview().notices;
            }
            Ok(SessionOutcome { outcome, experiment_failure: result.err() })
        })
    }

    /// Waits for the `--delay`, and then for the key of `--on-key`.
    fn wait_for_trigger(&self) -> Result<(), String> {
        let trigger = &self.program.options.trigger;
        let changed = &self.program.activity_changed;
        let mut activity = self.program.activity.lock();
        if let Some(delay) = trigger.delay {
            changed.wait_while_for(&mut activity, |activity| !activity.has_ended, delay);
            if activity.has_ended {
                return Err("the program ended within the --delay".into());
            }
        }
        if trigger.on_key {
            let presses = activity.key_presses;
            changed
                .wait_while(&mut activity, |activity| !activity.has_ended && activity.key_presses == presses);
            if activity.has_ended {
                return Err("the program ended before the key was pressed".into());
            }
        }
        Ok(())
    }

    /// Ends all subscriptions, and waits for the request that is under way.
    fn end(&self) {
        let mut activity = self.program.activity.lock();
        activity.has_ended = true;
        activity.subscribers.clear();
        drop(activity);

        drop(self.program.exclusive.lock());
        *self.measured.lock() = None;
        self.program.activity_changed.notify_all();
    }

    /// Adds a capture to those that the viewer lists.
    fn list(&self, capture: Arc<Analysis>) -> Answer {
        let answer = Answer { saved: Some(describe(&capture)), ..Answer::default() };
        self.saved.lock().push(capture);
        answer
    }

    /// Runs a request that records or changes the program. Only one may at a time.
    fn exclusively(&self, request: impl FnOnce() -> Result<Answer, String>) -> Result<Answer, String> {
        let program = &self.program;
        let _exclusive =
            program.exclusive.try_lock().ok_or("another capture, experiment or edit is under way")?;
        if program.activity.lock().has_ended {
            return Err("the program has ended".into());
        }
        program.is_cancelled.store(false, Relaxed);
        let answer = request();

        let mut activity = program.activity.lock();
        activity.task = None;
        activity.last_contact = Instant::now();
        Ok(Answer { has_ended: activity.has_ended, ..answer? })
    }

    /// Returns once the request has been carried out. The error is for the user.
    pub fn answer(&self, request: Request) -> Result<Answer, String> {
        let program = &self.program;
        program.activity.lock().last_contact = Instant::now();
        match request {
            Request::Capture { frames } => {
                self.exclusively(|| Ok(self.list(capture::capture_frames(program, frames)?)))
            }
            Request::Snapshots(wish) => {
                self.exclusively(|| Ok(self.list(capture::capture_snapshots(program, &wish)?)))
            }
            Request::Experiment(experiment) => self.exclusively(|| {
                Ok(self.list(experiment::run(program, &experiment, &free_path(&program.options.output))?))
            }),
            Request::Apply(draft) => self.exclusively(|| edits::apply(program, &draft)),
            Request::Measure => self.exclusively(|| self.measure()),
            Request::Revert { hash } => self.exclusively(|| edits::revert(program, &hash)),
            Request::Open { hash, form } => edits::open(program, &hash, form),
            Request::Save(draft) => edits::save(program, &draft),
            Request::Stop => {
                program.is_cancelled.store(true, Relaxed);
                Ok(Answer::default())
            }
        }
    }

    /// The two captures of a measurement last until the next two.
    fn measure(&self) -> Result<Answer, String> {
        let (answer, captures) = edits::measure(&self.program)?;
        if captures.is_some() {
            *self.measured.lock() = captures;
        }
        Ok(answer)
    }

    /// With `after_ms`, this waits a moment for a later point, and returns only the later points.
    pub fn status(&self, after_ms: Option<u64>) -> Status {
        let program = &self.program;
        let mut activity = program.activity.lock();
        let has_no_news = |activity: &mut Activity| {
            let last_point_ms = activity.graphs.points.back().map(|point| point.at_ms);
            !activity.has_ended && after_ms.is_some() && last_point_ms <= after_ms
        };
        program.activity_changed.wait_while_for(&mut activity, has_no_news, STATUS_TIMEOUT);
        activity.last_contact = Instant::now();
        let has_ended = activity.has_ended && !program.exclusive.is_locked();
        let now_ms = activity.graphs.ms_since_launch(now_ns());
        let points =
            activity.graphs.points.iter().filter(|point| Some(point.at_ms) > after_ms).cloned().collect();
        let task = activity.task.clone();
        let why_no_frames = activity.why_no_frames.clone();
        drop(activity);

        let saved = self.saved.lock().clone();
        let files: Vec<_> = saved.iter().map(|capture| (program.quote)(capture.capture().path())).collect();
        let catalog = program.catalog.lock();
        let history = program.edits.lock();
        let notices = catalog.lasting_notices.to_notices().into_iter().map(|notice| notice.message);
        Status {
            program: self.program_name.clone(),
            devices: catalog
                .devices
                .iter()
                .map(|device| format!("{} · {} timing", device.name, device.timing))
                .collect(),
            takes_snapshots: program.options.snapshots.is_some(),
            has_ended,
            now_ms,
            points,
            task,
            saved: saved.iter().map(describe).collect(),
            view_command: (!files.is_empty()).then(|| format!("ergscope view {}", files.join(" "))),
            edited: history.accepted(&catalog),
            notices: notices.chain(history.late_refusals()).chain(why_no_frames).collect(),
        }
    }

    /// Returns the captures that have been saved, and then the two around the last edit.
    pub fn captures(&self) -> Vec<Arc<Analysis>> {
        let mut captures = self.saved.lock().clone();
        captures.extend(self.measured.lock().iter().flat_map(|measured| measured.captures.clone()));
        captures
    }
}
