//! A program that runs under the user's control: its graphs, its captures on demand, experiments and edits.
//!
//! The `keeper` cuts the records into `frames`. Each request runs on its caller's thread,
//! listens to the frames that follow, and changes the plan that the probes go by.

mod catalog;
mod editing;
mod experiment;
mod feeders;
mod frames;
mod graphs;
mod keeper;
mod measuring;
mod take;
mod turns;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::{Duration, Instant};

use catalog::Catalog;
use editing::Editing;
use ergscope_api::live::{Answer, MOST_FRAMES, Request, Saved, Status};
use ergscope_model::About;
use ergscope_model::targets::Wish;
use ergscope_protocol::overrides::OverridePlan;
use ergscope_protocol::snapshots::MAX_FRAMES_TRIED;
use ergscope_query::Analysis;
use ergscope_shader::SourceDir;
use feeders::Usage;
use frames::Frame;
use graphs::Graphs;
pub use keeper::record_experiment;
use parking_lot::{Condvar, Mutex};
use take::Take;
use tempfile::TempDir;

use crate::{Options, SnapshotOptions};

const RECORDED_ONCE: &str = "their command buffers are recorded once and run many times";

struct Shared {
    graphs: Graphs,
    listeners: Vec<Sender<Arc<Frame>>>,
    has_ended: bool,
    plan: OverridePlan,
    is_plan_due: bool,
    task: Option<String>,
    heard_at: Instant,
    saved: Vec<Arc<Analysis>>,
    /// The captures around the last edit, and their folder.
    measured: Option<(Vec<Arc<Analysis>>, TempDir)>,
}

/// Of its locks, `catalog` and `editing` are taken before `shared`.
pub struct Live {
    about: About,
    /// Captures take this name, or the next that is free.
    output: PathBuf,
    source_dir: Arc<SourceDir>,
    snapshots: Option<SnapshotOptions>,
    /// Makes a path one word of a command that the user is to run.
    quote: fn(&Path) -> String,
    catalog: Mutex<Catalog>,
    usage: Mutex<Usage>,
    editing: Mutex<Editing>,
    shared: Mutex<Shared>,
    news: Condvar,
    /// One request at a time may record or change the program.
    task: Mutex<()>,
    is_stopped: AtomicBool,
}

/// The frames from now on, until the program ends.
struct Frames(Receiver<Arc<Frame>>);

impl Frames {
    fn within(&self, patience: Duration) -> impl Iterator<Item = Arc<Frame>> {
        let start = Instant::now();
        std::iter::from_fn(move || self.0.recv_timeout(patience.checked_sub(start.elapsed())?).ok())
    }

    fn until_stopped(&self, live: &Live) -> impl Iterator<Item = Arc<Frame>> {
        self.until_stopped_or(live, Duration::MAX)
    }

    fn until_stopped_or(&self, live: &Live, timeout: Duration) -> impl Iterator<Item = Arc<Frame>> {
        let start = Instant::now();
        let goes_on = move |wait: &Result<_, _>| {
            !matches!(wait, Err(RecvTimeoutError::Disconnected))
                && !live.is_stopped.load(Relaxed)
                && start.elapsed() < timeout
        };
        std::iter::repeat_with(|| self.0.recv_timeout(Duration::from_millis(100)))
            .take_while(goes_on)
            .flatten()
    }
}

fn free_path(wanted: &Path) -> PathBuf {
    let stem = wanted.file_stem().unwrap_or_default().display();
    let extension = wanted.extension().unwrap_or("ergs".as_ref()).display();
    let numbered = (2..).map(|number| wanted.with_file_name(format!("{stem}-{number}.{extension}")));
    let is_free =
        |path: &PathBuf| !path.exists() && !Path::new(&format!("{}.partial", path.display())).exists();
    std::iter::once(wanted.to_owned()).chain(numbered).find(is_free).unwrap_or_default()
}

fn saved(capture: &Arc<Analysis>) -> Saved {
    Saved { id: capture.id(), file: capture.capture().path().display().to_string() }
}

impl Live {
    pub fn new(options: &Options) -> Self {
        Self {
            about: crate::about(options),
            output: options.output.clone(),
            source_dir: Arc::clone(&options.source_dir),
            snapshots: options.snapshots.clone(),
            quote: |path| path.display().to_string(),
            catalog: Mutex::default(),
            usage: Mutex::default(),
            editing: Mutex::default(),
            shared: Mutex::new(Shared {
                graphs: Graphs::default(),
                listeners: Vec::new(),
                has_ended: false,
                plan: OverridePlan::default(),
                is_plan_due: false,
                task: None,
                heard_at: Instant::now(),
                saved: Vec::new(),
                measured: None,
            }),
            news: Condvar::new(),
            task: Mutex::new(()),
            is_stopped: AtomicBool::new(false),
        }
    }

    /// `quote` makes a path one word for the user's shell.
    pub fn with_quoting(self, quote: fn(&Path) -> String) -> Self {
        Self { quote, ..self }
    }

    fn frames(&self) -> Frames {
        let (sender, frames) = channel();
        let mut shared = self.shared.lock();
        if !shared.has_ended {
            shared.listeners.push(sender);
        }
        Frames(frames)
    }

    /// With `is_new`, the probes drop their variants and count turns afresh.
    fn steer(&self, is_new: bool, change: impl FnOnce(&mut OverridePlan)) -> OverridePlan {
        let mut shared = self.shared.lock();
        change(&mut shared.plan);
        shared.plan.generation += u32::from(is_new);
        shared.is_plan_due = true;
        shared.plan.clone()
    }

    fn say(&self, task: String) {
        self.shared.lock().task = Some(task);
    }

