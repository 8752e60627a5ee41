//! The calling process: what it runs, and how it ends.

use std::ffi::CStr;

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

/// Whether a library in the process's global scope exports `name`.
pub fn is_library_symbol_loaded(name: &CStr) -> bool {
    // SAFETY: the name is a C string. A failure leaves an error, which is cleared so that the program cannot find it.
    unsafe {
        let symbol = libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr());
        libc::dlerror();
        !symbol.is_null()
    }
}

/// Runs `handler` when the process exits normally. Handlers run in the reverse order of their registration.
pub fn at_exit(handler: extern "C" fn()) {
    // SAFETY: probes are linked with `-z nodelete`, so the handler outlives any `dlclose`.
    unsafe { libc::atexit(handler) };
}
