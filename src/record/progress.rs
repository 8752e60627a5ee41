//! What `record` says while the program runs.

use std::collections::HashSet;

use anyhow::Result;
use ergscope_model::units::counted;
use ergscope_model::{Notice, NoticeKind};
use ergscope_recorder::{Observer, Progress, State, Trigger, has_terminal};
use indicatif::{ProgressBar, ProgressStyle};

use crate::terminal::say;

pub fn is_incompatibility(notice: &Notice) -> bool {
    notice.kind().is_some_and(NoticeKind::is_incompatibility)
}

pub struct Spinner {
    bar: ProgressBar,
    /// It is explained at the first progress, once the signal is being handled.
    has_key: bool,
    watching: &'static str,
    warns: bool,
    said: HashSet<String>,
}

impl Spinner {
    pub fn new(trigger: &Trigger, warns: bool) -> Result<Self> {
        let style = ProgressStyle::with_template("{spinner} {elapsed} {wide_msg}")?;
        Ok(Self {
            bar: ProgressBar::new_spinner().with_style(style),
            has_key: trigger.on_key,
            watching: if trigger.on_hitch.is_some() {
                "Watching for a hitch"
            } else {
                "Watching for a crash"
            },
            warns,
            said: HashSet::new(),
        })
    }

    pub fn say(&self, line: &str) {
        self.bar.suspend(|| say(line));
    }
}

impl Observer for Spinner {
    fn progress(&mut self, Progress { frames, ergs, program_ended, state }: Progress) {
        if std::mem::take(&mut self.has_key) {
            let enter = if has_terminal() { "press Enter here, " } else { "" };
            say(&format!(
                "To record, {enter}press F11 in an X11 window, or run: kill -USR1 {}",
                std::process::id()
            ));
        }
        let state = match state {
            _ if program_ended => "Waiting for the program's other processes (Ctrl-C stops)",
            State::Waiting => "Waiting for the trigger",
            State::Watching => self.watching,
            State::Recording => "Recording",
            State::Done => "Done, and waiting for the program to end",
        };
        self.bar.set_message(format!("{state}: {}, {}", counted(frames, "frame"), counted(ergs, "erg")));
        self.bar.tick();
    }

    fn notices(&mut self, notices: &[Notice]) {
        let is_urgent = |it: &&Notice| {
            (self.warns && is_incompatibility(it))
                || matches!(it.kind(), Some(NoticeKind::ProbeFault | NoticeKind::Crash))
        };
        for notice in notices.iter().filter(is_urgent).filter(|it| self.said.insert(it.message.clone())) {
            self.bar.suspend(|| say(&format!("Warning: {}", notice.message)));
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
