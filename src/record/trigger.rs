//! The flags that choose which frames `record` keeps.

use std::ops::Range;
use std::time::Duration;

use ergscope_recorder::Trigger;

#[derive(clap::Args)]
#[command(next_help_heading = "Triggers", group(clap::ArgGroup::new("ending").multiple(true)))]
pub struct TriggerArgs {
    /// Keep one frame, or frames A up to but without B; they count from 0, at the start, the delay's end or the key
    #[arg(long, value_name = "A..B", value_parser = parse_frames, group = "ending")]
    frames: Option<Range<u64>>,
    /// Wait this long first, such as 30s or 2min
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    delay: Option<Duration>,
    /// Record for this long, and to the end of that frame
    #[arg(long, value_name = "TIME", value_parser = parse_duration, group = "ending")]
    duration: Option<Duration>,
    /// Record each time Enter is pressed here, F11 in an X11 window, or SIGUSR1 comes: 60 frames, or as --frames or --duration say
    #[arg(long, group = "ending")]
    on_key: bool,
    /// Keep only the frames that take longer than this, such as 33ms, and five on each side
    #[arg(long, value_name = "TIME", value_parser = parse_duration, group = "ending")]
    on_hitch: Option<Duration>,
    /// Keep only the five frames before a lost or hung Vulkan device; implies --crash-report
    #[arg(long, groups = ["ending", "watched"])]
    on_crash: bool,
    /// End the program once the frames, the first hitch or the crash have been recorded
    #[arg(long, requires = "ending")]
    then_stop: bool,
}

impl From<TriggerArgs> for Trigger {
    fn from(
        TriggerArgs { frames, delay, duration, on_key, on_hitch, on_crash, then_stop }: TriggerArgs,
    ) -> Self {
        Self { frames, delay, duration, on_key, on_hitch, on_crash, then_stop }
    }
}

fn parse_frames(text: &str) -> Result<Range<u64>, ergscope_model::ParseError> {
    ergscope_api::parse_range(text).map(|frames| frames.start.into()..frames.end.into())
}

pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let duration = humantime::parse_duration(text)
        .map_err(|error| format!("{error}; write it as 33ms, 1.5s or 2min"))?;
    if duration.is_zero() { Err("it is no time at all".into()) } else { Ok(duration) }
}
