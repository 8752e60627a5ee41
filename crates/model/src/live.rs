//! What the viewer asks of a running program, and hears of it.

use serde::{Deserialize, Serialize};

use crate::code::Form;
use crate::compare::Estimate;
use crate::driver::Resources;
use crate::experiment::Experiment;

/// How far back the graphs reach.
pub const HISTORY_MS: u64 = 30_000;
pub const MOST_FRAMES: u32 = 10_000;

/// The means over the frames of about a tenth of a second.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Point {
    /// When the last of them ended, from the program's start.
    pub at_ms: u64,
    pub frame_ns: Option<u64>,
    pub longest_frame_ns: Option<u64>,
    pub gpu_time_ns: Option<u64>,
    pub ergs: u64,
    pub primitives: Option<u64>,
    /// The costliest, by their paths, in the order in which they ran.
    pub passes: Vec<(String, Option<u64>)>,
    /// Those that were sampled meanwhile.
    pub counters: Vec<(String, f64)>,
}

/// A capture that the viewer can open.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Saved {
    pub id: String,
    pub file: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Edited {
    /// The original's.
    pub hash: String,
    pub name: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Status {
    pub program: String,
    pub devices: Vec<String>,
    pub has_ended: bool,
    /// Whether it was started with `--snapshots`.
    pub takes_snapshots: bool,
    /// On the clock of the points.
    pub now_ms: u64,
    /// Those after the time that was asked for.
    pub points: Vec<Point>,
    /// What is being recorded, and how far that has come.
    pub task: Option<String>,
    pub saved: Vec<Saved>,
    pub edited: Vec<Edited>,
    pub notices: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct StatusQuery {
    pub after_ms: Option<u64>,
}

/// A shader's text, in a form that compiles.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Draft {
    /// Of the shader as the program has it, or of any of its edits.
    pub hash: String,
    pub form: Form,
    pub text: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Request {
    Capture {
        frames: u32,
    },
    Experiment(Experiment),
    /// A capture of one frame with snapshots, and of the one before for its times.
    Snapshots(crate::targets::Wish),
    /// Ends any of those with the frames so far.
    Stop,
    Open {
        hash: String,
        form: Form,
    },
    Apply(Draft),
    /// Compares the frames before the last `Apply` with the next ones.
    Measure,
    Revert {
        hash: String,
    },
    Save(Draft),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Diagnostic {
    pub line: Option<u32>,
    pub message: String,
}

/// One shader in a short capture.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Reading {
    pub capture: String,
    pub frames: u32,
    /// The medians over those frames.
    pub erg_time: Option<Estimate>,
    pub gpu_time: Option<Estimate>,
    pub frame_time: Option<Estimate>,
    /// The lowest and the highest that was sampled meanwhile.
    pub clock_mhz: Option<(f64, f64)>,
    pub resources: Resources,
    /// Each reason's share, in percent.
    pub stalls: Vec<(String, f64)>,
}

impl Reading {
    /// Why the GPU's clock may have made the difference to `after`. An idle GPU lowers it, to as little as a sixth.
    pub fn doubt(&self, after: &Self) -> Option<String> {
        let idles = |it: &Self| {
            it.gpu_time.zip(it.frame_time).is_some_and(|(gpu, all)| gpu.median_ns < all.median_ns / 2)
        };
        match self.clock_mhz.zip(after.clock_mhz).map(|(old, new)| (old.0.min(new.0), old.1.max(new.1))) {
            Some((low, high)) => (high > 1.05 * low).then(|| {
                format!("The GPU's clock moved between {low:.0} and {high:.0} MHz, and that is in these times. Revert, and apply it again.")
            }),
            None => (idles(self) || idles(after)).then(|| {
                "The GPU idles for most of the frame, so it may have changed its clock, which would be in these times.".into()
            }),
        }
    }
}

/// Each request fills its own part.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Answer {
    pub saved: Option<Saved>,
    pub draft: Option<Draft>,
    /// With any, the shader runs on as it was.
    pub errors: Vec<Diagnostic>,
    /// Whether the program has been seen to run as asked.
    pub is_in_effect: bool,
    /// After `Measure`, what weakens the comparison.
    pub note: Option<String>,
    pub before: Option<Reading>,
    pub after: Option<Reading>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clock_that_moved_or_may_have_is_told() {
        let reading = |gpu_ns, clock_mhz| {
            let time = |ns| Some(Estimate { median_ns: ns, low_ns: ns, high_ns: ns });
            let (capture, frames, erg_time, resources, stalls) = Default::default();
            Reading {
                capture,
                frames,
                erg_time,
                gpu_time: time(gpu_ns),
                frame_time: time(100),
                clock_mhz,
                resources,
                stalls,
            }
        };
        let steady = reading(10, Some((1980.0, 1980.0)));
        assert!(
            steady.doubt(&reading(10, Some((345.0, 840.0)))).unwrap().contains("between 345 and 1980 MHz")
        );
        assert!(reading(90, None).doubt(&reading(10, None)).unwrap().contains("idles"));
        assert_eq!((steady.doubt(&steady), reading(90, None).doubt(&reading(80, None))), (None, None));
    }
}
