//! The shared libraries and drivers that the process has loaded.

use std::ffi::CStr;

use libloading::Library;
use libloading::os::unix;

/// Returns the library of this file name if the process has loaded it. It never loads one.
pub fn find_loaded_library(name: &str) -> Option<Library> {
    // SAFETY: the library is loaded already, so none of its initialisers runs.
    let library =
        unsafe { unix::Library::open(Some(name), unix::RTLD_LAZY | unix::RTLD_LOCAL | libc::RTLD_NOLOAD) };
    library.ok().map(Library::from)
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

/// Returns the version of a driver in the kernel, such as `nvidia`.
pub fn kernel_driver_version(name: &str) -> Option<String> {
    let version = std::fs::read_to_string(format!("/sys/module/{name}/version")).ok()?;
    Some(version.trim_end().to_owned())
}
