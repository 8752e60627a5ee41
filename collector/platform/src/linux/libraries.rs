//! The shared libraries and drivers that the process has loaded.

use std::ffi::{CStr, OsStr, c_char, c_int};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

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
    find_loaded_symbol(name).is_some()
}

/// Returns the address of a symbol that the executable or a library in its global scope exports.
pub fn find_loaded_symbol(name: &CStr) -> Option<usize> {
    // SAFETY: the name is a C string. A failure leaves an error, which is cleared so that the program cannot find it.
    unsafe {
        let symbol = libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr());
        libc::dlerror();
        (!symbol.is_null()).then_some(symbol as usize)
    }
}

/// Returns the path of the executable or library that holds `address`, and the address as that file's symbols give it.
pub fn locate_code(address: usize) -> Option<(PathBuf, u64)> {
    /// The first fields of the dynamic linker's `link_map`.
    #[repr(C)]
    struct LoadedFile {
        load_bias: usize,
        path: *const c_char,
    }
    const RTLD_DL_LINKMAP: c_int = 2;

    // SAFETY: zeros are a valid `Dl_info`. On success, `file` points at the linker's entry for a loaded file.
    let (path, load_bias) = unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        let mut file: *const LoadedFile = std::ptr::null();
        libc::dladdr1(address as *const _, &raw mut info, (&raw mut file).cast(), RTLD_DL_LINKMAP);
        let file = file.as_ref()?;
        (OsStr::from_bytes(CStr::from_ptr(file.path).to_bytes()), file.load_bias)
    };
    // The executable has no name in the linker's list.
    let path = if path.is_empty() { std::env::current_exe() } else { std::path::absolute(path) };
    Some((path.ok()?, (address - load_bias) as u64))
}

/// Returns the version of a driver in the kernel, such as `nvidia`.
pub fn kernel_driver_version(name: &str) -> Option<String> {
    let version = std::fs::read_to_string(format!("/sys/module/{name}/version")).ok()?;
    Some(version.trim_end().to_owned())
}
