//! Decides which frame gets the snapshots of `--snapshots`. Each API takes them itself.

use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use ergscope_model::targets::{Outcome, Wish};
use ergscope_protocol::config::SnapshotStart;
use ergscope_protocol::snapshots::MAX_FRAMES_TRIED;

use crate::arming;

/// The extra runs of a draw that find its [`Outcome`] at one pixel. None of them writes a target, and each adds one
/// test that a sample must pass.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum PixelTestStep {
    /// Runs without the pixel shader, to learn whether the draw covers the pixel.
    Cover,
    Shade,
    Stencil,
    Depth,
}

impl PixelTestStep {
    pub const ALL: [Self; 4] = [Self::Cover, Self::Shade, Self::Stencil, Self::Depth];

    /// Returns the outcome, given whether any sample passed each step.
    pub fn outcome(passed: [bool; 4]) -> Option<Outcome> {
        let outcomes = [Outcome::Discarded, Outcome::FailedStencil, Outcome::FailedDepth, Outcome::Passed];
        passed.iter().rposition(|&has_passed| has_passed).map(|last| outcomes[last])
    }
}

/// A frame's number, which counts submits until the program ends its own frames.
#[derive(Clone, Copy, PartialEq)]
struct Frame {
    number: u64,
    is_ended_by_program: bool,
}

#[derive(Default)]
struct Schedule {
    request: Arc<Wish>,
    /// How many requests the user has made while the program runs.
    request_number: u32,
    /// The first frame that may get the snapshots, once that is known.
    first_frame: Option<u64>,
    waits_for_arming: bool,
    /// The frame that got them.
    claimed: Option<Frame>,
}

impl Schedule {
    /// Whether the snapshots may lie in `frame`, or up to `ahead` frames later.
    fn is_due(&self, frame: u64, ahead: u64) -> bool {
        match self.claimed.filter(|claimed| claimed.is_ended_by_program == arming::ends_frames()) {
            Some(claimed) => frame == claimed.number,
            None => self
                .first_frame
                .is_some_and(|first| frame + ahead >= first && frame < first + MAX_FRAMES_TRIED),
        }
    }
}

/// Locks the schedule. There is none without `--snapshots`.
fn schedule() -> Option<MutexGuard<'static, Schedule>> {
    static SCHEDULE: LazyLock<Option<Mutex<Schedule>>> = LazyLock::new(|| {
        let config = crate::config().snapshots.as_ref()?;
        Some(Mutex::new(Schedule {
            request: Arc::new(Wish { pass: config.pass.clone(), pixel: None }),
            first_frame: if let SnapshotStart::Frame(frame) = config.start { Some(frame) } else { None },
            waits_for_arming: config.start == SnapshotStart::WhenArmed,
            ..Schedule::default()
        }))
    });
    Some(SCHEDULE.as_ref()?.lock().unwrap_or_else(PoisonError::into_inner))
}

/// Returns how much the snapshots may take, or `None` without `--snapshots`.
#[inline]
pub fn budget_bytes() -> Option<u64> {
    crate::config().snapshots.as_ref().map(|config| config.budget_bytes)
}

pub(crate) fn on_arming() {
    if let Some(mut schedule) = schedule().filter(|schedule| schedule.waits_for_arming) {
        schedule.first_frame = Some(arming::frame() + 1);
        schedule.waits_for_arming = false;
    }
}

/// Starts over if the user has made a new request.
pub(crate) fn on_request(request_number: u32, request: &Wish) {
    /// The next frame's commands may have been recorded already.
    const DELAY_FRAMES: u64 = 2;
    if let Some(mut schedule) = schedule().filter(|schedule| schedule.request_number != request_number) {
        *schedule = Schedule {
            request: Arc::new(request.clone()),
            request_number,
            first_frame: Some(arming::frame() + DELAY_FRAMES),
            ..Schedule::default()
        };
    }
}

/// Returns the request, and whether work that is made now, to run up to `ahead` frames later, may get snapshots.
pub fn current_request(ahead: u64) -> Option<(Arc<Wish>, bool)> {
    schedule().map(|schedule| (Arc::clone(&schedule.request), schedule.is_due(arming::frame(), ahead)))
}

/// Returns the epoch of the snapshots if the current frame is the one that gets them. A frame that is due becomes that
/// one with its first work that `has_snapshots`.
pub fn claim(has_snapshots: bool) -> Option<u64> {
    let frame = Frame { number: arming::frame(), is_ended_by_program: arming::ends_frames() };
    let mut schedule = schedule()?;
    if !schedule.is_due(frame.number, 0) || !(has_snapshots || schedule.claimed == Some(frame)) {
        return None;
    }
    schedule.claimed = Some(frame);
    // Each request has two epochs, because its snapshots are taken again if the program turns out to end its own frames.
    Some(2 * u64::from(schedule.request_number) + u64::from(frame.is_ended_by_program) + 1)
}
