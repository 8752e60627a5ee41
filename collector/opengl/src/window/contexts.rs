//! Follows contexts from thread to thread, and reads their last results before they end.

use std::cell::Cell;
use std::ffi::{CStr, c_void};
use std::sync::{Arc, LazyLock, Once, OnceLock};
use std::time::Duration;

use ergscope_model::Timing;
use ergscope_probe::guard;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::{Handle, System, outermost};
use crate::context::{Context, Held, with};
use crate::device::{Device, Policy};
use crate::gl::Gl;
use crate::group::Group;
use crate::readback;
use crate::steer::Steer;
use crate::symbols::Address;

/// Most programs release a context just before they destroy it, which is the last chance to read its results. One that
/// is released more often than this moves between threads as it works, and must not be waited for.
const DRAINED_RELEASES: u32 = 8;
const SETTLE_PATIENCE: Duration = Duration::from_secs(1);

type Key = (System, Handle);

#[derive(Default)]
struct Known {
    group: Arc<Group>,
    /// While it is current nowhere.
    parked: Option<Box<Context>>,
    releases: u32,
}

static KNOWN: LazyLock<Mutex<FxHashMap<Key, Known>>> = LazyLock::new(Mutex::default);

thread_local!(static CURRENT: Cell<Option<Key>> = const { Cell::new(None) });

pub(super) fn create(system: System, shared: Handle, call: impl Fn() -> Handle) -> Handle {
    outermost(call, |call| {
        let handle = call();
        if handle != 0 {
            guard(|| {
                if CURRENT.get() == Some((system, handle)) {
                    lose(&mut Held::take());
                }
                let mut known = KNOWN.lock();
                let group = known.get(&(system, shared)).map(|it| Arc::clone(&it.group)).unwrap_or_default();
                known.insert((system, handle), Known { group, ..Known::default() });
            });
        }
        handle
    })
}

/// One that is current lives on until it is released.
pub(super) fn destroy<T>(system: System, handle: Handle, call: impl Fn() -> T) -> T {
    outermost(call, |call| {
        if CURRENT.get() == Some((system, handle)) {
            with(Context::drain);
        }
        guard(|| {
            let mut known = KNOWN.lock();
            if known.remove(&(system, handle)).is_some() && known.is_empty() {
                drop(known);
                ergscope_probe::flush(SETTLE_PATIENCE);
            }
        });
        call()
    })
}

pub(super) fn terminate<T>(call: impl Fn() -> T) -> T {
    outermost(call, |call| {
        with(Context::drain);
        call()
    })
}

/// `wanted` is zero for none.
pub(super) fn make_current<T: Default + PartialEq>(
    system: System,
    wanted: Handle,
    call: impl Fn() -> T,
) -> T {
    outermost(call, |call| {
        let mut held = Held::take();
        if !is_live() {
            lose(&mut held);
        }
        if let Some(old) = CURRENT.get().filter(|&old| old.0 == system && old.1 != wanted) {
            let releases = KNOWN.lock().get_mut(&old).map_or(0, |known| {
                known.releases = known.releases.saturating_add(1);
                known.releases
            });
            held.run(|context| {
                if releases <= DRAINED_RELEASES {
                    context.drain()
                } else {
                    context.close();
                    context.poll(1);
                }
            });
        }
        let result = call();
        // Any further call would clear what `eglGetError` has to say of a failure.
        if result != T::default() {
            guard(|| follow(system, &mut held));
        }
        result
    })
}

/// To release a context of one system leaves that of the other current.
fn follow(system: System, held: &mut Held) {
    let old = CURRENT.get();
    let new = Some((system, system.current())).filter(|it| it.1 != 0);
    if old != new && (new.is_some() || old.is_some_and(|it| it.0 == system)) {
        park(held);
        CURRENT.set(new);
        held.0 = new.and_then(take);
    }
    held.run(|context| {
        // A new surface may set the viewport.
        context.area = None;
        if old != new {
            context.poll(0);
        }
    });
}

/// A display that is closed takes its current context along.
fn is_live() -> bool {
    CURRENT.get().is_none_or(|(system, handle)| system.current() == handle)
}

/// For a context that the driver may have forgotten, so that no call may go to it.
fn lose(held: &mut Held) {
    held.run(Context::abandon);
    guard(|| park(held));
}

fn park(held: &mut Held) {
    let context = held.0.take();
    let mut known = KNOWN.lock();
    if let Some(known) = CURRENT.take().and_then(|key| known.get_mut(&key)) {
        known.parked = context;
    }
}

fn take(key: Key) -> Option<Box<Context>> {
    let (parked, group) = {
        let mut known = KNOWN.lock();
        let known = known.entry(key).or_default();
        (known.parked.take(), Arc::clone(&known.group))
    };
    let context = parked.or_else(|| {
        ergscope_probe::config().record_socket.as_ref()?;
        let find: fn(&CStr) -> Address = match key.0 {
            System::Glx => |name| System::Glx.find(name),
            System::Egl => |name| System::Egl.find(name),
        };
        let device = Device::examine(Gl::load(find))?;
        Some(Box::new(Context::new(
            device,
            group,
            Steer::new(&device.gl, find),
            crate::snapshots::Taker::new(&device, find),
        )))
    })?;
    watch_thread();
    watch_exit();
    Some(context)
}

/// Rust's own destructors of thread-locals would also run on the thread that exits, before [`watch_exit`] has read it.
fn watch_thread() {
    unsafe extern "C" fn ended(_: *mut c_void) {
        lose(&mut Held::take());
    }
    static KEY: OnceLock<Option<libc::pthread_key_t>> = OnceLock::new();
    let mut key = 0;
    // SAFETY: the library is never unloaded, and the value is only a mark that is not null.
    unsafe {
        let key = KEY.get_or_init(|| (libc::pthread_key_create(&mut key, Some(ended)) == 0).then_some(key));
        key.map(|key| libc::pthread_setspecific(key, std::ptr::dangling()));
    }
}

fn watch_exit() {
    static PROCESS: OnceLock<u32> = OnceLock::new();
    extern "C" fn handler() {
        // A forked child shares the driver's connection with its parent.
        if PROCESS.get() == Some(&std::process::id()) {
            with(|context| {
                // Such a stamp is a `glFinish`, which may show the front buffer in a window that is gone.
                let finishes =
                    context.device().policy == Policy { timing: Timing::Pass, stamps_on_cpu: true };
                let is_risky = finishes && matches!(CURRENT.get(), Some((System::Glx, _)));
                if is_live() && !is_risky { context.drain() } else { context.abandon() }
            });
        }
        readback::give_up();
    }
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        PROCESS.get_or_init(std::process::id);
        // Handlers run in reverse.
        ergscope_probe::flush_at_exit();
        ergscope_platform::at_exit(handler);
    });
}
