//! Shows the progress of a recording, and its urgent notices, while the program runs.

use std::collections::HashSet;

use anyhow::Result;
use ergscope_model::units::counted;
use ergscope_model::{Notice, NoticeKind};
use ergscope_platform::host::has_terminal;
use ergscope_recorder::{Observer, Options, Progress, RecordingState};
use indicatif::{ProgressBar, ProgressStyle};

use crate::terminal::say;

pub fn is_incompatibility(notice: &Notice) -> bool {
    notice.kind().is_some_and(NoticeKind::is_incompatibility)
}

pub struct Spinner {
    bar: ProgressBar,
    /// The key is explained at the first progress, once its signal is being handled.
    must_explain_key: bool,
    /// The words for [`RecordingState::Watching`].
    watching: &'static str,
    /// Whether to warn of work that cannot be timed.
    warns: bool,
    /// Each warning is printed once.
    printed_warnings: HashSet<String>,
}

impl Spinner {
    pub fn new(options: &Options, warns: bool) -> Result<Self> {
        let trigger = &options.trigger;
        let style = ProgressStyle::with_template("{spinner} {elapsed} {wide_msg}")?;
        Ok(Self {
            bar: ProgressBar::new_spinner().with_style(style),
            must_explain_key: trigger.on_key,
            watching: if trigger.on_hitch.is_some() {
                "Watching for a hitch"
            } else {
                "Watching for a crash"
            },
            warns,
            printed_warnings: HashSet::new(),
        })
    }

    pub fn say(&self, line: &str) {
        self.bar.suspend(|| say(line));
    }
}

impl Observer for Spinner {
    fn progress(&mut self, Progress { frames, ergs, program_ended, state }: Progress) {
        if std::mem::take(&mut self.must_explain_key) {
            let enter = if has_terminal() { "press Enter here, " } else { "" };
            say(&format!(
                "To record, {enter}press F11 in an X11 window, or run: kill -USR1 {}",
                std::process::id()
            ));
        }
        let state = match state {
            _ if program_ended => "Waiting for the program's other processes (Ctrl-C stops)",
            RecordingState::Waiting => "Waiting for the trigger",
            RecordingState::Watching => self.watching,
            RecordingState::Recording => "Recording",
            RecordingState::Done => "Done, and waiting for the program to end",
        };
        self.bar.set_message(format!("{state}: {}, {}", counted(frames, "frame"), counted(ergs, "erg")));
        self.bar.tick();
    }

    fn notices(&mut self, notices: &[Notice]) {
        let is_urgent = |notice: &&Notice| {
            (self.warns && is_incompatibility(notice))
                || matches!(notice.kind(), Some(NoticeKind::ProbeFault | NoticeKind::Crash))
        };
        for notice in notices.iter().filter(is_urgent) {
            if self.printed_warnings.insert(notice.message.clone()) {
                self.bar.suspend(|| say(&format!("Warning: {}", notice.message)));
            }
        }
    }

    fn failure(&mut self, error: &ergscope_capture::Error) {
        self.say(&format!("Stopped recording: {error}."));
    }
}

impl Drop for Spinner {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
