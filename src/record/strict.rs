//! `record --strict`: whether the capture holds all that was asked for.

use anyhow::{Result, ensure};
use ergscope_api::Selection;
use ergscope_model::units::{counted, time};
use ergscope_model::{Notice, NoticeKind};
use ergscope_query::Analysis;
use ergscope_recorder::{Options, Outcome, Reached};

use super::progress::is_incompatibility;

/// `--frames A..` asks for all that there are.
const OPEN_END: u64 = u32::MAX as u64;

pub fn check(options: &Options, outcome: &Outcome) -> Result<()> {
    let is_loss = |notice: &Notice| match notice.kind() {
        Some(NoticeKind::Dropped | NoticeKind::ProbeFault | NoticeKind::Crash | NoticeKind::NoCuda) => true,
        // A graphics program often ends with its last frame on the way. CUDA's records come in large batches.
        Some(NoticeKind::CutShort) => outcome.devices.iter().any(|device| device.api.starts_with("CUDA")),
        _ => false,
    };
    let faults = outcome.notices.iter().filter(|notice| is_incompatibility(notice) || is_loss(notice));
    let faults: Vec<_> = faults.map(|notice| notice.message.as_str()).collect();
    ensure!(faults.is_empty(), "--strict: the capture is not whole. {}", faults.join(" "));

    let trigger = &options.trigger;
    // No hitch, or no crash, is good news.
    if trigger.on_hitch.is_some() || trigger.on_crash {
        return Ok(());
    }
    ensure!(outcome.reached == Reached::Work, "--strict: nothing was recorded");
    if trigger.frames.is_none() && trigger.duration.is_none() {
        return Ok(());
    }
    let frames = Analysis::open(&options.output)?.frames(&Selection::default())?;
    let length_ns: u64 = frames.iter().map(|frame| frame.duration_ns).sum();
    let asked_frames =
        trigger.frames.as_ref().filter(|asked| asked.end < OPEN_END).map(|asked| asked.end - asked.start);
    // With both flags, whichever is reached first ends the recording.
    let has_its_frames = asked_frames.map(|asked| frames.len() as u64 >= asked);
    let has_its_length = trigger.duration.map(|asked| u128::from(length_ns) >= asked.as_nanos());
    let asked = asked_frames.map(|asked| counted(asked, "frame"));
    let asked = asked.or(trigger.duration.map(|asked| time(asked.as_nanos() as f64))).unwrap_or_default();
    ensure!(
        has_its_frames.max(has_its_length) != Some(false),
        "--strict: the program ended too soon. The capture has {} in {}, of the {asked} that were asked for",
        counted(frames.len() as u64, "frame"),
        time(length_ns as f64)
    );
    Ok(())
}
