//! Walks the calling thread's native stack, by the tables that C++ exceptions use.

use std::ffi::{c_int, c_void};

const CONTINUE: c_int = 0;
const END_OF_STACK: c_int = 5;

unsafe extern "C" {
    fn _Unwind_Backtrace(
        visit: unsafe extern "C" fn(*mut c_void, *mut c_void) -> c_int,
        data: *mut c_void,
    ) -> c_int;
    fn _Unwind_GetIP(context: *mut c_void) -> usize;
    fn _Unwind_GetCFA(context: *mut c_void) -> usize;
}

/// A call that has not returned yet.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct NativeFrame {
    pub return_address: usize,
    /// The caller's stack pointer at the call. On x86-64, the return address lies in the word below it.
    pub stack_pointer: usize,
}

/// Returns at most `max_frames` calls, the innermost first. It takes about a microsecond for each.
pub fn native_stack(max_frames: usize) -> Vec<NativeFrame> {
    unsafe extern "C" fn visit(context: *mut c_void, frames: *mut c_void) -> c_int {
        // SAFETY: the unwinder passes its context, and the pointer from below.
        let (frames, frame) = unsafe {
            let frame = NativeFrame {
                return_address: _Unwind_GetIP(context),
                stack_pointer: _Unwind_GetCFA(context),
            };
            (&mut *frames.cast::<Vec<NativeFrame>>(), frame)
        };
        if frame.return_address == 0 || frames.len() == frames.capacity() {
            return END_OF_STACK;
        }
        frames.push(frame);
        CONTINUE
    }
    let mut frames = Vec::with_capacity(max_frames);
    // SAFETY: `visit` takes the pointer as what it is.
    unsafe { _Unwind_Backtrace(visit, (&raw mut frames).cast()) };
    frames
}
