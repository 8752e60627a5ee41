//! Keeps the probe's queries out of the way of the program's.

use super::arguments::Array;
use crate::context::with_context;
use crate::gl::GPU_DISJOINT_EXT;
use crate::interpose::hooks;

fn begin(target: u32, name: u32, call: impl Fn()) {
    with_context(|context| {
        if context.sets_state() {
            context.yield_queries(&[name]);
            context.timeline.timer.program_statistics.set(target, true);
        }
    });
    call();
}

fn end(target: u32, call: impl Fn()) {
    call();
    with_context(|context| {
        if context.sets_state() {
            context.timeline.timer.program_statistics.set(target, false);
        }
    });
}

/// Reads a state. Reading the disjoint flag clears it, so the program and the probe each hear of what the other has
/// read.
fn get<T: Copy + PartialEq + From<bool>>(state: u32, values: *mut T, call: impl Fn()) {
    call();
    if state == GPU_DISJOINT_EXT && !values.is_null() {
        with_context(|context| {
            if context.device().reports_disjoint {
                // SAFETY: the driver has just written it.
                let value = unsafe { &mut *values };
                let timer = &mut context.timeline.timer;
                *value = context.readback.program_reads_disjoint(timer, *value != false.into()).into();
            }
        });
    }
}

hooks! {
    glBeginQuery | glBeginQueryARB | glBeginQueryEXT (target: u32, name: u32) = |call| begin(target, name, call);
    glBeginQueryIndexed(target: u32, index: u32, name: u32) = |call| begin(target, name, call);
    glEndQuery | glEndQueryARB | glEndQueryEXT (target: u32) = |call| end(target, call);
    glEndQueryIndexed(target: u32, index: u32) = |call| end(target, call);
    glQueryCounter | glQueryCounterEXT (name: u32, target: u32) = |call| {
        with_context(|context| context.yield_queries(&[name]));
        call();
    };
    glDeleteQueries | glDeleteQueriesARB | glDeleteQueriesEXT (count: i32, names: Array<u32>) = |call| {
        with_context(|context| context.yield_queries(names.slice(count)));
        call();
    };
    glIsQuery | glIsQueryARB | glIsQueryEXT (name: u32) -> u8 = |call| {
        let answer = call();
        if with_context(|context| context.timeline.timer.pool.owns(name)) == Some(true) { 0 } else { answer }
    };

    glGetBooleanv(state: u32, values: *mut u8) = |call| get(state, values, call);
    glGetIntegerv(state: u32, values: *mut i32) = |call| get(state, values, call);
    glGetFloatv(state: u32, values: *mut f32) = |call| get(state, values, call);
    glGetInteger64v | glGetInteger64vAPPLE | glGetInteger64vEXT (state: u32, values: *mut i64) =
        |call| get(state, values, call);
}
