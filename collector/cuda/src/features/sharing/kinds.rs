//! The kinds of record that the program's profiler has enabled. Those that the probe needs stay on in CUPTI.

use std::collections::BTreeSet;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;

use ergscope_cupti::sys::activity::{DRIVER, KERNEL, RUNTIME, SERIAL_KERNEL};
use ergscope_cupti::{Cupti, Result, call};
use parking_lot::Mutex;

use super::{records, run_hook};
use crate::timing::{activity, buffers, flusher};

static ENABLED: Mutex<BTreeSet<u32>> = Mutex::new(BTreeSet::new());
/// A bit for each enabled kind that the probe records too.
static SHARED: AtomicU32 = AtomicU32::new(0);

/// Returns a kind's bit in [`SHARED`], or zero for a kind that only the program's profiler can want.
fn shared_bit(kind: u32) -> u32 {
    let is_shared = activity::KINDS.contains(&kind) || [SERIAL_KERNEL, DRIVER, RUNTIME].contains(&kind);
    if is_shared { 1 << kind } else { 0 }
}

pub fn shared_kinds() -> u32 {
    SHARED.load(SeqCst)
}

pub fn is_any_enabled() -> bool {
    !ENABLED.lock().is_empty()
}

/// The kind as which the profiler gets a record, if it wants it. Both kinds of kernel have the same struct.
pub fn wanted_as(kind: u32, shared_kinds: u32) -> Option<u32> {
    if shared_bit(kind) & !shared_kinds == 0 {
        Some(kind)
    } else {
        (kind == KERNEL && shared_kinds & shared_bit(SERIAL_KERNEL) != 0).then_some(SERIAL_KERNEL)
    }
}

/// Notes that the profiler has switched a kind. Records are shared buffer by buffer, so a flush separates the records
/// before the change from those after it.
fn set_enabled(kind: u32, is_enabled: bool) {
    let is_change = if is_enabled { ENABLED.lock().insert(kind) } else { ENABLED.lock().remove(&kind) };
    if is_change && shared_bit(kind) != 0 {
        if is_enabled {
            flusher::flush_and_wait();
            SHARED.fetch_or(shared_bit(kind), SeqCst);
            buffers::share(shared_bit(kind));
        } else {
            SHARED.fetch_and(!shared_bit(kind), SeqCst);
            flusher::flush_and_wait();
        }
    }
    records::keep_a_buffer();
}

/// Switches the functions that the probe does not record itself.
fn trace_other_calls(cupti: Cupti, kind: u32, is_on: bool) {
    if [DRIVER, RUNTIME].contains(&kind) && activity::can_choose_calls(cupti) {
        for (function, _) in activity::functions(cupti, kind) {
            if activity::call_name(kind, function).is_none() {
                let _ = activity::trace_call(cupti, kind, function, is_on);
            }
        }
    }
}

/// Switches a kind for the profiler. `in_cupti` is the call that the program meant to make, and is made only for the
/// kinds that are not shared.
fn switch(kind: u32, is_on: bool, in_cupti: impl FnOnce(Cupti) -> Result<()>) -> u32 {
    run_hook(|cupti| {
        if shared_bit(kind) == 0 {
            in_cupti(cupti)?;
        }
        trace_other_calls(cupti, kind, is_on);
        set_enabled(kind, is_on);
        Ok(())
    })
}

pub extern "C" fn enable(kind: u32) -> u32 {
    // SAFETY: the type is that of `cupti_activity.h`.
    switch(kind, true, |cupti| unsafe { call!(cupti, cuptiActivityEnable(kind => u32)) })
}

pub extern "C" fn disable(kind: u32) -> u32 {
    // SAFETY: the type is that of `cupti_activity.h`.
    switch(kind, false, |cupti| unsafe { call!(cupti, cuptiActivityDisable(kind => u32)) })
}

pub extern "C" fn enable_and_dump(kind: u32) -> u32 {
    run_hook(|cupti| {
        ergscope_cupti::check("cuptiActivityEnable", enable(kind))?;
        if [SERIAL_KERNEL, DRIVER, RUNTIME].contains(&kind) {
            return Ok(());
        }
        // SAFETY: the type is that of `cupti_activity.h`.
        unsafe { call!(cupti, cuptiActivityEnableAndDump(kind => u32)) }
    })
}

pub unsafe extern "C" fn enable_in_context(context: usize, kind: u32) -> u32 {
    // SAFETY: the arguments are the program's.
    switch(kind, true, |cupti| unsafe {
        call!(cupti, cuptiActivityEnableContext(context => usize, kind => u32))
    })
}

pub unsafe extern "C" fn disable_in_context(context: usize, kind: u32) -> u32 {
    // SAFETY: the arguments are the program's.
    switch(kind, false, |cupti| unsafe {
        call!(cupti, cuptiActivityDisableContext(context => usize, kind => u32))
    })
}

/// A profiler that enables single functions also gets the calls that the probe records.
pub extern "C" fn trace_call<const KIND: u32>(function: u32, is_on: u8) -> u32 {
    run_hook(|cupti| {
        if activity::call_name(KIND, function).is_none() {
            activity::trace_call(cupti, KIND, function, is_on != 0)?;
        }
        if is_on != 0 {
            set_enabled(KIND, true);
        }
        Ok(())
    })
}

pub fn reset() {
    let enabled = ENABLED.lock().clone();
    for kind in enabled {
        disable(kind);
    }
}
