//! Ends a frame when the program swaps buffers or marks a boundary.

use std::sync::LazyLock;

use ergscope_model::SpanKind;
use ergscope_probe::{guard, new_id};
use ergscope_protocol::record::ObjectId;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::system::{Handle, outermost};
use crate::context::{Context, CurrentContext};

/// Ends the frame, and then makes the call, so that the wait for the display counts towards the next frame.
pub fn end_frame<T>(name: &'static str, surface: Option<ObjectId>, call: impl FnOnce() -> T) -> T {
    let mut current = CurrentContext::take();
    let submit = current.run(Context::close_batch).flatten();
    guard(|| ergscope_probe::end_frame(surface));
    let (result, span) = ergscope_probe::pending_span(name, SpanKind::Call, call);
    span.send_for_submit(submit);
    current.run(|context| context.poll(usize::from(submit.is_some())));
    result
}

pub fn swap<T>(name: &'static str, surface: Handle, call: impl Fn() -> T) -> T {
    static SURFACES: LazyLock<Mutex<FxHashMap<Handle, ObjectId>>> = LazyLock::new(Mutex::default);
    outermost(call, |call| {
        let id = *SURFACES.lock().entry(surface).or_insert_with(new_id);
        end_frame(name, Some(id), call)
    })
}
