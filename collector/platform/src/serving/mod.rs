//! What the servers need of the operating system. Every system has these functions, and does as much as it can.

#[cfg(target_os = "linux")]
mod linux_peer;

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;

/// Whether the client of a loopback connection is a process of the user who started this one. It is false where the
/// system cannot tell.
///
/// A port can pass to another client at any time, so the caller must check afterwards that its connection still stands.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
pub fn is_own_client(client: SocketAddr, server: SocketAddr) -> bool {
    #[cfg(target_os = "linux")]
    return linux_peer::is_own_client(client, server);
    #[cfg(not(target_os = "linux"))]
    false
}

/// Lets every other thread go before this one, for good. Only Linux gives each thread a nice value of its own.
pub fn lower_thread_priority() {
    #[cfg(target_os = "linux")]
    {
        const LOWEST_PRIORITY: i32 = 19;
        let _ = rustix::process::setpriority_process(None, LOWEST_PRIORITY);
    }
}

/// Limits the heap of this process, which then leaves no core file either. Only Unix has such limits.
#[cfg_attr(not(unix), expect(unused_variables))]
pub fn limit_memory(mebibytes: u32) -> io::Result<()> {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let limit = getrlimit(Resource::Data).maximum.unwrap_or(u64::MAX).min(u64::from(mebibytes) << 20);
        setrlimit(Resource::Data, Rlimit { current: Some(limit), maximum: Some(limit) })?;
        setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })?;
    }
    Ok(())
}

/// Returns the path by which a child process can run this program. On Linux it leads to this very binary, even after an
/// upgrade has replaced the file.
pub fn own_executable() -> io::Result<PathBuf> {
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { std::env::current_exe() }
}
