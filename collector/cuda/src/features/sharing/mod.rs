//! Shares CUPTI with the program's own profiler, such as `torch.profiler` or JAX's.
//!
//! CUPTI serves one client: it has one pair of buffer callbacks, one clock and one subscriber. The probe stays that
//! client, and stands in for CUPTI in the functions that would change this. The program's profiler gets copies of the
//! records that it asks for, on its own clock.

mod clock;
mod kinds;
mod records;
mod subscriber;

use std::ffi::c_void;

use ergscope_cupti::sys::activity::{DRIVER, PER_THREAD_BUFFERS, RUNTIME};
use ergscope_cupti::sys::result::{SUCCESS, UNKNOWN};
use ergscope_cupti::{Cupti, Error, Result, call};
use ergscope_probe::guard;
pub use kinds::shared_kinds;
pub use records::{hand_over_if_full, queue_copies};
pub use subscriber::forward_callback;

use crate::interpose::{self, Hook};
use crate::state::subscription;

/// Redirects the program's calls of CUPTI to the hooks in this folder.
pub fn start(cupti: Cupti) {
    let mut replacements: Vec<(&'static str, *const ())> = vec![
        ("cuptiActivityRegisterCallbacks", records::register as _),
        ("cuptiActivityFlushAll", records::flush_all as _),
        ("cuptiActivityFlush", records::flush_stream as _),
        ("cuptiActivityRegisterTimestampCallback", clock::register as _),
        ("cuptiGetTimestamp", clock::get_timestamp as _),
        ("cuptiActivityEnable", kinds::enable as _),
        ("cuptiActivityEnableAndDump", kinds::enable_and_dump as _),
        ("cuptiActivityEnableContext", kinds::enable_in_context as _),
        ("cuptiActivityDisable", kinds::disable as _),
        ("cuptiActivityDisableContext", kinds::disable_in_context as _),
        ("cuptiActivityEnableDriverApi", kinds::trace_call::<DRIVER> as _),
        ("cuptiActivityEnableRuntimeApi", kinds::trace_call::<RUNTIME> as _),
        ("cuptiActivitySetAttribute", set_attribute as _),
        ("cuptiSetThreadIdType", set_thread_id_type as _),
        ("cuptiFinalize", finalize as _),
    ];
    if subscription::is_subscribed() {
        replacements.extend([
            ("cuptiSubscribe", subscriber::subscribe as *const ()),
            ("cuptiSubscribe_v2", subscriber::subscribe_v2 as _),
            ("cuptiUnsubscribe", subscriber::unsubscribe as _),
            ("cuptiEnableCallback", subscriber::enable_event as _),
            ("cuptiEnableDomain", subscriber::enable_domain as _),
            ("cuptiEnableAllDomains", subscriber::enable_all_domains as _),
            ("cuptiGetCallbackState", subscriber::get_state as _),
        ]);
    }
    let hook = |(name, replacement): (&'static str, *const ())| {
        Some(Hook { name, original: cupti.address(name).ok()?, replacement: replacement as usize })
    };
    let hooks: Vec<_> = replacements.into_iter().filter_map(hook).collect();
    interpose::redirect_exports(&hooks);
    interpose::redirect_imports(&hooks, false);
}

/// Runs a hook's body, and returns CUPTI's code for the outcome.
fn run_hook(body: impl FnOnce(Cupti) -> Result<()>) -> u32 {
    match guard(|| crate::cupti().and_then(body)) {
        Some(Ok(())) => SUCCESS,
        Some(Err(Error::Call { code, .. })) => code,
        _ => UNKNOWN,
    }
}

/// Passes an attribute on, except for whether each thread has its own buffer. That cannot change while CUPTI traces,
/// and makes no difference to the copies.
unsafe extern "C" fn set_attribute(attribute: u32, size: *mut usize, value: *mut c_void) -> u32 {
    if attribute == PER_THREAD_BUFFERS {
        return SUCCESS;
    }
    // SAFETY: the arguments are the program's.
    run_hook(|cupti| unsafe {
        call!(cupti, cuptiActivitySetAttribute(attribute => u32, size => *mut usize, value => *mut c_void))
    })
}

/// Does nothing, so that records keep the system's thread ids, by which the probe joins launches and ranges.
extern "C" fn set_thread_id_type(_: u32) -> u32 {
    SUCCESS
}

/// Forgets the program's profiler, and leaves CUPTI running.
extern "C" fn finalize() -> u32 {
    run_hook(|cupti| {
        subscriber::reset(cupti);
        kinds::reset();
        records::reset();
        clock::reset();
        Ok(())
    })
}
