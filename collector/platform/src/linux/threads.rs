//! The threads of the calling process.

use std::ffi::{CStr, c_void};
use std::io;
use std::mem::MaybeUninit;
use std::path::Path;
use std::sync::OnceLock;

/// Returns the system's id of the calling thread.
pub fn thread_id() -> u32 {
    // SAFETY: the call has no arguments. It is raw because glibc has a wrapper only from version 2.30.
    unsafe { libc::syscall(libc::SYS_gettid) as u32 }
}

/// Returns the name of the calling thread.
pub fn thread_name() -> String {
    let mut name = [0u8; 17];
    // SAFETY: PR_GET_NAME writes at most 16 bytes.
    unsafe { libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr()) };
    CStr::from_bytes_until_nul(&name).map(|name| name.to_string_lossy().into_owned()).unwrap_or_default()
}

/// Returns the name of any thread of this process, or `None` if that thread has ended.
pub fn thread_name_of(id: u32) -> Option<String> {
    let name = std::fs::read_to_string(format!("/proc/self/task/{id}/comm")).ok()?;
    Some(name.trim_end().to_owned())
}

pub fn is_main_thread(id: u32) -> bool {
    id == std::process::id()
}

/// Starts a thread with all signals blocked, so that it cannot take a signal that the program waits for.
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

/// Whether all threads have ended but those with the given names. The main thread ends so by `pthread_exit`.
pub fn only_probe_threads_remain(probe_threads: &[&str]) -> bool {
    let is_ended_or_probe = |task_folder: &Path| {
        let stat = std::fs::read_to_string(task_folder.join("stat")).unwrap_or_default();
        let is_zombie = stat.rsplit_once(") ").is_some_and(|(_, state)| state.starts_with('Z'));
        is_zombie || probe_threads.iter().any(|name| stat.contains(&format!(" ({name}) ")))
    };
    // The main thread nearly always runs, which spares listing the others.
    if !is_ended_or_probe(Path::new("/proc/self")) {
        return false;
    }
    let Ok(mut tasks) = std::fs::read_dir("/proc/self/task") else { return false };
    tasks.all(|task| task.is_ok_and(|task| is_ended_or_probe(&task.path())))
}

/// Runs `handler` when the calling thread ends, but not when the thread ends the whole process. Rust's destructors of
/// thread-locals would run then too, before the exit handlers. All callers in one library must pass the same handler.
pub fn at_thread_exit(handler: fn()) {
    static HANDLER: OnceLock<fn()> = OnceLock::new();
    static KEY: OnceLock<Option<libc::pthread_key_t>> = OnceLock::new();
    unsafe extern "C" fn on_thread_exit(_: *mut c_void) {
        if let Some(handler) = HANDLER.get() {
            handler();
        }
    }

    HANDLER.get_or_init(|| handler);
    let key = KEY.get_or_init(|| {
        let mut key = 0;
        // SAFETY: `key` is valid for writing, and a probe is never unloaded.
        (unsafe { libc::pthread_key_create(&mut key, Some(on_thread_exit)) } == 0).then_some(key)
    });
    if let Some(key) = *key {
        // SAFETY: the key exists. The value is never read, and only has to be other than null.
        unsafe { libc::pthread_setspecific(key, std::ptr::dangling()) };
    }
}
