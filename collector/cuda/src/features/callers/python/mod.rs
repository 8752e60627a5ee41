//! Reads CPython's frames without the GIL, which a launching thread has mostly released.

mod layout;
mod lines;
mod memory;
pub mod modules;
mod walker;

use std::ffi::{CStr, c_char, c_int};
use std::sync::OnceLock;

use ergscope_platform::find_loaded_symbol;
use layout::Layout;
use memory::{Memory, OwnFrames};
pub use walker::{Walker, fingerprint};

/// The address of a frame of the interpreter.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct FrameAddress(usize);

impl FrameAddress {
    pub const NONE: Self = Self(0);
}

/// The address of the interpreter's state of one thread.
#[derive(Clone, Copy)]
pub struct ThreadState(pub usize);

/// The interpreter that this process runs.
struct Interpreter {
    layout: &'static Layout,
    /// The address of the type of code objects.
    code_type: usize,
    is_initialised: extern "C" fn() -> c_int,
    thread_state: extern "C" fn() -> usize,
}

static INTERPRETER: OnceLock<Interpreter> = OnceLock::new();

/// Returns a function of the interpreter.
///
/// # Safety
/// `F` is the function's type.
unsafe fn function<F: Copy>(name: &CStr) -> Option<F> {
    // SAFETY: by the contract above.
    find_loaded_symbol(name).map(|address| unsafe { std::mem::transmute_copy(&address) })
}

/// Looks for an interpreter in this process. It fails only if there is one whose frames cannot be read.
pub fn start() -> Result<(), String> {
    // SAFETY: the function has this type in every version, and returns a static string.
    let version = unsafe {
        function::<extern "C" fn() -> *const c_char>(c"Py_GetVersion").map(|get| CStr::from_ptr(get()))
    };
    let Some(version) = version.map(CStr::to_string_lossy) else { return Ok(()) };
    // A debug build has further fields in its objects.
    let is_debug_build = find_loaded_symbol(c"_Py_NegativeRefcount").is_some();
    let find = || {
        // SAFETY: these are the types in `pylifecycle.h` and `pystate.h`.
        Some(unsafe {
            Interpreter {
                layout: layout::of_version(&version).filter(|_| !is_debug_build)?,
                code_type: find_loaded_symbol(c"PyCode_Type")?,
                is_initialised: function(c"Py_IsInitialized")?,
                thread_state: function(c"PyGILState_GetThisThreadState")?,
            }
        })
    };
    let Some(interpreter) = find() else {
        let name = version.split(" (").next().unwrap_or_default();
        return Err(format!(
            "the program runs Python {name}, and lines need an ordinary build of CPython 3.9 to 3.14"
        ));
    };
    let _ = INTERPRETER.set(interpreter);
    Ok(())
}

/// Returns the interpreter, unless it is ending. It then frees the states of threads that still run.
#[inline]
fn interpreter() -> Option<&'static Interpreter> {
    INTERPRETER.get().filter(|interpreter| (interpreter.is_initialised)() != 0)
}

impl Interpreter {
    #[inline]
    fn innermost_frame(&self, memory: &impl Memory, thread: ThreadState) -> Option<FrameAddress> {
        let follow = |address: usize, &offset: &usize| memory.object(address, |fields| fields.get(offset));
        self.layout.to_frame.iter().try_fold(thread.0, follow).map(FrameAddress)
    }
}

/// Returns the calling thread's state, if the thread is running Python code.
pub fn running_thread_state() -> Option<ThreadState> {
    let interpreter = interpreter()?;
    let thread = ThreadState((interpreter.thread_state)());
    (interpreter.innermost_frame(&OwnFrames, thread)? != FrameAddress::NONE).then_some(thread)
}

/// Returns the calling thread's innermost frame.
#[inline]
pub fn innermost_frame() -> FrameAddress {
    let find = |interpreter: &Interpreter| {
        interpreter.innermost_frame(&OwnFrames, ThreadState((interpreter.thread_state)()))
    };
    interpreter().and_then(find).unwrap_or(FrameAddress::NONE)
}
