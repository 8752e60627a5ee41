//! Switches on the activity records that the probe needs.

use std::collections::HashMap;
use std::ffi::c_char;
use std::sync::OnceLock;

use ergscope_cupti::sys::activity::*;
use ergscope_cupti::sys::callbacks::{DRIVER_CALLS, MAX_FUNCTIONS, RUNTIME_CALLS};
use ergscope_cupti::sys::result::NOT_COMPATIBLE;
use ergscope_cupti::{Cupti, Error, Result, call, string};

use crate::timing::buffers;

/// The kinds that stay enabled, beside the calls. The probe answers NVTX itself, so there are markers only where the
/// program points NVTX at CUPTI.
pub const KINDS: [u32; 7] = [DEVICE, KERNEL, MEMCPY, PEER_MEMCPY, MEMSET, MARKER, NAME];
/// The calls that launch work, wait for it, or are known to be slow. The others would only cost time.
const WANTED_CALLS: [&str; 12] = [
    "Launch",
    "Memcpy",
    "Memset",
    "Synchronize",
    "Malloc",
    "cudaFree",
    "cuMemAlloc",
    "cuMemFree",
    "ModuleLoad",
    "LibraryLoad",
    "GraphInstantiate",
    "HostAlloc",
];

/// The name of each recorded function, by the kind of its records ([`DRIVER`] or [`RUNTIME`]) and its number.
static CALL_NAMES: OnceLock<HashMap<(u32, u32), &'static str>> = OnceLock::new();

/// The number and name of each function of the driver or of the runtime.
pub fn functions(cupti: Cupti, kind: u32) -> impl Iterator<Item = (u32, String)> {
    let domain = if kind == DRIVER { DRIVER_CALLS } else { RUNTIME_CALLS };
    (1..MAX_FUNCTIONS).filter_map(move |number| {
        let mut name = std::ptr::null();
        // SAFETY: CUPTI refuses unknown numbers, and else points `name` at a static string.
        unsafe {
            call!(cupti, cuptiGetCallbackName(domain => u32, number => u32, &raw mut name => *mut *const c_char))
                .ok()?;
            Some((number, string(name)?))
        }
    })
}

/// Whether the calls of this function of the driver or the runtime are recorded.
pub fn is_wanted(name: &str) -> bool {
    WANTED_CALLS.iter().any(|part| name.contains(part)) && !name.starts_with("__")
}

/// The name of a function whose calls are recorded.
pub fn call_name(kind: u32, function: u32) -> Option<&'static str> {
    CALL_NAMES.get()?.get(&(kind, function)).copied()
}

/// Strips the suffixes from a name such as `cudaLaunchKernel_ptsz_v7000`.
fn plain_name(name: &str) -> &str {
    name.split('_').next().unwrap_or(name)
}

/// Whether CUPTI can trace single functions. An older one traces all or none, and the decoder then leaves the
/// unwanted ones out.
pub fn can_choose_calls(cupti: Cupti) -> bool {
    cupti.has("cuptiActivityEnableRuntimeApi")
}

pub fn trace_call(cupti: Cupti, kind: u32, function: u32, is_on: bool) -> Result<()> {
    // SAFETY: the types are those of `cupti_activity.h`.
    unsafe {
        if kind == DRIVER {
            call!(cupti, cuptiActivityEnableDriverApi(function => u32, is_on.into() => u8))
        } else {
            call!(cupti, cuptiActivityEnableRuntimeApi(function => u32, is_on.into() => u8))
        }
    }
}

/// Whether the program traces kernels already. CUPTI has no query for that, but it refuses to enable one kind of
/// kernel beside the other.
pub fn is_taken(cupti: Cupti) -> bool {
    // SAFETY: each function takes one kind.
    unsafe {
        match call!(cupti, cuptiActivityEnable(SERIAL_KERNEL => u32)) {
            Ok(()) => call!(cupti, cuptiActivityDisable(SERIAL_KERNEL => u32)).is_err(),
            Err(error) => matches!(error, Error::Call { code: NOT_COMPATIBLE, .. }),
        }
    }
}

/// Puts CUPTI on the probe's clock, gives it the probe's buffers, and enables the records.
pub fn start(cupti: Cupti) -> Result<()> {
    extern "C" fn clock() -> u64 {
        ergscope_platform::now_ns()
    }
    let wanted = CALL_NAMES.get_or_init(|| {
        let all = [DRIVER, RUNTIME]
            .into_iter()
            .flat_map(|kind| functions(cupti, kind).map(move |(number, name)| ((kind, number), name)));
        all.filter(|(_, name)| is_wanted(name)).map(|(key, name)| (key, plain_name(name.leak()))).collect()
    });
    let all_calls: &[u32] = if can_choose_calls(cupti) { &[] } else { &[RUNTIME, DRIVER] };
    // SAFETY: the types are those of `cupti_activity.h`, and the callbacks live as long as the process.
    unsafe {
        call!(cupti, cuptiSetThreadIdType(SYSTEM_THREAD_IDS => u32))?;
        call!(cupti, cuptiActivityRegisterTimestampCallback(clock => Clock))?;
        call!(cupti, cuptiActivityRegisterCallbacks(
            buffers::request => RequestBuffer, buffers::complete => CompleteBuffer
        ))?;
        for &kind in KINDS.iter().chain(all_calls) {
            call!(cupti, cuptiActivityEnable(kind => u32))?;
        }
    }
    for &(kind, function) in wanted.keys() {
        // A CUPTI that is newer than the driver names functions that it cannot trace.
        let _ = trace_call(cupti, kind, function, true);
    }
    Ok(())
}
