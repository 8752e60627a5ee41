//! The running program: the signals that it is sent, the user's key, and its end.

use std::io::{self, BufRead};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, getpgrp, kill_process};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM, SIGUSR1};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithOrigin;

use crate::{Error, Options, orphans, setup};

/// How long a launcher's children may take to start GPU work after it has ended.
const LAUNCHER_PATIENCE: Duration = Duration::from_secs(60);
/// For `--then-stop`: the time between one step and the next, harsher one.
const STOP_PATIENCE: Duration = Duration::from_secs(3);

pub(crate) struct Program {
    child: Child,
    /// This process's own children.
    own: Vec<u32>,
    ended: Option<(ExitStatus, Instant)>,
    orphans: Vec<Pid>,
    signals: SignalsInfo<WithOrigin>,
    stop_requests: u32,
    pressed: Arc<AtomicBool>,
    /// How many steps [`Program::stop`] has taken, and when it took the last.
    stopping: Option<(u32, Instant)>,
}

impl Program {
    pub fn start(options: &Options, mut command: Command, sampler: Option<u32>) -> Result<Self, Error> {
        let signals =
            SignalsInfo::new([SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGCHLD]).map_err(setup("handle signals"))?;
        let pressed = Arc::new(AtomicBool::new(false));
        if options.trigger.on_key && has_terminal() {
            command.stdin(Stdio::null());
            let pressed = Arc::clone(&pressed);
            let lines = move || {
                io::stdin()
                    .lock()
                    .split(b'\n')
                    .map_while(Result::ok)
                    .for_each(|_| pressed.store(true, Relaxed))
            };
            std::thread::spawn(lines);
        }
        orphans::adopt();
        let child =
            command.spawn().map_err(|cause| Error::Start { program: options.program.clone(), cause })?;
        let own = sampler.into_iter().chain([child.id()]).collect();
        Ok(Self {
            child,
            own,
            ended: None,
            orphans: Vec::new(),
            signals,
            stop_requests: 0,
            pressed,
            stopping: None,
        })
    }

    /// Passes signals on, and returns the program's status once it has ended.
    pub fn poll(&mut self) -> Option<ExitStatus> {
        let mut has_news = false;
        for origin in self.signals.pending() {
            match origin.signal {
                SIGCHLD => has_news = true,
                SIGUSR1 => self.pressed.store(true, Relaxed),
                signal => {
                    self.stop_requests += if self.ended.is_some() { 2 } else { 1 };
                    // The terminal sends Ctrl-C to the program itself.
                    let from_terminal = signal == SIGINT && origin.process.is_none();
                    if let Some(signal) =
                        Signal::from_named_raw(signal).filter(|_| self.ended.is_none() && !from_terminal)
                    {
                        let _ = kill_process(Pid::from_child(&self.child), signal);
                    }
                }
            }
        }
        if self.ended.is_none() {
            self.ended = self.child.try_wait().ok().flatten().map(|status| (status, Instant::now()));
            has_news |= self.ended.is_some();
        }
        if has_news {
            self.orphans = orphans::running(&self.own);
        }
        self.ended.map(|(status, _)| status)
    }

    pub fn take_press(&self) -> bool {
        self.pressed.swap(false, Relaxed)
    }

    /// Whether the program may have been a launcher, whose children have yet to use the GPU.
    pub fn may_start_work(&self) -> bool {
        let is_recent = self.ended.is_some_and(|(_, at)| at.elapsed() < LAUNCHER_PATIENCE);
        is_recent && self.stop_requests == 0 && !self.orphans.is_empty()
    }

    /// Call this again and again. It asks the processes that use the GPU to end, so that a script around them can
    /// tidy up. Later it asks the program too, and at last it kills them.
    pub fn stop(&mut self, using_gpu: impl Iterator<Item = Pid>) {
        let step = match self.stopping {
            Some((_, at)) if at.elapsed() < STOP_PATIENCE => return,
            stopping => stopping.map_or(0, |(steps, _)| steps),
        };
        self.stopping = Some((step + 1, Instant::now()));
        let program = (step > 0 && self.ended.is_none()).then(|| Pid::from_child(&self.child));
        for process in using_gpu.chain(program) {
            let _ = kill_process(process, if step < 2 { Signal::TERM } else { Signal::KILL });
        }
    }

    pub fn was_stopped(&self) -> bool {
        self.stopping.is_some()
    }

    /// Whether the user will not wait for the processes that are left.
    pub fn gave_up(&self) -> bool {
        self.stop_requests > 1
    }
}

/// Whether Enter can be read. A job in the background would be suspended for trying.
pub fn has_terminal() -> bool {
    rustix::termios::tcgetpgrp(io::stdin()).is_ok_and(|group| group == getpgrp())
}
