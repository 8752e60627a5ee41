//! Asks the dynamic loader, past anything that stands in for it.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use super::Address;

#[cfg(target_arch = "x86_64")]
const OLDEST_VERSION: &CStr = c"GLIBC_2.2.5";
#[cfg(target_arch = "aarch64")]
const OLDEST_VERSION: &CStr = c"GLIBC_2.17";

const SYSTEM_NAMES: [&str; 6] =
    ["libGL.so", "libGLX.so", "libOpenGL.so", "libEGL.so", "libGLESv2.so", "libGLESv1_CM.so"];
/// Those of libglvnd have the first, and Mesa's own the second. ANGLE's and gl4es's have the names alone.
const SYSTEM_MARKS: [&CStr; 2] = [c"__glDispatchInit", c"_glapi_get_dispatch"];

/// No lock, because the loader may call back.
fn real(known: &AtomicPtr<c_void>, name: &CStr) -> Address {
    if known.load(Relaxed).is_null() {
        // SAFETY: both are C strings.
        known
            .store(unsafe { libc::dlvsym(libc::RTLD_NEXT, name.as_ptr(), OLDEST_VERSION.as_ptr()) }, Relaxed);
    }
    known.load(Relaxed)
}

pub fn real_dlsym() -> Address {
    static REAL: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
    real(&REAL, c"dlsym")
}

pub fn symbol(handle: Address, name: &CStr) -> Option<Address> {
    type Dlsym = unsafe extern "C" fn(Address, *const c_char) -> Address;
    // SAFETY: glibc has it, and the handle is the program's or an open one.
    let found = unsafe { std::mem::transmute::<Address, Dlsym>(real_dlsym())(handle, name.as_ptr()) };
    // The use keeps this from being a jump, after which RTLD_NEXT would count from the caller.
    (!std::hint::black_box(found).is_null()).then_some(found)
}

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

fn own_file() -> Option<CString> {
    file_of(own_file as Address)
}

pub fn is_own(address: Address) -> bool {
    file_of(address) == own_file()
}

/// Keeps its library loaded for good, since the probe remembers the address.
pub fn pin(address: Address) {
    file_of(address).and_then(|file| Library::open(&file, libc::RTLD_NOLOAD | libc::RTLD_NODELETE));
}

pub fn pin_if_system(address: Address) -> bool {
    let is_system = file_of(address).is_some_and(|file| {
        let name = file.to_bytes().rsplit(|&byte| byte == b'/').next().unwrap_or_default();
        SYSTEM_NAMES.iter().any(|it| name.starts_with(it.as_bytes()))
            && Library::loaded(&file)
                .is_some_and(|it| SYSTEM_MARKS.iter().any(|mark| symbol(it.0, mark).is_some()))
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

/// What a call would reach without the probe. A plug-in's own libraries are not in the global scope.
pub fn provider(name: &CStr) -> Option<Address> {
    // Mesa's driver for GLX exports some functions too, and joins the global scope when the first context is made.
    let is_drivers =
        |found: Address| file_of(found).is_some_and(|file| file.to_string_lossy().contains("/libGLX_"));
    symbol(libc::RTLD_NEXT, name).filter(|&found| !is_drivers(found)).or_else(|| {
        let files = loaded_files();
        let own = own_file()?;
        let later = &files[files.iter().position(|file| *file == own)? + 1..];
        let is_later = |found: &Address| file_of(*found).is_some_and(|file| later.contains(&file));
        later.iter().find_map(|file| symbol(Library::loaded(file)?.0, name).filter(is_later))
    })
}

/// For a tracer above the probe, which would have loaded the library on finding nothing beneath itself.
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

/// A function of the system's own, from the first of `files` that is loaded.
pub fn system(files: &[&CStr], name: &CStr) -> Option<Address> {
    let found =
        files.iter().find_map(|file| symbol(Library::loaded(file)?.0, name).filter(|&it| pin_if_system(it)));
    forget_error();
    found
}
