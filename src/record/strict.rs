//! `record --strict`: whether the capture holds all that was asked for.

use anyhow::{Result, ensure};
use ergscope_api::Selection;
use ergscope_model::units::{counted, time};
use ergscope_model::{Notice, NoticeKind};
use ergscope_query::Analysis;
use ergscope_recorder::{Options, Outcome};

use super::progress::is_incompatibility;

/// `--frames A..` asks for all frames that there are, and is parsed as a range with this end.
const OPEN_END: u64 = u32::MAX as u64;

pub fn check(options: &Options, outcome: &Outcome) -> Result<()> {
    let faults =
        outcome.notices.iter().filter(|notice| is_incompatibility(notice) || is_loss(notice, outcome));
    let faults: Vec<_> = faults.map(|notice| notice.message.as_str()).collect();
    ensure!(faults.is_empty(), "--strict: the capture is not whole. {}", faults.join(" "));

    // No hitch, or no crash, is good news.
    if options.trigger.on_hitch.is_some() || options.trigger.on_crash {
        return Ok(());
    }
    ensure!(outcome.is_written, "--strict: nothing was recorded");
    check_length(options, outcome)
}

fn is_loss(notice: &Notice, outcome: &Outcome) -> bool {
    match notice.kind() {
        Some(NoticeKind::Dropped | NoticeKind::ProbeFault | NoticeKind::Crash | NoticeKind::NoCuda) => true,
        // A graphics program often ends with its last frame on the way. CUDA's records come in large batches.
        Some(NoticeKind::CutShort) => outcome.devices.iter().any(|device| device.api.starts_with("CUDA")),
        _ => false,
    }
}

/// Fails if the program ended before the `--frames` or the `--duration` did.
fn check_length(options: &Options, outcome: &Outcome) -> Result<()> {
    let trigger = &options.trigger;
    let wanted_frames = trigger
        .frames
        .as_ref()
        .filter(|frames| frames.end < OPEN_END)
        .map(|frames| frames.end - frames.start);
    let wanted = match (wanted_frames, trigger.duration) {
        (Some(count), _) => counted(count, "frame"),
        (None, Some(duration)) => time(duration.as_nanos() as f64),
        (None, None) => return Ok(()),
    };
    let frames = Analysis::open(&options.output)?.frames(&Selection::default())?;
    let length_ns: u64 = frames.iter().map(|frame| frame.duration_ns).sum();

    // With both flags, whichever is reached first ends the recording.
    let has_its_frames = wanted_frames.is_some_and(|count| frames.len() as u64 >= count);
    let has_its_length =
        trigger.duration.is_some_and(|duration| u128::from(length_ns) >= duration.as_nanos());
    // CUDA work without frames is kept by time, which only the trigger has counted.
    let has_its_time = frames.is_empty() && outcome.is_trigger_satisfied;
    ensure!(
        has_its_frames || has_its_length || has_its_time,
        "--strict: the program ended too soon. The capture has {} in {}, of the {wanted} that were asked for",
        counted(frames.len() as u64, "frame"),
        time(length_ns as f64)
    );
    Ok(())
}
