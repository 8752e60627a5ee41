//! What all probes share: the records, the stream that carries them, the clock and the panic guard.

pub mod arming;
pub mod clock;
pub mod edits;
mod key;
pub mod snapshots;
pub mod steering;
mod stream;
pub mod variants;

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Once;
use std::sync::atomic::{AtomicU64, Ordering};

use ergscope_model::{NoticeKind, SpanKind, Timing};
use ergscope_platform::now_ns;
use ergscope_protocol::record::{ObjectId, Record};
use ergscope_protocol::{NO_STATISTICS_VARIABLE, TIMING_VARIABLE};
pub use stream::{defer, exiting, flush_at_exit, reconnect_after_fork, send, settle};

/// The timing mode that `record` asked for.
pub fn requested_timing() -> Timing {
    std::env::var(TIMING_VARIABLE).ok().and_then(|word| word.parse().ok()).unwrap_or(Timing::Auto)
}

/// What `auto` stands for on a device.
pub fn timing_on(requested: Timing, is_software: bool, is_tiled: bool) -> Timing {
    match requested {
        Timing::Auto if is_software => Timing::Isolated,
        Timing::Auto if is_tiled => Timing::Pass,
        Timing::Auto => Timing::Erg,
        chosen => chosen,
    }
}

/// Whether ergs that are timed in this way get pipeline statistics. `None` if none are wanted, or else why there are none.
///
/// Intel's drivers (ANV, iris and crocus) empty the pipeline at each begin and end of such a query. No two ergs would
/// overlap, which only isolated timing intends.
pub fn statistics_on(timing: Timing, is_intel: bool) -> Option<Result<(), &'static str>> {
    const STALLS: &str = "Intel's drivers stall for them, which would make ergs slower. To have them, record with --timing isolated";
    match timing {
        _ if std::env::var_os(NO_STATISTICS_VARIABLE).is_some() => None,
        Timing::Pass => None,
        Timing::Erg if is_intel => Some(Err(STALLS)),
        _ => Some(Ok(())),
    }
}

/// An id that no other object of this process has had. Drivers reuse handles, so records never hold one.
pub fn new_id() -> ObjectId {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    ObjectId(NEXT.fetch_add(1, Ordering::Relaxed))
}

pub fn notice(kind: NoticeKind, detail: &str, count: u64) {
    send(Record::Notice { kind, detail: detail.to_owned(), count });
}

/// Runs the probe's own part of a hook. A panic becomes a notice and stops the recording, and never reaches the
/// program.
#[inline]
pub fn guard<T>(work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).map_err(fault).ok()
}

#[cold]
fn fault(panic: Box<dyn std::any::Any + Send>) {
    static FIRST: Once = Once::new();
    arming::stop();
    let text = panic.downcast_ref::<String>().map(String::as_str);
    let text = text.or_else(|| panic.downcast_ref::<&str>().copied()).unwrap_or("a panic");
    FIRST.call_once(|| drop(catch_unwind(|| notice(NoticeKind::ProbeFault, text, 1))));
}

/// The program has made a swapchain or the like, so its submits are no frames.
pub fn expect_frames() {
    if arming::expect_frames() {
        send(Record::EndsFrames);
        key::watch_if_asked();
    }
}

/// A present to `swapchain`, or without one a frame boundary.
pub fn end_frame(swapchain: Option<ObjectId>) {
    expect_frames();
    let is_armed = arming::is_armed();
    if let Some(number) = arming::count_frame(swapchain.is_none()).filter(|_| is_armed) {
        send(Record::FrameEnd { swapchain, number, at_ns: now_ns() });
    }
}

/// Runs `call` and, if the probe is armed, records it on the calling thread's track.
pub fn span<T>(name: &'static str, kind: SpanKind, call: impl FnOnce() -> T) -> T {
    thread_local!(static THREAD: Cell<Option<ObjectId>> = const { Cell::new(None) });
    // A compile may last until after the trigger.
    if kind != SpanKind::Compile && !arming::is_armed() {
        return call();
    }
    let start_ns = now_ns();
    let result = call();
    let end_ns = now_ns();
    guard(|| {
        let thread = THREAD.get().unwrap_or_else(|| {
            let id = new_id();
            THREAD.set(Some(id));
            send(Record::Thread { id, name: ergscope_platform::thread_name() });
            id
        });
        if arming::is_armed() {
            send(Record::Span { thread, name: name.into(), kind, start_ns, end_ns });
        }
    });
    result
}
