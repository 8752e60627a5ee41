//! Follows PyTorch's operators through the callbacks that its own profiler uses.
//!
//! A backward operator runs on another thread, long after its forward one. PyTorch gives both the same sequence number,
//! by which the backward operator continues the forward one's stack.

mod library;
mod offsets;
pub mod tensors;

use std::cell::Cell;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LazyLock, OnceLock};
use std::time::Duration;

use ergscope_model::NoticeKind;
use ergscope_probe::notice;
use ergscope_protocol::callers::CallerId;
use library::{Call, Callback, Library, Scope};
use offsets::{CallOffsets, TensorOffsets};

use super::recent::RecentCallers;
use super::stack::{self, ScopeKind, Stack};
use super::{isolated, python};
use crate::features::memory;
use crate::hooks::nvtx;

/// How long the program waits for the callbacks to be in place. It may hold a lock that installing them needs.
const INSTALL_TIMEOUT: Duration = Duration::from_secs(1);
/// The operator that autograd wraps around each backward one. It also adds up the gradients that this has made.
const BACKWARD_WRAPPER: &[u8] = b"autograd::engine::evaluate_function";
/// Under `emit_nvtx`, PyTorch reports its ranges through NVTX itself.
const NVTX_PROFILER: i32 = 3;
/// These ranges last until their work has ended elsewhere, so what is launched meanwhile does not lie in them.
const ASYNCHRONOUS_RANGES: [&str; 3] = ["mpi:", "ucc:", "rpc_"];

struct PyTorch {
    library: Library,
    call: CallOffsets,
    tensor: TensorOffsets,
}

static PYTORCH: OnceLock<PyTorch> = OnceLock::new();
static OPERATOR_CALLBACKS: OnceLock<[u64; 2]> = OnceLock::new();
/// The stack of each forward operator that autograd has recorded, by [`sequence_key`].
static FORWARD_CALLERS: LazyLock<RecentCallers> = LazyLock::new(RecentCallers::new);

thread_local! {
    /// The forward operator of the last backward one on this thread.
    static LAST_FORWARD_CALLER: Cell<Option<CallerId>> = const { Cell::new(None) };
}

/// Installs the callbacks, if PyTorch is loaded and they are not there yet.
pub fn start() {
    static HAS_STARTED: AtomicBool = AtomicBool::new(false);
    if HAS_STARTED.load(Relaxed) || !Library::is_loaded() || HAS_STARTED.swap(true, Relaxed) {
        return;
    }
    let (done, wait) = std::sync::mpsc::channel::<()>();
    let _ = ergscope_platform::spawn_without_signals("ergscope-torch", move || {
        if isolated(install) == Some(None) {
            notice(
                NoticeKind::NoCallers,
                "operators need PyTorch 2.3 or later on x86-64, as its wheels are built",
                1,
            );
        }
        drop(done);
    });
    let _ = wait.recv_timeout(INSTALL_TIMEOUT);
}

fn install() -> Option<()> {
    memory::follow_pytorch();
    let library = Library::find()?;
    let (call, tensor) = offsets::find(&library)?;
    let library = &PYTORCH.get_or_init(|| PyTorch { library, call, tensor }).library;
    // SAFETY: the callbacks live as long as the process.
    let add = |scope, on_start, on_end| unsafe {
        (library.add_global_callback)(Callback::new(scope, on_start, on_end))
    };
    add(Scope::User, on_range_start, on_range_end);
    let handles = [
        add(Scope::Operator, on_start::<false>, on_end),
        add(Scope::BackwardOperator, on_start::<true>, on_end),
    ];
    OPERATOR_CALLBACKS.set(handles).ok()
}

pub fn is_installed() -> bool {
    OPERATOR_CALLBACKS.get().is_some()
}

/// Switches the callbacks for operators on or off. An operator that has begun still reports its end.
pub fn set_listening(is_listening: bool) {
    let Some((pytorch, handles)) = PYTORCH.get().zip(OPERATOR_CALLBACKS.get()) else { return };
    let switch =
        if is_listening { pytorch.library.enable_callback } else { pytorch.library.disable_callback };
    for &handle in handles {
        switch(handle);
    }
}

