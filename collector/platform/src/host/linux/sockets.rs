//! The recorder's end of the local sockets through which probes and the sampler talk to it.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};

/// A folder with a short path. A socket's path may have only 107 bytes, which a deep `TMPDIR` can exceed.
pub const SHORT_TEMP_FOLDER: &str = "/tmp";

pub struct Listener(UnixListener);

impl Listener {
    pub fn bind(path: &Path) -> io::Result<Self> {
        UnixListener::bind(path).map(Self)
    }

    /// Makes [`Listener::accept`] fail at once when no process is waiting.
    pub fn set_nonblocking(&self) -> io::Result<()> {
        self.0.set_nonblocking(true)
    }

    pub fn accept(&self) -> io::Result<Connection> {
        self.0.accept().map(|(stream, _address)| Connection(stream))
    }
}

pub struct Connection(UnixStream);

impl Connection {
    pub fn try_clone(&self) -> io::Result<Self> {
        self.0.try_clone().map(Self)
    }

    /// Returns the id of the process at the other end, as this process sees it. Inside a container it has another.
    pub fn peer_pid(&self) -> Option<u32> {
        let credentials = rustix::net::sockopt::socket_peercred(&self.0).ok()?;
        Some(credentials.pid.as_raw_nonzero().get() as u32)
    }

    /// Makes the other end read the end of the stream. It can still write.
    pub fn close_writing(&self) {
        let _ = self.0.shutdown(Shutdown::Write);
    }
}

impl Read for Connection {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.0.read(bytes)
    }
}

impl Write for Connection {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Starts a helper whose standard input is the other end of the returned connection. The helper has a process group
/// of its own, so it outlives the Ctrl-C that ends the recorded program.
pub fn spawn_connected(mut command: Command) -> io::Result<(Child, Connection)> {
    let (recorder_end, helper_end) = UnixStream::pair()?;
    let child = command.stdin(OwnedFd::from(helper_end)).process_group(0).spawn()?;
    Ok((child, Connection(recorder_end)))
}
