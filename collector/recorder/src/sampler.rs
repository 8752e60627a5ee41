//! Runs the counter sampler, a process of its own, from before the program starts until its work has ended.

use std::fs::File;
use std::io;
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use ergscope_model::NoticeKind;
use ergscope_protocol::record::Record;

use crate::POLL;
use crate::listen::{Listener, Process};
use crate::run::Keeper;

const PATIENCE: Duration = Duration::from_secs(30);

pub struct Sampling {
    /// A program and its arguments. It calls `ergscope_sampler::run` on its standard input.
    pub command: Vec<std::ffi::OsString>,
    pub interval: Duration,
}

pub struct Sampler {
    child: Child,
    socket: UnixStream,
    stopped_at: Option<Instant>,
    _lock: File,
}

/// It is locked for as long as the sampler holds the hardware.
pub fn lock_file(socket: &Path) -> PathBuf {
    socket.with_file_name("sampler")
}

impl Sampler {
    /// Returns once samples are being taken, or have failed.
    pub fn start(sampling: &Sampling, listener: &mut Listener, keeper: &mut impl Keeper) -> Option<Self> {
        let cannot =
            |error| keeper.notice(NoticeKind::NoCounters, format!("the sampler did not start ({error})"));
        let (sampler, process) = Self::spawn(sampling, listener).map_err(cannot).ok()?;
        keeper.set_sampler(process);
        let deadline = Instant::now() + PATIENCE;
        let mut waiting = true;
        while waiting && Instant::now() < deadline {
            let (messages, connections) = listener.receive(POLL);
            waiting = connections > 0;
            for (process, record) in messages {
                match record {
                    Record::Loaded => waiting = false,
                    record => keeper.take(process, record),
                }
            }
        }
        Some(sampler)
    }

    fn spawn(sampling: &Sampling, listener: &mut Listener) -> io::Result<(Self, Process)> {
        let lock = File::create(lock_file(listener.path()))?;
        lock.lock()?;
        let (socket, theirs) = UnixStream::pair()?;
        let (program, args) = sampling.command.split_first().ok_or(io::ErrorKind::InvalidInput)?;
        // In a group of its own, it outlives the Ctrl-C that ends the program.
        let child = Command::new(program)
            .args(args)
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .process_group(0)
            .spawn()?;
        let process = listener.adopt(socket.try_clone()?);
        Ok((Self { child, socket, stopped_at: None, _lock: lock }, process))
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// It then reads what the hardware still holds, and ends.
    pub fn stop(&mut self) {
        self.stopped_at.get_or_insert_with(Instant::now);
        let _ = self.socket.shutdown(Shutdown::Write);
    }

    pub fn has_ended(&mut self, keeper: &mut impl Keeper) -> bool {
        if self.stopped_at.is_some_and(|at| at.elapsed() > PATIENCE) {
            let _ = self.child.kill();
        }
        let Some(status) = self.child.try_wait().ok().flatten() else { return false };
        if !status.success() {
            keeper.notice(NoticeKind::SomeCounters, format!("the sampler ended early, with {status}"));
        }
        true
    }
}
