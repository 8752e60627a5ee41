//! Passes the names of streams on to CUPTI, which alone knows the ids that its records have for them.
//!
//! To get CUPTI's functions, the probe plays NVTX's part, and has CUPTI fill in tables of the probe's own.

use std::ffi::{c_int, c_void};
use std::sync::Once;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use ergscope_cupti::sys::nvtx::{CALLBACKS, Callbacks, GetExportTable};
use ergscope_probe::guard;

use super::{HAS_CUDA, IS_CHILD_OF_CUDA_PROCESS};

/// The tables have more modules and functions than NVTX has, because CUPTI gives up if one that it asks for is
/// missing.
const MAX_MODULES: usize = 16;
const MAX_FUNCTIONS: usize = 64;

/// The addresses of CUPTI's functions, by module and index. Zero is none.
static FUNCTIONS: [[AtomicUsize; MAX_FUNCTIONS]; MAX_MODULES] =
    [const { [const { AtomicUsize::new(0) }; MAX_FUNCTIONS] }; MAX_MODULES];

unsafe extern "C" fn function_table(module: u32, table: *mut *const *mut usize, length: *mut u32) -> c_int {
    let Some(functions) = FUNCTIONS.get(module as usize) else { return 0 };
    // SAFETY: CUPTI passes two places to write to.
    unsafe {
        *table = Vec::from_iter(functions.iter().map(AtomicUsize::as_ptr)).leak().as_ptr();
        *length = MAX_FUNCTIONS as u32 - 1;
    }
    1
}

extern "C" fn export_table(id: u32) -> *const Callbacks {
    static TABLE: Callbacks =
        Callbacks { struct_size: size_of::<Callbacks>(), get_function_table: Some(function_table) };
    if id == CALLBACKS { &raw const TABLE } else { std::ptr::null() }
}

fn fill_tables() {
    type Initialize = unsafe extern "C" fn(GetExportTable) -> c_int;
    // SAFETY: CUPTI's function has the same contract as the probe's of that name.
    let _ = crate::cupti().and_then(|cupti| unsafe {
        cupti.function::<Initialize>("InitializeInjectionNvtx2").map(|initialize| initialize(export_table))
    });
}

pub unsafe extern "C" fn name_stream<const MODULE: u32, const INDEX: usize>(
    stream: usize,
    name: *const c_void,
) {
    type NameStream = unsafe extern "C" fn(usize, *const c_void);
    static FILLED: Once = Once::new();
    if !HAS_CUDA.load(Relaxed) || IS_CHILD_OF_CUDA_PROCESS.load(Relaxed) {
        return;
    }
    guard(|| {
        FILLED.call_once(fill_tables);
        let address = FUNCTIONS[MODULE as usize][INDEX].load(Relaxed);
        // SAFETY: the address is zero, or that of CUPTI's function for the call that the program made.
        unsafe {
            std::mem::transmute::<usize, Option<NameStream>>(address).map(|function| function(stream, name))
        }
    });
}
