//! Whether the probe is recording now. While it waits for a trigger, it keeps out of the program's way.
//!
//! The recorder chooses which frames are kept. The probe only has to be armed a little before them.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64};

use ergscope_protocol::arming::ArmingCommand;

/// The recorder's latest [`ArmingCommand`].
static COMMAND: AtomicU8 = AtomicU8::new(ArmingCommand::Wait as u8);
static SUBMITS: AtomicU64 = AtomicU64::new(0);
/// How many frames submits have ended: each submit, or those that `--frame-end` names.
static SUBMIT_FRAMES: AtomicU64 = AtomicU64::new(0);
static FRAMES: AtomicU64 = AtomicU64::new(0);
/// Whether the program ends its own frames. Until it does, submits end them.
static ENDS_FRAMES: AtomicBool = AtomicBool::new(false);

/// Returns the number of the frame that the program is making.
#[inline]
pub fn frame() -> u64 {
    if ENDS_FRAMES.load(Relaxed) { &FRAMES } else { &SUBMIT_FRAMES }.load(Relaxed)
}

pub(crate) fn ends_frames() -> bool {
    ENDS_FRAMES.load(Relaxed)
}

pub fn is_armed() -> bool {
    match COMMAND.load(Relaxed) {
        command if command == ArmingCommand::Wait as u8 => {
            crate::config().armed_frames.as_ref().is_none_or(|frames| frames.contains(&frame()))
        }
        command => command == ArmingCommand::Arm as u8,
    }
}

/// Whether the probe waits for the recorder to arm it, as it does under `--delay` and `--on-key`, and not for a frame.
pub fn awaits_command() -> bool {
    let has_no_frames = crate::config().armed_frames.as_ref().is_some_and(|frames| frames.is_empty());
    has_no_frames && COMMAND.load(Relaxed) == ArmingCommand::Wait as u8
}

/// Whether the probe will never be armed again.
pub fn is_stopped() -> bool {
    COMMAND.load(Relaxed) >= ArmingCommand::Stop as u8
}

pub fn stop() {
    obey(ArmingCommand::Stop);
}

pub(crate) fn obey(command: ArmingCommand) {
    let _ = COMMAND
        .fetch_update(Relaxed, Relaxed, |old| (old < ArmingCommand::Stop as u8).then_some(command as u8));
}

/// Returns the submit's number. `holds_frame_end` is the answer of [`crate::frame_end::search`].
pub fn count_submit(holds_frame_end: bool) -> u64 {
    if holds_frame_end || crate::config().frame_end.is_none() {
        SUBMIT_FRAMES.fetch_add(1, Relaxed);
    }
    SUBMITS.fetch_add(1, Relaxed)
}

/// Notes that the program will end its own frames. Returns true the first time.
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
