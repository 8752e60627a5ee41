//! Whether the probe is recording now. While it waits for a trigger, it keeps out of the program's way.
//!
//! The recorder chooses which frames are kept. The probe only has to be armed a little before them.

use std::ops::Range;
use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64};

use ergscope_protocol::arming::{FRAMES_VARIABLE, Order};

static ORDER: AtomicU8 = AtomicU8::new(Order::Wait as u8);
static SUBMITS: AtomicU64 = AtomicU64::new(0);
static FRAMES: AtomicU64 = AtomicU64::new(0);
static ENDS_FRAMES: AtomicBool = AtomicBool::new(false);
static WINDOW: LazyLock<Range<u64>> = LazyLock::new(|| {
    let parse = |text: String| {
        let (start, end) = text.split_once("..")?;
        Some(start.parse().ok()?..end.parse().ok()?)
    };
    std::env::var(FRAMES_VARIABLE).ok().and_then(parse).unwrap_or(0..u64::MAX)
});

/// The number of the frame that is being made.
#[inline]
pub fn frame() -> u64 {
    if ENDS_FRAMES.load(Relaxed) { &FRAMES } else { &SUBMITS }.load(Relaxed)
}

pub(crate) fn ends_frames() -> bool {
    ENDS_FRAMES.load(Relaxed)
}

pub fn is_armed() -> bool {
    match ORDER.load(Relaxed) {
        order if order == Order::Wait as u8 => WINDOW.contains(&frame()),
        order => order == Order::Arm as u8,
    }
}

/// Whether it will never be armed again.
pub fn is_stopped() -> bool {
    ORDER.load(Relaxed) >= Order::Stop as u8
}

pub fn stop() {
    obey(Order::Stop as u8);
}

pub(crate) fn obey(order: u8) {
    let _ = ORDER.fetch_update(Relaxed, Relaxed, |old| (old < Order::Stop as u8).then_some(order));
    if order == Order::Arm as u8 {
        crate::snapshots::on_arming();
    }
}

/// Returns the submit's number, which is that of its frame in a program that ends none.
pub fn count_submit() -> u64 {
    SUBMITS.fetch_add(1, Relaxed)
}

/// The program has shown that it will end its own frames. Returns whether that is news.
pub(crate) fn expect_frames() -> bool {
    !ENDS_FRAMES.swap(true, Relaxed)
}

/// Returns the number of the frame that ends. A present right after a frame boundary ends none.
pub(crate) fn count_frame(is_boundary: bool) -> Option<u64> {
    static SUBMITS_AT_BOUNDARY: AtomicU64 = AtomicU64::new(u64::MAX);
    let submits = SUBMITS.load(Relaxed);
    let at_boundary = SUBMITS_AT_BOUNDARY.swap(if is_boundary { submits } else { u64::MAX }, Relaxed);
    (is_boundary || at_boundary != submits).then(|| FRAMES.fetch_add(1, Relaxed))
}
