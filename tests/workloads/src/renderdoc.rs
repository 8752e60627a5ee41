//! Tells RenderDoc where a frame begins and ends, since these programs never present one.

use std::ffi::c_void;
use std::ptr::null_mut;

/// The positions of `StartFrameCapture` and `EndFrameCapture` in version 1.0.0 of its API.
const VERSION: i32 = 10_000;
const START: usize = 19;
const END: usize = 21;

type Mark = unsafe extern "C" fn(*mut c_void, *mut c_void) -> u32;

fn functions() -> Option<*mut Mark> {
    let mut table = null_mut();
    // SAFETY: the function is as `renderdoc_app.h` has it. A library that is not loaded yet stays so.
    unsafe {
        let library = libc::dlopen(c"librenderdoc.so".as_ptr(), libc::RTLD_NOW | libc::RTLD_NOLOAD);
        let found = libc::dlsym(library, c"RENDERDOC_GetAPI".as_ptr());
        let get: Option<unsafe extern "C" fn(i32, *mut *mut Mark) -> i32> = std::mem::transmute(found);
        (get?(VERSION, &mut table) == 1).then_some(table)
    }
}

pub fn is_loaded() -> bool {
    functions().is_some()
}

pub fn mark(begins: bool) {
    // SAFETY: the table has both functions, and null stands for any device and window.
    functions()
        .map(|table| unsafe { (*table.add(if begins { START } else { END }))(null_mut(), null_mut()) });
}
