//! GLX.

use super::System::Glx;
use super::contexts::{create, destroy, make_current};
use super::{Handle, swap};
use crate::action::Pointer;
use crate::context::submit;
use crate::hooks::Text;
use crate::symbols::hooks;

hooks! {
    glXGetProcAddress | glXGetProcAddressARB (name: Text) -> *mut std::ffi::c_void = |call| Glx.hand_out(name.whole(), call());

    glXCreateContext(display: Handle, visual: Pointer, shared: Handle, is_direct: i32) -> Handle =
        |call| create(Glx, shared, call);
    glXCreateNewContext | glXCreateContextWithConfigSGIX
        (display: Handle, config: Pointer, kind: i32, shared: Handle, is_direct: i32) -> Handle =
        |call| create(Glx, shared, call);
    glXCreateContextAttribsARB(display: Handle, config: Pointer, shared: Handle, is_direct: i32, wishes: Pointer) -> Handle =
        |call| create(Glx, shared, call);
    glXDestroyContext(display: Handle, context: Handle) = |call| destroy(Glx, context, call);

    glXMakeCurrent(display: Handle, drawable: Handle, context: Handle) -> i32 = |call| make_current(Glx, context, call);
    glXMakeContextCurrent | glXMakeCurrentReadSGI (display: Handle, draw: Handle, read: Handle, context: Handle) -> i32 =
        |call| make_current(Glx, context, call);

    glXWaitGL() = |call| submit("glXWaitGL", true, call);
    glXSwapBuffers(display: Handle, drawable: Handle) = |call| swap("glXSwapBuffers", drawable, call);
    glXSwapBuffersMscOML(display: Handle, drawable: Handle, target: i64, divisor: i64, remainder: i64) -> i64 =
        |call| swap("glXSwapBuffersMscOML", drawable, call);
}
