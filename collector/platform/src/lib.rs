//! Every call that the probes and the recorder make to the operating system.

#![allow(unsafe_code)]

use std::ffi::CStr;
use std::io::{self, Read};
use std::mem::MaybeUninit;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::path::Path;

/// `CLOCK_MONOTONIC`, which the probes and the recorder share.
pub fn now_ns() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is valid for writing.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

pub fn thread_name() -> String {
    let mut name = [0u8; 17];
    // SAFETY: PR_GET_NAME writes at most 16 bytes.
    unsafe { libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr()) };
    CStr::from_bytes_until_nul(&name).map(|name| name.to_string_lossy().into_owned()).unwrap_or_default()
}

/// Starts a thread with all signals blocked. It then cannot take a signal that the program waits for,
/// and a write to a closed socket fails instead of raising SIGPIPE.
///
/// Page faults stay unblocked. A tracer such as GFXReconstruct guards mapped memory and handles the faults, and the
/// kernel kills a process whose thread faults with that signal blocked.
pub fn spawn_without_signals(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let mut all = MaybeUninit::uninit();
    let mut before = MaybeUninit::uninit();
    // SAFETY: `sigfillset` initialises `all`, and `pthread_sigmask` initialises `before`.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::sigdelset(all.as_mut_ptr(), libc::SIGSEGV);
        libc::sigdelset(all.as_mut_ptr(), libc::SIGBUS);
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
    }
    let spawned = std::thread::Builder::new().name(name.to_owned()).spawn(work);
    // SAFETY: `before` was initialised above.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), std::ptr::null_mut()) };
    spawned.map(drop)
}

/// Whether all of the program's threads have ended, the main one by `pthread_exit`.
pub fn has_own_threads_alone() -> bool {
    let is_none_of_its = |folder: &Path| {
        let stat = std::fs::read_to_string(folder.join("stat")).unwrap_or_default();
        let has_ended = stat.rsplit_once(") ").is_some_and(|(_, state)| state.starts_with('Z'));
        let is_own =
            ["read", "write", "orders", "key"].iter().any(|it| stat.contains(&format!(" (ergscope-{it}) ")));
        has_ended || is_own
    };
    let all = || {
        std::fs::read_dir("/proc/self/task")
            .is_ok_and(|mut it| it.all(|it| it.is_ok_and(|it| is_none_of_its(&it.path()))))
    };
    is_none_of_its(Path::new("/proc/self")) && all()
}

/// Writes to a socket from one of the program's threads, where a closed one must not raise SIGPIPE.
pub struct Quiet<'a>(pub &'a UnixStream);

impl io::Write for Quiet<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // SAFETY: the socket is open, and `bytes` can be read.
        let sent =
            unsafe { libc::send(self.0.as_raw_fd(), bytes.as_ptr().cast(), bytes.len(), libc::MSG_NOSIGNAL) };
        usize::try_from(sent).map_err(|_| io::Error::last_os_error())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// By the mark that it exports.
pub fn has_opengl_probe() -> bool {
    // SAFETY: the name is a C string. A failure leaves an error, which is not the program's to find.
    unsafe {
        let mark = libc::dlsym(libc::RTLD_DEFAULT, c"ergscope_opengl".as_ptr());
        libc::dlerror();
        !mark.is_null()
    }
}

pub fn at_exit(handler: extern "C" fn()) {
    // SAFETY: probes are linked with `-z nodelete`, so the handler outlives any `dlclose`.
    unsafe { libc::atexit(handler) };
}

/// Fills as much of `bytes`, at most a page, as can be read at `address`, and returns how much that was. The
/// kernel does the reading, so an unmapped page is no crash.
pub fn read_memory(address: usize, bytes: &mut [u8]) -> io::Result<usize> {
    const PAGE_BYTES: usize = 4096;
    let (mut reader, writer) = io::pipe()?;
    let wanted = bytes.len().min(PAGE_BYTES);
    let on_first_page = wanted.min(PAGE_BYTES - address % PAGE_BYTES);
    let mut length = 0;
    for piece in [on_first_page, wanted - on_first_page] {
        // SAFETY: the kernel checks the address. A sanitiser would intercept `write`, and so this is a raw call.
        if unsafe { libc::syscall(libc::SYS_write, writer.as_raw_fd(), address + length, piece) }
            != piece as libc::c_long
        {
            break;
        }
        length += piece;
    }
    reader.read_exact(&mut bytes[..length]).map(|()| length)
}
