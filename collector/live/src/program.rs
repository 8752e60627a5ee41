//! The running program as all threads see it: what it has defined, its frames, and the plan that its probes follow.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::{Duration, Instant};

use ergscope_model::FrameSource;
use ergscope_protocol::overrides::OverridePlan;
use ergscope_recorder::Options;
use parking_lot::{Condvar, Mutex};

use crate::catalog::Catalog;
use crate::edit_history::EditHistory;
use crate::frame::LiveFrame;
use crate::graphs::Graphs;
use crate::usage::Usage;

/// Why some ergs cannot be changed while the program runs.
pub const RECORDED_ONCE: &str = "their command buffers are recorded once and run many times";
/// How often a request that waits for frames looks whether it has been cancelled.
const CANCEL_POLL_INTERVAL: Duration = Duration::from_millis(100);

/// What changes with each frame and each request.
pub struct Activity {
    pub graphs: Graphs,
    pub subscribers: Vec<Sender<Arc<LiveFrame>>>,
    /// What has ended the latest frame.
    pub frame_source: Option<FrameSource>,
    /// A sentence for the viewer while the program works but ends no frames.
    pub why_no_frames: Option<String>,
    pub key_presses: u64,
    pub has_ended: bool,
    pub plan: OverridePlan,
    /// Whether the probes have yet to get the plan.
    pub is_plan_new: bool,
    /// What the request under way is doing, in words for the viewer.
    pub task: Option<String>,
    /// When a page was last heard from.
    pub last_contact: Instant,
}

/// Its locks are taken in the order of its fields.
pub struct RunningProgram {
    pub options: Options,
    /// Makes a path one word of a command that the user is to run.
    pub quote: fn(&Path) -> String,
    /// One request at a time may record or change the program, and holds this lock meanwhile.
    pub exclusive: Mutex<()>,
    pub usage: Mutex<Usage>,
    pub catalog: Mutex<Catalog>,
    pub edits: Mutex<EditHistory>,
    pub activity: Mutex<Activity>,
    /// Signals a new point in the graphs, a key press, or the program's end.
    pub activity_changed: Condvar,
    /// Whether the user has stopped the request that is under way.
    pub is_cancelled: AtomicBool,
}

/// Whether a change of the plan makes the probes start afresh.
#[derive(Clone, Copy, PartialEq)]
pub enum Generation {
    /// The probes drop their variants, and count trials from 0.
    New,
    Same,
}

impl RunningProgram {
    pub fn new(options: Options, quote: fn(&Path) -> String) -> Self {
        let activity = Activity {
            graphs: Graphs::default(),
            subscribers: Vec::new(),
            frame_source: None,
            why_no_frames: None,
            key_presses: 0,
            has_ended: false,
            plan: OverridePlan::default(),
            is_plan_new: false,
            task: None,
            last_contact: Instant::now(),
        };
        Self {
            options,
            quote,
            exclusive: Mutex::new(()),
            usage: Mutex::default(),
            catalog: Mutex::default(),
            edits: Mutex::default(),
            activity: Mutex::new(activity),
            activity_changed: Condvar::new(),
            is_cancelled: AtomicBool::new(false),
        }
    }

    pub fn subscribe(&self) -> Subscription<'_> {
        let (sender, frames) = channel();
        let mut activity = self.activity.lock();
        if !activity.has_ended {
            activity.subscribers.push(sender);
        }
        Subscription { frames, is_cancelled: &self.is_cancelled }
    }

    /// Changes the plan, which the probes get soon after, and returns it.
    pub fn change_plan(
        &self,
        generation: Generation,
        change: impl FnOnce(&mut OverridePlan),
    ) -> OverridePlan {
        let mut activity = self.activity.lock();
        change(&mut activity.plan);
        activity.plan.generation += u32::from(generation == Generation::New);
        activity.is_plan_new = true;
        activity.plan.clone()
    }

    pub fn set_task(&self, task: impl Into<String>) {
        self.activity.lock().task = Some(task.into());
    }

    /// Fails unless the probes count frames as the recorder does, which `feature` depends on.
    pub fn require_probe_frames(&self, feature: &str) -> Result<(), String> {
        match self.activity.lock().frame_source {
            Some(FrameSource::Ranges | FrameSource::Pattern) => {
                Err(format!("{feature} is for Vulkan and OpenGL, and these frames are CUDA's"))
            }
            Some(FrameSource::NamedWork) => Err(format!(
                "{feature} needs frames that the probe can count; start the program without --frame-end"
            )),
            _ => Ok(()),
        }
    }

    /// Takes back all edits, for when no page is left to do so.
    pub fn revert_all_edits(&self) {
        let mut edits = self.edits.lock();
        edits.last_swap = None;
        if !std::mem::take(&mut edits.applied).is_empty() {
            self.change_plan(Generation::New, |plan| plan.edits.clear());
        }
    }
}

/// The frames from the moment of subscribing until the program ends.
pub struct Subscription<'a> {
    frames: Receiver<Arc<LiveFrame>>,
    is_cancelled: &'a AtomicBool,
}

impl Subscription<'_> {
    /// Returns the frames that come within `timeout`, even if the user cancels.
    pub fn within(&self, timeout: Duration) -> impl Iterator<Item = Arc<LiveFrame>> {
        let start = Instant::now();
        std::iter::from_fn(move || self.frames.recv_timeout(timeout.checked_sub(start.elapsed())?).ok())
    }

    pub fn until_cancelled(&self) -> impl Iterator<Item = Arc<LiveFrame>> {
        self.until_cancelled_or(Duration::MAX)
    }

    pub fn until_cancelled_or(&self, timeout: Duration) -> impl Iterator<Item = Arc<LiveFrame>> {
        let start = Instant::now();
        std::iter::from_fn(move || {
            loop {
                let received = self.frames.recv_timeout(CANCEL_POLL_INTERVAL);
                if self.is_cancelled.load(Relaxed) || start.elapsed() >= timeout {
                    return None;
                }
                match received {
                    Ok(frame) => return Some(frame),
                    Err(RecvTimeoutError::Disconnected) => return None,
                    Err(RecvTimeoutError::Timeout) => {}
                }
            }
        })
    }
}
