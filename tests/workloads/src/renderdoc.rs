//! Tells RenderDoc where a frame begins and ends, since these programs never present one.

use std::ffi::c_void;
use std::ptr::null_mut;

/// The positions of `StartFrameCapture` and `EndFrameCapture` in version 1.0.0 of its API.
const VERSION: i32 = 10_000;
const START: usize = 19;
const END: usize = 21;

/// Does nothing unless RenderDoc has been loaded into the process.
pub fn mark(begins: bool) {
    type Mark = unsafe extern "C" fn(*mut c_void, *mut c_void) -> u32;
    // SAFETY: the function, its table and the null arguments are as `renderdoc_app.h` has them.
    unsafe {
        let found = libc::dlsym(libc::RTLD_DEFAULT, c"RENDERDOC_GetAPI".as_ptr());
        let get: Option<unsafe extern "C" fn(i32, *mut *mut Mark) -> i32> = std::mem::transmute(found);
        let mut table = null_mut();
        if get.is_some_and(|get| get(VERSION, &mut table) == 1) {
            (*table.add(if begins { START } else { END }))(null_mut(), null_mut());
        }
    }
}
