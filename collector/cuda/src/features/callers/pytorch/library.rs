//! Calls PyTorch's C++ library by its symbols, so that building needs no PyTorch and one probe serves every version.

use std::ffi::{CStr, c_char};

use ergscope_platform::find_loaded_library;

/// The address of an `at::RecordFunction`, which stands for one call of an operator while that runs.
pub type Call = usize;
/// It returns a `std::unique_ptr`, which C++ passes through a hidden first argument.
pub type OnStart = unsafe extern "C" fn(*mut usize, Call) -> *mut usize;
pub type OnEnd = unsafe extern "C" fn(Call, usize);

/// The values of `at::RecordScope` that the probe listens to.
#[derive(Clone, Copy)]
pub enum Scope {
    Operator = 0,
    BackwardOperator = 1,
    /// A range of `torch.profiler.record_function`.
    User = 7,
}

/// An `at::RecordFunctionCallback`.
#[repr(C)]
pub struct Callback {
    on_start: OnStart,
    on_end: OnEnd,
    probability: f64,
    scopes: [bool; 10],
    needs_inputs: bool,
    needs_outputs: bool,
    needs_ids: bool,
}

impl Callback {
    pub fn new(scope: Scope, on_start: OnStart, on_end: OnEnd) -> Self {
        let scopes = std::array::from_fn(|position| position == scope as usize);
        let needs_inputs = !matches!(scope, Scope::User);
        Self {
            on_start,
            on_end,
            probability: 1.0,
            scopes,
            needs_inputs,
            needs_outputs: false,
            needs_ids: false,
        }
    }
}

/// A handle of PyTorch's C interface. It points at a pointer to a `TensorImpl`.
pub type TensorHandle = *const usize;

pub struct Library {
    pub add_global_callback: unsafe extern "C" fn(Callback) -> u64,
    pub add_thread_callback: unsafe extern "C" fn(Callback) -> u64,
    pub disable_callback: extern "C" fn(u64),
    pub enable_callback: extern "C" fn(u64),
    name: unsafe extern "C" fn(Call) -> *const c_char,
    pub thread_number: extern "C" fn() -> u64,
    /// Returns a `torch::profiler::impl::ActiveProfilerType`.
    pub active_profiler: extern "C" fn() -> i32,
    /// It takes the number of dimensions, the sizes, the strides, the data type, the device's type and its index.
    pub new_tensor:
        unsafe extern "C" fn(i64, *const i64, *const i64, i32, i32, i32, *mut TensorHandle) -> i32,
    pub clone_tensor: unsafe extern "C" fn(TensorHandle, *mut TensorHandle) -> i32,
    pub delete_tensor: unsafe extern "C" fn(TensorHandle) -> i32,
}

const FILE_NAME: &str = "libtorch_cpu.so";

impl Library {
    pub fn is_loaded() -> bool {
        find_loaded_library(FILE_NAME).is_some()
    }

    /// Returns `None` if PyTorch lacks one of the functions, or if C++ is called in another way on this processor.
    pub fn find() -> Option<Self> {
        let library =
            Box::leak(Box::new(find_loaded_library(FILE_NAME).filter(|_| cfg!(target_arch = "x86_64"))?));
        // SAFETY: each field has the type of its function, and the library is never unloaded.
        unsafe {
            Some(Self {
                add_global_callback: *library
                    .get(b"_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE")
                    .ok()?,
                add_thread_callback: *library
                    .get(b"_ZN2at22addThreadLocalCallbackENS_22RecordFunctionCallbackE")
                    .ok()?,
                disable_callback: *library.get(b"_ZN2at15disableCallbackEm").ok()?,
                enable_callback: *library.get(b"_ZN2at16reenableCallbackEm").ok()?,
                name: *library.get(b"_ZNK2at14RecordFunction4nameEv").ok()?,
                thread_number: *library.get(b"_ZN2at14RecordFunction15currentThreadIdEv").ok()?,
                active_profiler: *library.get(b"_ZN5torch8profiler4impl12profilerTypeEv").ok()?,
                new_tensor: *library.get(b"aoti_torch_empty_strided").ok()?,
                clone_tensor: *library.get(b"aoti_torch_clone").ok()?,
                delete_tensor: *library.get(b"aoti_torch_delete_tensor_object").ok()?,
            })
        }
    }

    /// # Safety
    /// `call` is running, and the name is not used after it has ended.
    pub unsafe fn name_of<'a>(&self, call: Call) -> &'a [u8] {
        // SAFETY: by the contract above.
        unsafe { CStr::from_ptr((self.name)(call)) }.to_bytes()
    }
}