    fn capture(&self, count: u32) -> Result<Arc<Analysis>, String> {
        if !(1..=MOST_FRAMES).contains(&count) {
            return Err(format!("a capture has 1 to {MOST_FRAMES} frames"));
        }
        let frames = self.frames();
        let mut take = Take::new(self, &free_path(&self.output))?;
        self.say("Waiting for a frame".into());
        for frame in frames.until_stopped(self).take(count as usize) {
            take.keep(&frame)?;
            self.say(format!("Capturing frame {} of {count}", take.frames()));
        }
        take.finish(Some(frames))
    }

    /// A frame from before the request comes first, because the one with the snapshots has no times.
    fn snapshots(&self, wish: &Wish) -> Result<Arc<Analysis>, String> {
        let options = self.snapshots.as_ref().ok_or("the program was started without --snapshots")?;
        let options = SnapshotOptions { pass: wish.pass.clone().or(options.pass.clone()), ..*options };
        let frames = self.frames();
        let mut take = Take::new(self, &free_path(&self.output))?;
        self.say("Taking snapshots".into());
        if let Some(frame) = frames.until_stopped(self).next() {
            take.keep(&frame)?;
        }
        self.steer(false, |plan| {
            plan.snapshot_requests += 1;
            plan.snapshot_request = Wish { pass: options.pass.clone(), ..*wish };
        });
        let asked = Instant::now();
        let mut late = 0;
        let in_time = frames.until_stopped(self).take_while(|_| {
            late += u64::from(asked.elapsed() > Duration::from_secs(1));
            late < 2 * MAX_FRAMES_TRIED
        });
        let Some(frame) = { in_time }.find(|frame| frame.has_snapshots) else {
            take.discard();
            return Err(options.why_none());
        };
        take.keep(&frame)?;
        take.finish(Some(frames))
    }

    fn list(&self, capture: Arc<Analysis>) -> Answer {
        let answer = Answer { saved: Some(saved(&capture)), ..Answer::default() };
        self.shared.lock().saved.push(capture);
        answer
    }

    /// It returns once the request has been carried out. The error is for the user.
    pub fn answer(&self, request: Request) -> Result<Answer, String> {
        self.shared.lock().heard_at = Instant::now();
        let alone = |work: &dyn Fn() -> Result<Answer, String>| {
            let _task = self.task.try_lock().ok_or("another capture, experiment or edit is under way")?;
            (!self.shared.lock().has_ended).then_some(()).ok_or("the program has ended")?;
            self.is_stopped.store(false, Relaxed);
            let answer = work();
            let mut shared = self.shared.lock();
            shared.task = None;
            shared.heard_at = Instant::now();
            answer.map(|answer| Answer { has_ended: shared.has_ended, ..answer })
        };
        match request {
            Request::Capture { frames } => alone(&|| Ok(self.list(self.capture(frames)?))),
            Request::Snapshots(wish) => alone(&|| Ok(self.list(self.snapshots(&wish)?))),
            Request::Experiment(it) => {
                alone(&|| Ok(self.list(experiment::run(self, &it, &free_path(&self.output))?)))
            }
            Request::Apply(draft) => alone(&|| self.apply(draft.clone())),
            Request::Measure => alone(&|| self.measure()),
            Request::Revert { hash } => alone(&|| self.revert(&hash)),
            Request::Open { hash, form } => self.open(&hash, form),
            Request::Save(draft) => self.save(&draft),
            Request::Stop => {
                self.is_stopped.store(true, Relaxed);
                Ok(Answer::default())
            }
        }
    }

    /// With `after_ms`, it waits up to a second for a later point.
    pub fn status(&self, after_ms: Option<u64>) -> Status {
        let mut shared = self.shared.lock();
        let is_old = |it: &mut Shared| {
            !it.has_ended && after_ms.is_some() && it.graphs.points.back().map(|it| it.at_ms) <= after_ms
        };
        self.news.wait_while_for(&mut shared, is_old, Duration::from_secs(1));
        shared.heard_at = Instant::now();
        let files: Vec<_> = shared.saved.iter().map(|saved| (self.quote)(saved.capture().path())).collect();
        let mut status = Status {
            view_command: (!files.is_empty()).then(|| format!("ergscope view {}", files.join(" "))),
            program: self.about.program.clone(),
            takes_snapshots: self.snapshots.is_some(),
            has_ended: shared.has_ended && !self.task.is_locked(),
            now_ms: shared.graphs.ms(ergscope_platform::now_ns()),
            points: shared.graphs.points.iter().filter(|it| Some(it.at_ms) > after_ms).cloned().collect(),
            task: shared.task.clone(),
            saved: shared.saved.iter().map(saved).collect(),
            ..Status::default()
        };
        drop(shared);
        let catalog = self.catalog.lock();
        let editing = self.editing.lock();
        status.devices =
            catalog.devices.iter().map(|it| format!("{} · {} timing", it.name, it.timing)).collect();
        let notices =
            catalog.notices.iter().map(|((kind, detail), count)| kind.notice(detail, *count).message);
        Status {
            edited: editing.running(&catalog),
            notices: notices.chain(editing.late_refusals()).collect(),
            ..status
        }
    }

    /// Those that have been saved, and then those around the last edit.
    pub fn captures(&self) -> Vec<Arc<Analysis>> {
        let shared = self.shared.lock();
        shared.saved.iter().chain(shared.measured.iter().flat_map(|it| &it.0)).cloned().collect()
    }

    /// Waits for the request that is under way.
    fn end(&self) {
        let mut shared = self.shared.lock();
        shared.has_ended = true;
        shared.listeners = Vec::new();
        drop(shared);
        drop(self.task.lock());
        self.shared.lock().measured = None;
        self.news.notify_all();
    }
}
