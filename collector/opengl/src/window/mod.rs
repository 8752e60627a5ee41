//! What GLX and EGL have in common: functions by name, the lives of contexts, and the ends of frames.

mod contexts;
mod egl;
mod glx;

use std::cell::Cell;
use std::ffi::{CStr, c_char};
use std::sync::{LazyLock, OnceLock};

use ergscope_model::SpanKind;
use ergscope_probe::{guard, new_id};
use ergscope_protocol::record::ObjectId;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::context::{Context, Held};
use crate::symbols::{Address, Hook, libraries};

pub const ALL: &[&[&Hook]] = &[egl::HOOKS, glx::HOOKS];

/// A display, context or surface.
type Handle = usize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum System {
    Glx,
    Egl,
}

impl System {
    /// Its `GetProcAddress` and its `GetCurrentContext`.
    fn functions(self) -> Option<[usize; 2]> {
        static FOUND: [OnceLock<Option<[usize; 2]>>; 2] = [OnceLock::new(), OnceLock::new()];
        let (files, names): (&[&CStr], _) = match self {
            Self::Glx => {
                (&[c"libGLX.so.0", c"libGL.so.1"], [c"glXGetProcAddressARB", c"glXGetCurrentContext"])
            }
            Self::Egl => (&[c"libEGL.so.1"], [c"eglGetProcAddress", c"eglGetCurrentContext"]),
        };
        let [find, current] = names.map(|name| move || libraries::system(files, name).map(|it| it as usize));
        *FOUND[self as usize].get_or_init(|| Some([find()?, current()?]))
    }

    fn find(self, name: &CStr) -> Address {
        type Find = unsafe extern "C" fn(*const c_char) -> Address;
        // SAFETY: both systems' functions have this type.
        let found =
            self.functions().map(|it| unsafe { std::mem::transmute::<usize, Find>(it[0])(name.as_ptr()) });
        found.unwrap_or_default()
    }

    /// Zero for none.
    fn current(self) -> Handle {
        // SAFETY: both systems' functions have this type.
        self.functions().map_or(0, |it| unsafe {
            std::mem::transmute::<usize, unsafe extern "C" fn() -> Handle>(it[1])()
        })
    }

    /// What the program gets in place of the function that it has `found`.
    fn hand_out(self, name: &CStr, found: Address) -> Address {
        // Each answers to any name, with a function that does nothing for the other system's.
        let others: &[u8] = if self == Self::Glx { b"egl" } else { b"glX" };
        let is_wrapped = !found.is_null() && !IS_INSIDE.get() && !name.to_bytes().starts_with(others);
        Hook::named(name).filter(|_| is_wrapped).map_or(found, |hook| hook.wrap(found))
    }
}

thread_local!(static IS_INSIDE: Cell<bool> = const { Cell::new(false) });

/// One of the system's libraries may do its work by calling another's function of the same name.
fn outermost<T>(call: impl Fn() -> T, hook: impl FnOnce(&dyn Fn() -> T) -> T) -> T {
    struct Inside;
    impl Drop for Inside {
        fn drop(&mut self) {
            IS_INSIDE.set(false);
        }
    }
    if IS_INSIDE.replace(true) {
        return call();
    }
    let _inside = Inside;
    hook(&call)
}

/// The frame ends before the call, so that the wait for the display counts towards the next one.
pub fn end_frame<T>(name: &'static str, surface: Option<ObjectId>, call: impl FnOnce() -> T) -> T {
    let mut held = Held::take();
    let submit = held.run(Context::close).flatten();
    guard(|| ergscope_probe::end_frame(surface));
    let (result, span) = ergscope_probe::pending_span(name, SpanKind::Call, call);
    span.send_for_submit(submit);
    held.run(|context| context.poll(usize::from(submit.is_some())));
    result
}

fn swap<T>(name: &'static str, surface: Handle, call: impl Fn() -> T) -> T {
    static SURFACES: LazyLock<Mutex<FxHashMap<Handle, ObjectId>>> = LazyLock::new(Mutex::default);
    outermost(call, |call| {
        let id = *SURFACES.lock().entry(surface).or_insert_with(new_id);
        end_frame(name, Some(id), call)
    })
}
