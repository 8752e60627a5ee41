//! How a recording is going, and how it has ended.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::process::ExitStatus;

use ergscope_model::{DeviceInfo, Notice};

/// How far the program got towards GPU work.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reached {
    #[default]
    Nothing,
    Instance,
    Device,
    Cuda,
    Work,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum RecordingState {
    /// The trigger has yet to start the recording.
    Waiting,
    /// Frames are being timed, and kept only if a hitch or a crash comes.
    Watching,
    #[default]
    Recording,
    Done,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Progress {
    pub frames: u64,
    pub ergs: u64,
    pub program_ended: bool,
    pub state: RecordingState,
}

/// Hears how a recording goes.
pub trait Observer {
    fn progress(&mut self, _progress: Progress) {}
    /// Gets all notices so far, every few seconds.
    fn notices(&mut self, _notices: &[Notice]) {}
    /// Nothing more can be written. The program runs on.
    fn failure(&mut self, _error: &ergscope_capture::Error) {}
}

impl Observer for () {}

pub struct Outcome {
    /// `None` if the recording was stopped while the program ran on.
    pub status: Option<ExitStatus>,
    /// Work that a trigger left out does not count as reached.
    pub reached: Reached,
    /// Whether a capture was written to the output.
    pub is_written: bool,
    pub notices: Vec<Notice>,
    /// All devices that the program created, including those that did no work.
    pub devices: Vec<DeviceInfo>,
    /// Whether `--then-stop` ended the program.
    pub was_stopped: bool,
    /// Whether the trigger got all that it asked for before the program ended.
    pub is_trigger_satisfied: bool,
    pub is_replayable: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Capture(#[from] ergscope_capture::Error),
    #[error("{0}; what was written before can be packed with `ergscope recover`")]
    Interrupted(ergscope_capture::Error),
    #[error("cannot start {}: {cause}", program.display())]
    Start { program: OsString, cause: io::Error },
    #[error("cannot {action}: {cause}")]
    Setup { action: &'static str, cause: io::Error },
    #[error("{0}")]
    Replay(String),
    #[error(
        "--frame-end: no pass or erg of Vulkan or OpenGL is named {name:?}. The capture was written with each \
        submit as a frame, and `ergscope report {} --table ergs` lists the names",
        capture.display()
    )]
    NoFrameEnd { name: String, capture: PathBuf },
    #[error(
        "--frame-end: no pass or erg of Vulkan or OpenGL is named {name:?}, so no frame ended. Record without \
        --frame-end, and `ergscope report --table ergs` lists the names"
    )]
    NoFrameEndForTrigger { name: String },
}

impl Error {
    /// Returns a function that makes the error for a failed `action`, such as "unpack the probes".
    pub(crate) fn setup(action: &'static str) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Setup { action, cause }
    }
}
