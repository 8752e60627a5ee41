//! The running program: the signals that it is sent, the user's key, and its end.

use std::io::{self, BufRead};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use ergscope_platform::host::{self, SignalEvent, Signals};

use crate::options::Options;
use crate::outcome::Error;

/// How long a launcher's children may take to start GPU work after the launcher has ended.
const LAUNCHER_TIMEOUT: Duration = Duration::from_secs(60);
/// The time between one step of `--then-stop` and the next, harsher one.
const STOP_STEP_TIMEOUT: Duration = Duration::from_secs(3);

/// The steps by which `--then-stop` ends a program.
#[derive(Clone, Copy, PartialEq)]
enum StopStep {
    /// Only the processes that use the GPU are asked to end, so that a script around them can tidy up.
    AskGpuProcesses,
    AskProgramToo,
    Kill,
}

pub struct Program {
    child: Child,
    /// The recorder's own children, which are no orphans of the program.
    own_children: Vec<u32>,
    exit: Option<(ExitStatus, Instant)>,
    running_orphans: usize,
    signals: Signals,
    /// Whether the user has asked the recorder to end, as by Ctrl-C.
    is_interrupted: bool,
    has_user_given_up: bool,
    is_key_pressed: Arc<AtomicBool>,
    last_stop_step: Option<(StopStep, Instant)>,
}

/// Sets `is_pressed` at each Enter in the terminal.
fn watch_enter(is_pressed: Arc<AtomicBool>) {
    std::thread::spawn(move || {
        for _line in io::stdin().lock().split(b'\n').map_while(Result::ok) {
            is_pressed.store(true, Relaxed);
        }
    });
}

impl Program {
    pub fn start(options: &Options, mut command: Command, sampler_pid: Option<u32>) -> Result<Self, Error> {
        let signals = Signals::catch().map_err(Error::setup("handle signals"))?;
        let is_key_pressed = Arc::new(AtomicBool::new(false));
        if options.trigger.on_key && host::has_terminal() {
            command.stdin(Stdio::null());
            watch_enter(Arc::clone(&is_key_pressed));
        }

        host::adopt_orphans();
        let child =
            command.spawn().map_err(|cause| Error::Start { program: options.program.clone(), cause })?;
        Ok(Self {
            own_children: sampler_pid.into_iter().chain([child.id()]).collect(),
            child,
            exit: None,
            running_orphans: 0,
            signals,
            is_interrupted: false,
            has_user_given_up: false,
            is_key_pressed,
            last_stop_step: None,
        })
    }

    /// Passes signals on to the program, and notices when it or its orphans have ended.
    pub fn poll(&mut self) {
        let mut has_child_ended = false;
        for event in self.signals.pending() {
            match event {
                SignalEvent::ChildEnded => has_child_ended = true,
                SignalEvent::KeyPressed => self.is_key_pressed.store(true, Relaxed),
                SignalEvent::Stop(request) => {
                    self.has_user_given_up |= self.is_interrupted || self.exit.is_some();
                    self.is_interrupted = true;
                    if self.exit.is_none() {
                        request.forward_to(self.child.id());
                    }
                }
            }
        }

        if self.exit.is_none() {
            self.exit = self.child.try_wait().ok().flatten().map(|status| (status, Instant::now()));
            has_child_ended |= self.exit.is_some();
        }
        if has_child_ended {
            self.running_orphans = host::running_orphans(&self.own_children);
        }
    }

    /// The program's exit status, as of the last [`Program::poll`].
    pub fn status(&self) -> Option<ExitStatus> {
        self.exit.map(|(status, _)| status)
    }

    pub fn take_key_press(&self) -> bool {
        self.is_key_pressed.swap(false, Relaxed)
    }

    /// Whether the program may have been a launcher, whose children have yet to use the GPU.
    pub fn children_may_start_work(&self) -> bool {
        let has_just_ended = self.exit.is_some_and(|(_, ended_at)| ended_at.elapsed() < LAUNCHER_TIMEOUT);
        has_just_ended && !self.is_interrupted && self.running_orphans > 0
    }

    /// Takes the next [`StopStep`] once it is due. Call it again and again, with the processes that use the GPU.
    pub fn stop(&mut self, gpu_pids: impl Iterator<Item = u32>) {
        let step = match self.last_stop_step {
            None => StopStep::AskGpuProcesses,
            Some((_, taken_at)) if taken_at.elapsed() < STOP_STEP_TIMEOUT => return,
            Some((StopStep::AskGpuProcesses, _)) => StopStep::AskProgramToo,
            Some((StopStep::AskProgramToo | StopStep::Kill, _)) => StopStep::Kill,
        };
        self.last_stop_step = Some((step, Instant::now()));

        let includes_program = step != StopStep::AskGpuProcesses && self.exit.is_none();
        for pid in gpu_pids.chain(includes_program.then(|| self.child.id())) {
            if step == StopStep::Kill { host::kill(pid) } else { host::terminate(pid) }
        }
    }

    pub fn was_stopped(&self) -> bool {
        self.last_stop_step.is_some()
    }

    /// Whether the user will not wait for the processes that are left: by a second Ctrl-C, or one after the program's end.
    pub fn has_user_given_up(&self) -> bool {
        self.has_user_given_up
    }
}
