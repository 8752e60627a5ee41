//! Calls that send the work so far to the GPU, and may wait for it. Each ends a batch.

use ergscope_model::ErgKind;

use super::erg;
use crate::action::{Action, Arg, Enum, Pointer, Runs, Target, Texture, Value};
use crate::context::{submit, with};
use crate::gl::PIXEL_PACK_BUFFER_BINDING;
use crate::symbols::hooks;

const FLUSH_COMMANDS_BIT: u32 = 1;
const MAP_READ_BIT: u32 = 1;
const READ_ONLY: u32 = 0x88B8;

fn wait_if<T>(waits: bool, name: &'static str, call: impl Fn() -> T) -> T {
    if waits { submit(name, true, call) } else { call() }
}

/// Into a buffer it is a copy on the GPU. Into the program's memory it is a wait.
fn read(action: &'static Action, values: &[Value], call: impl Fn()) {
    let buffer =
        with(|it| it.device().has_pack_buffers.then(|| it.device().gl.integer(PIXEL_PACK_BUFFER_BINDING)));
    match buffer.flatten() {
        Some(1..) => erg(action, Target::Neither, values, &call),
        _ => submit(action.name, true, call),
    }
}

macro_rules! read {
    ($name:literal, $call:ident, $($arg:ident),+) => {{
        static ACTION: Action = Action { name: $name, kind: ErgKind::Copy, runs: Runs::Nothing, keys: &[$(stringify!($arg)),+] };
        read(&ACTION, &[$($arg.value()),+], $call)
    }};
}

hooks! {
    glFlush() = |call| submit("glFlush", false, call);
    glFinish() = |call| submit("glFinish", true, call);
    glClientWaitSync | glClientWaitSyncAPPLE (sync: Pointer, flags: u32, patience_ns: u64) -> u32 = |call| {
        // The fence may be an old one.
        if patience_ns > 0 || flags & FLUSH_COMMANDS_BIT != 0 { submit("glClientWaitSync", false, call) } else { call() }
    };
    glFrameTerminatorGREMEDY() = |call| crate::window::end_frame("glFrameTerminatorGREMEDY", None, call);

    glReadPixels(x: i32, y: i32, width: i32, height: i32, format: Enum, data_type: Enum, data: Pointer) =
        |call| read!("glReadPixels", call, x, y, width, height, format, data_type);
    glReadnPixels | glReadnPixelsARB | glReadnPixelsEXT | glReadnPixelsKHR
        (x: i32, y: i32, width: i32, height: i32, format: Enum, data_type: Enum, room: i32, data: Pointer) =
        |call| read!("glReadnPixels", call, x, y, width, height, format, data_type);
    glGetTexImage(target: Enum, level: i32, format: Enum, data_type: Enum, data: Pointer) =
        |call| read!("glGetTexImage", call, target, level, format, data_type);
    glGetnTexImage | glGetnTexImageARB
        (target: Enum, level: i32, format: Enum, data_type: Enum, room: i32, data: Pointer) =
        |call| read!("glGetnTexImage", call, target, level, format, data_type);
    glGetTextureImage(texture: Texture, level: i32, format: Enum, data_type: Enum, room: i32, data: Pointer) =
        |call| read!("glGetTextureImage", call, texture, level, format, data_type);
    glGetTextureImageEXT(texture: Texture, target: Enum, level: i32, format: Enum, data_type: Enum, data: Pointer) =
        |call| read!("glGetTextureImageEXT", call, texture, level, format, data_type);
    glGetTextureSubImage(
        texture: Texture, level: i32, x: i32, y: i32, z: i32, width: i32, height: i32, depth: i32, format: Enum,
        data_type: Enum, room: i32, data: Pointer,
    ) = |call| read!("glGetTextureSubImage", call, texture, level, x, y, z, width, height, depth, format, data_type);

    glGetBufferSubData | glGetBufferSubDataARB (target: u32, offset: isize, size: isize, data: Pointer) =
        |call| submit("glGetBufferSubData", true, call);
    glGetNamedBufferSubData | glGetNamedBufferSubDataEXT (buffer: u32, offset: isize, size: isize, data: Pointer) =
        |call| submit("glGetNamedBufferSubData", true, call);
    glMapBuffer | glMapBufferARB | glMapBufferOES (target: u32, access: u32) -> *mut u8 =
        |call| wait_if(access == READ_ONLY, "glMapBuffer", call);
    glMapNamedBuffer | glMapNamedBufferEXT (buffer: u32, access: u32) -> *mut u8 =
        |call| wait_if(access == READ_ONLY, "glMapNamedBuffer", call);
    glMapBufferRange | glMapBufferRangeEXT (target: u32, offset: isize, length: isize, access: u32) -> *mut u8 =
        |call| wait_if(access & MAP_READ_BIT != 0, "glMapBufferRange", call);
    glMapNamedBufferRange | glMapNamedBufferRangeEXT (buffer: u32, offset: isize, length: isize, access: u32) -> *mut u8 =
        |call| wait_if(access & MAP_READ_BIT != 0, "glMapNamedBufferRange", call);
}
