//! Asks the dynamic loader, past anything that stands in for it.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use super::Address;

/// The symbol version that `dlsym` and `dlopen` have in every glibc.
#[cfg(target_arch = "x86_64")]
const OLDEST_VERSION: &CStr = c"GLIBC_2.2.5";
#[cfg(target_arch = "aarch64")]
const OLDEST_VERSION: &CStr = c"GLIBC_2.17";

/// How the file names of the system's OpenGL libraries begin.
const SYSTEM_NAMES: [&str; 6] =
    ["libGL.so", "libGLX.so", "libOpenGL.so", "libEGL.so", "libGLESv2.so", "libGLESv1_CM.so"];
/// A library of such a name is the system's if it finds one of these symbols: libglvnd has the first, and Mesa's own
/// libraries the second. The libraries of ANGLE and gl4es have only the names.
const SYSTEM_SYMBOLS: [&CStr; 2] = [c"__glDispatchInit", c"_glapi_get_dispatch"];

/// Returns glibc's own function of this name. It takes no lock, because the loader may call back into the probe.
fn real(cache: &AtomicPtr<c_void>, name: &CStr) -> Address {
    if cache.load(Relaxed).is_null() {
        // SAFETY: both are C strings.
        cache
            .store(unsafe { libc::dlvsym(libc::RTLD_NEXT, name.as_ptr(), OLDEST_VERSION.as_ptr()) }, Relaxed);
    }
    cache.load(Relaxed)
}

pub fn real_dlsym() -> Address {
    static REAL: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
    real(&REAL, c"dlsym")
}

/// Calls the real `dlsym`.
pub fn symbol(handle: Address, name: &CStr) -> Option<Address> {
    type Dlsym = unsafe extern "C" fn(Address, *const c_char) -> Address;
    // SAFETY: glibc has it, and the handle is the program's or an open one.
    let found = unsafe { std::mem::transmute::<Address, Dlsym>(real_dlsym())(handle, name.as_ptr()) };
    // The use keeps this from being a jump, after which RTLD_NEXT would count from the caller.
    (!std::hint::black_box(found).is_null()).then_some(found)
}

/// Clears the loader's error, which the program would take for its own.
pub fn forget_error() {
    // SAFETY: it has no conditions.
    unsafe { libc::dlerror() };
}

struct Library(Address);

impl Library {
    fn open(name: &CStr, flags: c_int) -> Option<Self> {
        type Dlopen = unsafe extern "C" fn(*const c_char, c_int) -> Address;
        static REAL: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
        // SAFETY: glibc has it, and `name` is a C string.
        let handle = unsafe {
            std::mem::transmute::<Address, Dlopen>(real(&REAL, c"dlopen"))(
                name.as_ptr(),
                flags | libc::RTLD_LAZY,
            )
        };
        (!handle.is_null()).then(|| Self(handle))
    }

    fn loaded(name: &CStr) -> Option<Self> {
        Self::open(name, libc::RTLD_NOLOAD)
    }
}

impl Drop for Library {
    fn drop(&mut self) {
        // SAFETY: this handle was opened once.
        unsafe { libc::dlclose(self.0) };
    }
}

fn file_of(address: Address) -> Option<CString> {
    // SAFETY: all zeros are a valid `Dl_info`, and a name that is found is a C string.
    unsafe {
        let mut info = std::mem::zeroed::<libc::Dl_info>();
        let is_found = libc::dladdr(address, &mut info) != 0 && !info.dli_fname.is_null();
        is_found.then(|| CStr::from_ptr(info.dli_fname).to_owned())
    }
}

fn probe_file() -> Option<CString> {
    file_of(probe_file as Address)
}

pub fn is_in_probe(address: Address) -> bool {
    file_of(address) == probe_file()
}

/// Keeps the library of an address loaded for good, since the probe remembers the address.
pub fn pin(address: Address) {
    file_of(address).and_then(|file| Library::open(&file, libc::RTLD_NOLOAD | libc::RTLD_NODELETE));
}

/// Returns whether an address lies in one of the system's OpenGL libraries, and if so pins that.
pub fn pin_if_system(address: Address) -> bool {
    let is_system = file_of(address).is_some_and(|file| {
        let name = file.to_bytes().rsplit(|&byte| byte == b'/').next().unwrap_or_default();
        SYSTEM_NAMES.iter().any(|prefix| name.starts_with(prefix.as_bytes()))
            && Library::loaded(&file).is_some_and(|library| {
                SYSTEM_SYMBOLS.iter().any(|marker| symbol(library.0, marker).is_some())
            })
    });
    if is_system {
        pin(address);
    }
    is_system
}

fn loaded_files() -> Vec<CString> {
    unsafe extern "C" fn add(info: *mut libc::dl_phdr_info, _: usize, files: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid entry, and the list that it was given.
        unsafe { (*files.cast::<Vec<CString>>()).push(CStr::from_ptr((*info).dlpi_name).to_owned()) };
        0
    }
    let mut files: Vec<CString> = Vec::new();
    // SAFETY: `files` outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut files).cast()) };
    files
}

/// Returns the function that a call would reach without the probe. A plug-in's own libraries are not in the global
/// scope, so those are searched too.
pub fn provider(name: &CStr) -> Option<Address> {
    // Mesa's driver for GLX exports some functions too, and joins the global scope when the first context is made.
    let is_in_driver =
        |found: Address| file_of(found).is_some_and(|file| file.to_string_lossy().contains("/libGLX_"));
    symbol(libc::RTLD_NEXT, name).filter(|&found| !is_in_driver(found)).or_else(|| {
        let files = loaded_files();
        let probe = probe_file()?;
        let later = &files[files.iter().position(|file| *file == probe)? + 1..];
        let is_later = |found: &Address| file_of(*found).is_some_and(|file| later.contains(&file));
        later.iter().find_map(|file| symbol(Library::loaded(file)?.0, name).filter(is_later))
    })
}

/// Loads the library that has a function. This serves a tracer above the probe, which would have loaded the library
/// itself on finding nothing beneath it.
pub fn load_provider(name: &CStr) -> Option<Address> {
    let has_egl = Library::loaded(c"libEGL.so.1").is_some();
    let files: &[&CStr] = match name.to_bytes() {
        [b'e', ..] => &[c"libEGL.so.1"],
        [b'g', b'l', b'X', ..] => &[c"libGL.so.1"],
        _ if has_egl => &[c"libGL.so.1", c"libOpenGL.so.0", c"libGLESv2.so.2"],
        _ => &[c"libGL.so.1"],
    };
    files.iter().find_map(|file| symbol(Library::open(file, libc::RTLD_NODELETE)?.0, name))
}

/// Returns one of the system's own functions, from the first of `files` that is loaded.
pub fn system(files: &[&CStr], name: &CStr) -> Option<Address> {
    let found = files
        .iter()
        .find_map(|file| symbol(Library::loaded(file)?.0, name).filter(|&found| pin_if_system(found)));
    forget_error();
    found
}
