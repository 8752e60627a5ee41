//! `--snapshots`: which frame gets them, and what a probe tells of them.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use ergscope_model::NoticeKind;
use ergscope_model::targets::{Cause, Outcome, TILE, Wish};
use serde::{Deserialize, Serialize};

use crate::arming;
use crate::record::{Batch, Event, ObjectId};

/// Holds the budget in bytes, a frame's number or one of the next two words, and perhaps a pass, with spaces between.
pub const SNAPSHOTS_VARIABLE: &str = "ERGSCOPE_SNAPSHOTS";
pub const WHEN_ARMED: &str = "armed";
pub const WHEN_ASKED: &str = "asked";
/// A frame that draws nothing in the pass hands its turn on to the next, so many times.
pub const TRIED_FRAMES: u64 = 16;
pub const OVER_BUDGET: &str = "The snapshots stop short of the frame's end, because they filled their budget. Name a pass, \
    or raise --snapshot-budget";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Target {
    pub id: ObjectId,
    pub name: String,
    /// The format of the pixels in its tiles.
    pub format: String,
    /// The target's own format, if its pixels were read in another.
    pub own_format: Option<String>,
    pub size: [u32; 2],
    pub samples: u32,
    pub bottom_up: bool,
}

impl Target {
    /// Its columns and rows.
    pub fn tiles(&self) -> [u32; 2] {
        self.size.map(|side| side.div_ceil(TILE))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Shot {
    /// The position of its erg among the batch's.
    pub erg: u32,
    pub target: Arc<Target>,
    pub cause: Cause,
    pub tiles: Vec<(u32, serde_bytes::ByteBuf)>,
}

/// Those of one batch.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Snapshots {
    /// Each frame with snapshots has its own, and starts from targets of zeros.
    pub epoch: u64,
    /// When the probe had read them, which takes the CPU from the program too.
    pub read_ns: u64,
    pub shots: Vec<Shot>,
    /// By the positions of the ergs.
    pub tests: Vec<(u32, [u32; 2], Option<Outcome>)>,
    pub missing: Missing,
}

/// Sentences on what has no snapshots, and how often.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Missing(pub BTreeMap<String, u64>);

impl Missing {
    pub fn add(&mut self, sentence: String, count: u64) {
        *self.0.entry(sentence).or_default() += count;
    }

    pub fn erg(&mut self, why: &str) {
        self.add(
            format!("These ergs have no snapshots, because {why}. What they changed counts as earlier work"),
            1,
        );
    }

    pub fn target(&mut self, name: &str, why: &str) {
        self.0.insert(format!("{name} has no snapshots, because {why}"), 1);
    }

    pub fn test(&mut self, why: &str) {
        self.add(format!("These draws were not tested at the pixel, because {why}"), 1);
    }
}

/// The runs of a draw that find its [`Outcome`], none of which writes a target. Each adds one hurdle.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trial {
    /// Without the pixel shader.
    Cover,
    Shade,
    Stencil,
    Depth,
}

impl Trial {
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
    let text = std::env::var(SNAPSHOTS_VARIABLE).ok()?;
    let mut words = text.splitn(3, ' ');
    let budget = words.next()?.parse().ok()?;
    let when = words.next()?;
    let wish = Arc::new(Wish { pass: words.next().map(str::to_owned), pixel: None });
    Some((
        budget,
        Mutex::new(State {
            wish,
            from: when.parse().ok(),
            waits_for_arming: when == WHEN_ARMED,
            ..State::default()
        }),
    ))
});

fn state() -> Option<MutexGuard<'static, State>> {
    Some(SETTINGS.as_ref()?.1.lock().unwrap_or_else(PoisonError::into_inner))
}

/// In bytes. `None` without `--snapshots`.
#[inline]
pub fn budget() -> Option<u64> {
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
            None => self.from.is_some_and(|from| frame + ahead >= from && frame < from + TRIED_FRAMES),
        }
    }
}

/// The wish, and whether work that is made now, for up to `ahead` frames later, may lie in the frame with snapshots.
pub fn wish(ahead: u64) -> Option<(Arc<Wish>, bool)> {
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

impl Batch {
    /// Takes the times from a batch that snapshots have slowed. They would be mostly those of the copies.
    pub fn disturb(&mut self) {
        self.events.retain(|event| !matches!(event, Event::Barriers { .. }));
        for event in &mut self.events {
            match event {
                Event::Erg { start_end_ns, .. } => *start_end_ns = None,
                Event::Begin { at_ns, .. } | Event::End { at_ns, .. } => *at_ns = None,
                Event::Mark(_) | Event::Barriers { .. } => {}
            }
        }
        self.losses.retain(|lost| !matches!(lost.kind, NoticeKind::Untimed | NoticeKind::TimedWhole));
        self.losses.iter_mut().for_each(|lost| lost.covers_ns = None);
        self.disturbed_until_ns = self.end_ns.take().or(Some(crate::now_ns()));
        self.start_ns = None;
    }
}
