//! `--snapshots`: which frame gets them, and what a probe tells of them.

use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use ergscope_model::targets::{Outcome, Wish};
use ergscope_protocol::config::SnapshotStart;
use ergscope_protocol::snapshots::MAX_FRAMES_TRIED;

use crate::arming;

/// The runs of a draw that find its [`Outcome`], none of which writes a target. Each adds one hurdle.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum PixelTestStep {
    /// Without the pixel shader.
    Cover,
    Shade,
    Stencil,
    Depth,
}

impl PixelTestStep {
    pub const ALL: [Self; 4] = [Self::Cover, Self::Shade, Self::Stencil, Self::Depth];

    /// From whether any sample passed each.
    pub fn outcome(passed: [bool; 4]) -> Option<Outcome> {
        let outcomes = [Outcome::Discarded, Outcome::FailedStencil, Outcome::FailedDepth, Outcome::Passed];
        passed.iter().rposition(|&it| it).map(|last| outcomes[last])
    }
}

#[derive(Default)]
struct State {
    wish: Arc<Wish>,
    from: Option<u64>,
    waits_for_arming: bool,
    /// How many wishes came before.
    number: u32,
    /// The frame that has them, and whether the program ended its own frames then.
    taken: Option<(u64, bool)>,
}

static SETTINGS: LazyLock<Option<(u64, Mutex<State>)>> = LazyLock::new(|| {
    let config = crate::config().snapshots.as_ref()?;
    let state = State {
        wish: Arc::new(Wish { pass: config.pass.clone(), pixel: None }),
        from: if let SnapshotStart::Frame(frame) = config.start { Some(frame) } else { None },
        waits_for_arming: config.start == SnapshotStart::WhenArmed,
        ..State::default()
    };
    Some((config.budget_bytes, Mutex::new(state)))
});

fn state() -> Option<MutexGuard<'static, State>> {
    Some(SETTINGS.as_ref()?.1.lock().unwrap_or_else(PoisonError::into_inner))
}

/// In bytes. `None` without `--snapshots`.
#[inline]
pub fn budget_bytes() -> Option<u64> {
    SETTINGS.as_ref().map(|it| it.0)
}

pub(crate) fn on_arming() {
    if let Some(mut state) = state().filter(|it| it.waits_for_arming) {
        state.from = Some(arming::frame() + 1);
        state.waits_for_arming = false;
    }
}

pub(crate) fn ask(number: u32, wish: &Wish) {
    if let Some(mut state) = state().filter(|it| it.number != number) {
        *state =
            State { wish: wish.clone().into(), from: Some(arming::frame() + 2), number, ..State::default() };
    }
}

impl State {
    fn is_due(&self, frame: u64, ahead: u64) -> bool {
        match self.taken.filter(|it| it.1 == arming::ends_frames()) {
            Some((taken, _)) => frame == taken,
            None => self.from.is_some_and(|from| frame + ahead >= from && frame < from + MAX_FRAMES_TRIED),
        }
    }
}

/// The wish, and whether work that is made now, for up to `ahead` frames later, may lie in the frame with snapshots.
pub fn current_request(ahead: u64) -> Option<(Arc<Wish>, bool)> {
    state().map(|state| (Arc::clone(&state.wish), state.is_due(arming::frame(), ahead)))
}

/// For work that runs now. With `has_some` it makes this frame the one, if that is due. Returns the epoch if it is the one.
pub fn claim(has_some: bool) -> Option<u64> {
    let now = (arming::frame(), arming::ends_frames());
    let mut state =
        state().filter(|state| state.is_due(now.0, 0) && (has_some || state.taken == Some(now)))?;
    state.taken = Some(now);
    Some(2 * u64::from(state.number) + u64::from(now.1) + 1)
}