/// Each thread counts its own sequence numbers, so each gets its own stretch of the table.
fn sequence_key(thread: u64, sequence_number: u64) -> u64 {
    const THREAD_STRIDE: u64 = 0x9E37_79B9_7F4A_7C15;
    thread.wrapping_mul(THREAD_STRIDE).wrapping_add(sequence_number)
}

impl PyTorch {
    /// # Safety
    /// `call` is starting.
    unsafe fn begin(&self, call: Call, is_backward: bool) {
        // SAFETY: by the contract above. The offsets were found in a call of this library.
        let (name, inputs, sequence_number, forward_thread) = unsafe {
            let [start, count] = *((call + self.call.inputs) as *const [usize; 2]);
            (
                self.library.name_of(call),
                if count == 0 { &[] } else { std::slice::from_raw_parts(start as *const _, count) },
                u64::try_from(*((call + self.call.sequence_number) as *const i64)).ok(),
                *((call + self.call.forward_thread) as *const u64),
            )
        };
        let frame = python::innermost_frame();
        let is_from_python = stack::with(|stack| {
            let is_from_python = stack.is_in_python(frame);
            // SAFETY: by the contract above.
            stack.push(call, ScopeKind::Operator, name, frame, |shapes| unsafe {
                tensors::copy_shapes(inputs, self.tensor, shapes);
            });
            is_from_python
        });
        if is_from_python == Some(true) {
            python::modules::name_callers_of(frame);
        }
        if is_backward {
            stack::with(|stack| {
                join_forward(stack, sequence_number.map(|number| sequence_key(forward_thread, number)))
            });
        } else if let Some(number) = sequence_number
            && let Some(caller) = stack::with(Stack::innermost_node).flatten()
        {
            // Operators share a number until one of them is recorded, so the last is the one.
            FORWARD_CALLERS.insert(sequence_key((self.library.thread_number)(), number), caller);
        }
    }
}

/// `AccumulateGrad` has no forward operator. It runs right after the backward operator that made its gradient, and
/// belongs with that one.
fn join_forward(stack: &mut Stack, key: Option<u64>) {
    let forward = key.map_or(LAST_FORWARD_CALLER.get(), |key| FORWARD_CALLERS.get(key));
    LAST_FORWARD_CALLER.set(forward);
    stack.attach_innermost(forward, BACKWARD_WRAPPER);
}

/// Returns an empty `std::unique_ptr` to C++.
unsafe fn no_context(context: *mut usize) -> *mut usize {
    // SAFETY: the caller passes the place where C++ expects the result.
    unsafe { context.write(0) };
    context
}

unsafe extern "C" fn on_start<const IS_BACKWARD: bool>(context: *mut usize, call: Call) -> *mut usize {
    // SAFETY: PyTorch passes a call that is starting.
    unsafe {
        isolated(|| PYTORCH.get().map(|pytorch| pytorch.begin(call, IS_BACKWARD)));
        no_context(context)
    }
}

unsafe extern "C" fn on_end(call: Call, _: usize) {
    isolated(|| stack::with(|stack| stack.pop(call)));
}

unsafe extern "C" fn on_range_start(context: *mut usize, call: Call) -> *mut usize {
    isolated(|| {
        let library = &PYTORCH.get()?.library;
        // SAFETY: PyTorch passes a call that is starting.
        let name = String::from_utf8_lossy(unsafe { library.name_of(call) });
        let is_asynchronous = ASYNCHRONOUS_RANGES.iter().any(|prefix| name.starts_with(prefix));
        let is_wanted = !is_asynchronous && (library.active_profiler)() != NVTX_PROFILER;
        is_wanted.then(|| nvtx::begin_range_of_object(call, name.into_owned(), stack::python_frames()))
    });
    // SAFETY: PyTorch passes the place for the result.
    unsafe { no_context(context) }
}

unsafe extern "C" fn on_range_end(call: Call, _: usize) {
    isolated(|| nvtx::end_range_of_object(call));
}
