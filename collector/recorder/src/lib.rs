//! Launches a program with the probes loaded, and writes what they report as a capture.
//!
//! The capture is written from outside the program, so a crash costs only the work not yet read back.

mod assemble;
mod counters;
mod crash;
mod cuda;
mod driver;
mod edits;
mod exit;
mod first_frame;
mod frames;
mod launch;
mod listen;
mod live;
mod losses;
mod nesting;
mod orphans;
mod program;
mod programs;
mod replay;
mod run;
mod sampler;
mod snapshots;
mod structures;
mod tables;
mod trigger;
mod whole;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

pub use assemble::{Progress, Reached};
pub use edits::Replacement;
use ergscope_model::experiment::Experiment;
use ergscope_model::units::time;
use ergscope_model::{
    About, Api, DeviceInfo, Notice, OptionDescriptions, RecordingOptions, SnapshotScope, Timing,
};
use ergscope_shader::SourceDir;
pub use ergscope_shader::glslang::find as find_glslang;
pub use launch::Probes;
pub use live::Live;
pub use program::has_terminal;
pub use replay::{Traced, replayer};
pub use sampler::Sampling;
pub use snapshots::SnapshotOptions;
pub use trigger::{State, Trigger};

const POLL: Duration = Duration::from_millis(20);

#[derive(Default)]
pub struct Options {
    pub program: OsString,
    pub args: Vec<OsString>,
    pub output: PathBuf,
    pub timing: Timing,
    pub api: Api,
    pub trigger: Trigger,
    pub sampling: Option<Sampling>,
    /// Whether CUDA kernels get PC sampling.
    pub stalls: bool,
    /// The NVTX range that is a frame. Without it, a few usual names are.
    pub frame_range: Option<String>,
    /// The pass or command whose submit ends a frame, in a program that does not present.
    pub frame_end: Option<String>,
    /// Whether ergs get pipeline statistics, and whether the driver is asked for the text of its code.
    pub statistics: bool,
    pub driver_code: bool,
    /// Whether what acceleration structures are built from is read.
    pub structures: bool,
    pub snapshots: Option<SnapshotOptions>,
    /// With a crash report, how long the GPU may make no progress before it counts as hung.
    pub hang_after: Option<Duration>,
    pub source_dir: Arc<SourceDir>,
    pub replacements: Vec<Replacement>,
    pub replayable: Option<Traced>,
    /// Of the trigger, only its delay and `then_stop` apply to it.
    pub experiment: Option<Experiment>,
    /// Where `program` is a replayer, the name of the program that it replays.
    pub replayed: Option<String>,
    pub tags: BTreeMap<String, String>,
}

pub struct Outcome {
    /// `None` if the recording was stopped while the program ran on.
    pub status: Option<ExitStatus>,
    /// The capture was written if, and only if, this is [`Reached::Work`].
    pub reached: Reached,
    pub notices: Vec<Notice>,
    pub devices: Vec<DeviceInfo>,
    /// Whether `--then-stop` ended the program.
    pub was_stopped: bool,
    pub is_replayable: bool,
    /// Why an experiment left no capture.
    pub problem: Option<String>,
}

/// Hears how a recording goes.
pub trait Observer {
    fn progress(&mut self, _: Progress) {}
    /// All notices so far, every few seconds.
    fn notices(&mut self, _: &[Notice]) {}
    /// Nothing more can be written. The program runs on.
    fn failure(&mut self, _: &ergscope_capture::Error) {}
}

impl Observer for () {}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Capture(#[from] ergscope_capture::Error),
    #[error("{0}; what was written before can be packed with `ergscope recover`")]
    Interrupted(ergscope_capture::Error),
    #[error("cannot start {}: {cause}", program.display())]
    Start { program: OsString, cause: io::Error },
    #[error("cannot {what}: {cause}")]
    Setup { what: &'static str, cause: io::Error },
    #[error("{0}")]
    Replay(String),
    #[error(
        "--frame-end: no pass or erg of Vulkan or OpenGL is named {name:?}. The capture was written with each \
        submit as a frame, and `ergscope report {} --table ergs` lists the names",
        capture.display()
    )]
    NoFrameEnd { name: String, capture: std::path::PathBuf },
}

fn setup(what: &'static str) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::Setup { what, cause }
}

/// Records until the program, and every process that it started and that uses the GPU, has ended.
pub fn record(options: &Options, probes: &Probes, observer: &mut impl Observer) -> Result<Outcome, Error> {
    match &options.experiment {
        Some(experiment) => live::record_experiment(experiment, options, probes, observer),
        None => whole::record(options, probes, observer),
    }
}

fn about(options: &Options) -> About {
    let trigger = &options.trigger;
    let length = |it: Duration| time(it.as_nanos() as f64);
    let recorded_with = RecordingOptions {
        timing: Some(options.timing),
        api: Some(options.api).filter(|&api| api != Api::Auto),
        stalls: options.stalls,
        no_statistics: !options.statistics,
        driver_code: options.driver_code,
        structures: options.structures,
        replaced_shaders: options.replacements.iter().map(|replacement| replacement.hash.clone()).collect(),
        snapshots: options
            .snapshots
            .as_ref()
            .map(|snapshots| snapshots.pass.clone().map_or(SnapshotScope::AllPasses, SnapshotScope::Pass)),
        frame_range: options.frame_range.clone(),
        frame_end: options.frame_end.clone(),
        on_key: trigger.on_key,
        on_crash: trigger.on_crash,
        replay: options.replayed.is_some(),
        replayable: options.replayable.map(|tool| tool.to_string()),
        descriptions: OptionDescriptions {
            counters: options
                .sampling
                .as_ref()
                .map(|sampling| format!("every {}", length(sampling.interval))),
            crash_report: options.hang_after.map(|timeout| format!("hang after {}", length(timeout))),
            frames: trigger.frames.as_ref().map(|frames| format!("{frames:?}")),
            delay: trigger.delay.map(length),
            duration: trigger.duration.map(length),
            on_hitch: trigger.on_hitch.map(length),
        },
        ..RecordingOptions::default()
    };
    let own_name = Path::new(&options.program).file_name().unwrap_or_default().to_string_lossy();
    About {
        program: options.replayed.clone().unwrap_or(own_name.into_owned()),
        recorded_unix_s: SystemTime::UNIX_EPOCH.elapsed().ok().map(|since| since.as_secs()),
        options: recorded_with,
        tags: options.tags.clone(),
        ..About::default()
    }
}
