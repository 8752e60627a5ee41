//! The calling process: what it runs, and how it ends.

/// Returns the file name of the executable, without its folder. Under Wine, that is the Windows program's.
pub fn program_name() -> String {
    let first_argument = || std::env::args_os().next();
    let executable = std::env::current_exe().ok().map(Into::into);
    // The first argument is second best, because a program may write any text over it.
    let path = if is_under_wine() { first_argument() } else { executable.or_else(first_argument) };
    let path = path.unwrap_or_default();
    path.to_string_lossy().rsplit(['/', '\\']).next().unwrap_or_default().to_owned()
}

pub fn is_under_wine() -> bool {
    std::env::var_os("WINELOADERNOEXEC").is_some()
}

/// Runs `handler` in each child that the process forks, on the child's only thread.
pub fn in_forked_child(handler: extern "C" fn()) {
    // SAFETY: a probe is never unloaded, so the handler stays valid.
    unsafe { libc::pthread_atfork(None, None, Some(handler)) };
}

/// Runs `handler` when the process exits normally. Handlers run in the reverse order of their registration.
pub fn at_exit(handler: extern "C" fn()) {
    // SAFETY: probes are linked with `-z nodelete`, so the handler outlives any `dlclose`.
    unsafe { libc::atexit(handler) };
}
