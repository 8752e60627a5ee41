//! The CUDA probe. The driver loads it through `CUDA_INJECTION64_PATH`, and NVTX through
//! `NVTX_INJECTION64_PATH`, whichever the program uses first.

#![allow(unsafe_code)]

mod activity;
mod decode;
mod layout;
mod stalls;

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use ergscope_cupti::{Cupti, Error, Result};
use ergscope_model::NoticeKind;
use ergscope_probe::cuda::{CUPTI_VARIABLE, STALLS_VARIABLE};
use ergscope_probe::record::Record;
use ergscope_probe::{guard, notice, send};

fn cupti() -> Result<Cupti> {
    static CUPTI: OnceLock<Result<Cupti>> = OnceLock::new();
    let load = || match (Cupti::already_loaded(), std::env::var_os(CUPTI_VARIABLE)) {
        (Some(cupti), _) => Ok(cupti),
        (None, Some(path)) => Cupti::load(path.as_ref()),
        (None, None) => Err(Error::NotFound),
    };
    CUPTI.get_or_init(load).clone()
}

/// Starts tracing, and says why not if it cannot. Only the first call does anything.
fn start() -> Result<()> {
    // Not a `Once`: starting CUPTI may lead the driver back here.
    static STARTED: AtomicBool = AtomicBool::new(false);
    if STARTED.swap(true, Ordering::SeqCst) {
        return Ok(());
    }
    let cupti = cupti()?;
    activity::start(cupti)?;
    send(Record::Cuda(Vec::new()));
    if let Some(lock) = std::env::var_os(STALLS_VARIABLE)
        && let Err(error) = stalls::start(cupti, lock.into())
    {
        notice(NoticeKind::NoStalls, &error.to_string(), 1);
    }
    extern "C" fn finish() {
        guard(stalls::finish);
        guard(activity::finish);
    }
    ergscope_probe::flush_at_exit();
    ergscope_probe::at_exit(finish);
    Ok(())
}

/// Why tracing could not start. It is a loss only if the program goes on to use CUDA.
static FAILURE: OnceLock<Error> = OnceLock::new();

#[unsafe(no_mangle)]
pub extern "C" fn InitializeInjection() -> c_int {
    guard(|| {
        let _ = start().map_err(|error| FAILURE.set(error));
        if let Some(error) = FAILURE.get() {
            notice(NoticeKind::NoCuda, &error.to_string(), 1);
            ergscope_probe::settle(Duration::from_secs(1));
        }
    });
    1
}

/// CUPTI records the ranges. Zero tells NVTX that nobody listens.
///
/// # Safety
/// `tables` is what NVTX gives to an injection library.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn InitializeInjectionNvtx2(tables: *const c_void) -> c_int {
    let forward = || {
        start().map_err(|error| FAILURE.set(error)).ok().filter(|()| FAILURE.get().is_none())?;
        type Initialize = unsafe extern "C" fn(*const c_void) -> c_int;
        // SAFETY: CUPTI's function has the same contract as this one.
        unsafe { Some(cupti().ok()?.function::<Initialize>("InitializeInjectionNvtx2").ok()?(tables)) }
    };
    guard(forward).flatten().unwrap_or(0)
}
