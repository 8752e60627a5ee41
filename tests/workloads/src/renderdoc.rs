//! Tells RenderDoc where a frame begins and ends, since these programs never present one.

use std::ffi::c_void;
use std::ptr::null_mut;

/// Version 1.0.0 of RenderDoc's API.
const VERSION: i32 = 10_000;
/// The positions of `StartFrameCapture` and `EndFrameCapture` in that version's table of functions.
const START: usize = 19;
const END: usize = 21;

type CaptureFunction = unsafe extern "C" fn(*mut c_void, *mut c_void) -> u32;

fn functions() -> Option<*mut CaptureFunction> {
    let mut table = null_mut();
    // SAFETY: the function is as `renderdoc_app.h` has it. A library that is not loaded yet stays so.
    unsafe {
        let library = libc::dlopen(c"librenderdoc.so".as_ptr(), libc::RTLD_NOW | libc::RTLD_NOLOAD);
        let found = libc::dlsym(library, c"RENDERDOC_GetAPI".as_ptr());
        let get: Option<unsafe extern "C" fn(i32, *mut *mut CaptureFunction) -> i32> =
            std::mem::transmute(found);
        (get?(VERSION, &mut table) == 1).then_some(table)
    }
}

pub fn is_loaded() -> bool {
    functions().is_some()
}

/// Begins or ends RenderDoc's capture of a frame, if RenderDoc is loaded.
pub fn mark(begins: bool) {
    if let Some(table) = functions() {
        // SAFETY: the table has both functions, and null stands for any device and window.
        unsafe { (*table.add(if begins { START } else { END }))(null_mut(), null_mut()) };
    }
}
