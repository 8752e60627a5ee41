//! Hooks the driver's functions that launch work or wait for it.
//!
//! CUPTI allows one subscription to callbacks. It serves the probe, and the program's own profiler through `sharing`.

use std::collections::{HashMap, HashSet};
use std::ffi::c_void;
use std::sync::{LazyLock, OnceLock};

use ergscope_cupti::sys::activity::DRIVER;
use ergscope_cupti::sys::callbacks::{CALL_EXIT, CallSite, Callback, DRIVER_CALLS, RESOURCES};
use ergscope_cupti::{Cupti, Result, call};
use ergscope_probe::{arming, guard};
use parking_lot::Mutex;

use crate::features::{sharing, stalls};
use crate::state::{launch_lock, launches};
use crate::timing::{activity, flusher};

#[derive(Clone, Copy, PartialEq)]
enum LaunchKind {
    Kernel,
    Graph,
    Transfer,
}

/// What a function of the driver means to the probe.
#[derive(Default, PartialEq)]
struct FunctionRole {
    launches: Option<LaunchKind>,
    /// Whether the program knows that some work has run once the function has succeeded.
    waits: bool,
}

impl FunctionRole {
    fn from_name(name: &str) -> Self {
        let starts_with = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
        let launches = if name.starts_with("cuLaunch") {
            Some(LaunchKind::Kernel)
        } else if name.starts_with("cuGraphLaunch") {
            Some(LaunchKind::Graph)
        } else {
            starts_with(&["cuMemcpy", "cuMemset"]).then_some(LaunchKind::Transfer)
        };
        let waits = starts_with(&[
            "cuCtxSynchronize",
            "cuStreamSynchronize",
            "cuEventSynchronize",
            "cuStreamQuery",
            "cuEventQuery",
        ]);
        let is_blocking_copy = name.starts_with("cuMemcpy") && !name.contains("Async");
        Self { launches, waits: waits || is_blocking_copy }
    }
}

/// CUPTI's handle of the probe's subscription.
static HANDLE: OnceLock<usize> = OnceLock::new();
/// The role of each hooked function, by CUPTI's number for it.
static ROLES: OnceLock<HashMap<u32, FunctionRole>> = OnceLock::new();
/// The domain and the number of each event that the probe has enabled.
static EVENTS: LazyLock<Mutex<HashSet<(u32, u32)>>> = LazyLock::new(Mutex::default);

/// Subscribes to callbacks. That fails if the program's own profiler subscribed before CUDA started.
pub fn start(cupti: Cupti) -> Result<()> {
    let mut handle = 0usize;
    // SAFETY: the types are those of `cupti_callbacks.h`, and the callback lives as long as the process.
    unsafe { call!(cupti, cuptiSubscribe(&raw mut handle => *mut usize, callback => Callback, 0 => usize)) }?;
    let _ = HANDLE.set(handle);
    let roles =
        activity::functions(cupti, DRIVER).map(|(number, name)| (number, FunctionRole::from_name(&name)));
    let roles = ROLES.get_or_init(|| roles.filter(|(_, role)| *role != FunctionRole::default()).collect());
    for &number in roles.keys() {
        // A CUPTI that is newer than the driver names functions that it cannot hook.
        let _ = enable(cupti, DRIVER_CALLS, number);
    }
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

unsafe extern "C" fn callback(_: *mut c_void, domain: u32, event: u32, data: *const c_void) {
    // SAFETY: CUPTI passes the struct that belongs to the domain and the event.
    guard(|| unsafe {
        sharing::forward_callback(domain, event, data);
        match domain {
            DRIVER_CALLS => on_call(event, &*data.cast()),
            RESOURCES => stalls::on_resource(event, data),
            _ => {}
        }
    });
}

/// # Safety
/// `call` is what CUPTI passed for the driver's function of that number.
unsafe fn on_call(function: u32, call: &CallSite) {
    let Some(role) = ROLES.get().and_then(|roles| roles.get(&function)) else { return };
    let runs_kernels = matches!(role.launches, Some(LaunchKind::Kernel | LaunchKind::Graph));
    if call.site != CALL_EXIT {
        if runs_kernels {
            launch_lock::before_launch();
        }
        return;
    }
    // SAFETY: at the exit, `result` is null or points at the function's result.
    let has_succeeded = unsafe { call.result.as_ref() } == Some(&0);
    // After the recording has ended, no launch can be missing from it.
    if has_succeeded
        && let Some(work) = role.launches
        && !arming::is_stopped()
    {
        launches::add(call.correlation, work == LaunchKind::Graph);
    }
    if runs_kernels {
        // SAFETY: the context is live during the call.
        unsafe { stalls::after_launch(call) };
        launch_lock::after_launch();
    }
    if has_succeeded && role.waits {
        flusher::after_wait();
    }
}
