//! The probe's subscription to CUPTI's callbacks. CUPTI allows only one, so it also serves the program's own profiler.

use std::collections::HashSet;
use std::sync::{LazyLock, OnceLock};

use ergscope_cupti::sys::callbacks::Callback;
use ergscope_cupti::{Cupti, Result, call};
use parking_lot::Mutex;

/// CUPTI's handle of the subscription.
static HANDLE: OnceLock<usize> = OnceLock::new();
/// The domain and the number of each event that the probe has enabled.
static EVENTS: LazyLock<Mutex<HashSet<(u32, u32)>>> = LazyLock::new(Mutex::default);

/// Subscribes `callback`. That fails if the program's own profiler subscribed before CUDA started.
pub fn start(cupti: Cupti, callback: Callback) -> Result<()> {
    let mut handle = 0usize;
    // SAFETY: the types are those of `cupti_callbacks.h`, and the callback lives as long as the process.
    unsafe { call!(cupti, cuptiSubscribe(&raw mut handle => *mut usize, callback => Callback, 0 => usize)) }?;
    let _ = HANDLE.set(handle);
    Ok(())
}

pub fn handle() -> Option<usize> {
    HANDLE.get().copied()
}

pub fn is_subscribed() -> bool {
    HANDLE.get().is_some()
}

pub fn enable(cupti: Cupti, domain: u32, event: u32) -> Result<()> {
    let handle = handle().unwrap_or_default();
    EVENTS.lock().insert((domain, event));
    // SAFETY: the types are those of `cupti_callbacks.h`.
    unsafe { call!(cupti, cuptiEnableCallback(1 => u32, handle => usize, domain => u32, event => u32)) }
}

/// Whether the probe relies on an event, so that the program's profiler must not disable it.
pub fn is_needed(domain: u32, event: u32) -> bool {
    EVENTS.lock().contains(&(domain, event))
}

/// Enables the probe's events again, after the program's profiler has disabled whole domains.
pub fn restore(cupti: Cupti) {
    let events = EVENTS.lock().clone();
    for (domain, event) in events {
        let _ = enable(cupti, domain, event);
    }
}
