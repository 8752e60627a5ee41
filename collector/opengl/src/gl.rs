//! The OpenGL calls that the probe makes itself. They go straight to the driver, past any tracer.

use std::ffi::{CStr, CString, c_char};

use crate::symbols::Address;

pub const VIEWPORT: u32 = 0x0BA2;
pub const RENDERER: u32 = 0x1F01;
pub const VERSION: u32 = 0x1F02;
pub const EXTENSIONS: u32 = 0x1F03;
pub const NUM_EXTENSIONS: u32 = 0x821D;
pub const VERTEX_PROGRAM_ARB: u32 = 0x8620;
pub const PROGRAM_BINARY_LENGTH: u32 = 0x8741;
pub const FRAGMENT_PROGRAM_ARB: u32 = 0x8804;
const QUERY_COUNTER_BITS: u32 = 0x8864;
const QUERY_RESULT: u32 = 0x8866;
const QUERY_RESULT_AVAILABLE: u32 = 0x8867;
pub const PIXEL_PACK_BUFFER_BINDING: u32 = 0x88ED;
pub const SHADER_TYPE: u32 = 0x8B4F;
const COMPILE_STATUS: u32 = 0x8B81;
pub const LINK_STATUS: u32 = 0x8B82;
const ATTACHED_SHADERS: u32 = 0x8B85;
const SHADER_SOURCE_LENGTH: u32 = 0x8B88;
pub const CURRENT_PROGRAM: u32 = 0x8B8D;
pub const READ_FRAMEBUFFER: u32 = 0x8CA8;
pub const TIMESTAMP: u32 = 0x8E28;
pub const GPU_DISJOINT: u32 = 0x8FBB;
pub const CONTEXT_PROFILE_MASK: u32 = 0x9126;
pub const QUERY_BUFFER: u32 = 0x9192;
pub const QUERY_BUFFER_BINDING: u32 = 0x9193;
pub const SHADER_BINARY_FORMAT_SPIR_V: u32 = 0x9551;
const DEVICE_UUID: u32 = 0x9597;

/// A `+` marks the names that have a suffix in OpenGL ES.
macro_rules! functions {
    ($($field:ident $name:literal ($($type:ty),*) $(-> $result:ty)?;)+) => {
        #[derive(Clone, Copy)]
        pub struct Functions {
            $(pub $field: Option<unsafe extern "C" fn($($type),*) $(-> $result)?>,)+
        }

        impl Functions {
            pub fn load(find: impl Fn(&CStr) -> Address, suffix: &str) -> Self {
                let find = |name: &str| find(&std::ffi::CString::new(name.replace('+', suffix)).unwrap_or_default());
                Self {
                    // SAFETY: it is null, or the function of that name.
                    $($field: unsafe {
                        std::mem::transmute::<Address, Option<unsafe extern "C" fn($($type),*) $(-> $result)?>>(find($name))
                    },)+
                }
            }
        }
    };
}

pub(crate) use functions;

functions! {
    finish "glFinish" ();
    flush "glFlush" ();
    barrier "glMemoryBarrier" (u32);
    enable "glEnable" (u32);
    disable "glDisable" (u32);
    is_enabled "glIsEnabled" (u32) -> u8;
    integers "glGetIntegerv" (u32, *mut i32);
    integer64 "glGetInteger64v" (u32, *mut u64);
    bytes "glGetUnsignedBytei_vEXT" (u32, u32, *mut u8);
    string "glGetString" (u32) -> *const c_char;
    nth_string "glGetStringi" (u32, u32) -> *const c_char;
    bind_buffer "glBindBuffer" (u32, u32);
    gen_queries "glGenQueries+" (i32, *mut u32);
    delete_queries "glDeleteQueries+" (i32, *const u32);
    stamp "glQueryCounter+" (u32, u32);
    begin_query "glBeginQuery+" (u32, u32);
    end_query "glEndQuery+" (u32);
    query_target "glGetQueryiv+" (u32, u32, *mut i32);
    query "glGetQueryObjectuiv+" (u32, u32, *mut u32);
    query64 "glGetQueryObjectui64v+" (u32, u32, *mut u64);
    is_shader "glIsShader" (u32) -> u8;
    is_program "glIsProgram" (u32) -> u8;
    shader "glGetShaderiv" (u32, u32, *mut i32);
    source "glGetShaderSource" (u32, i32, *mut i32, *mut u8);
    set_source "glShaderSource" (u32, i32, *const *const u8, *const i32);
    compile "glCompileShader" (u32);
    shader_log "glGetShaderInfoLog" (u32, i32, *mut i32, *mut u8);
    program_log "glGetProgramInfoLog" (u32, i32, *mut i32, *mut u8);
    create_linked "glCreateShaderProgramv" (u32, i32, *const *const c_char) -> u32;
    delete_program "glDeleteProgram" (u32);
    program "glGetProgramiv" (u32, u32, *mut i32);
    attached "glGetAttachedShaders" (u32, i32, *mut i32, *mut u32);
}

/// Its methods are called only while its context is current, and only for what that context supports.
#[derive(Clone, Copy)]
pub struct Gl(Functions);

/// Each call below gives room for all that it asks for.
macro_rules! call {
    ($gl:ident.$function:ident($($arg:expr),*)) => {
        // SAFETY: the context is current, and each pointer has room for the result.
        $gl.0.$function.map(|function| unsafe { function($($arg),*) })
    };
}

pub(crate) use call;

fn text(pointer: Option<*const c_char>) -> String {
    // SAFETY: the driver returns null or a C string.
    let text = pointer.filter(|it| !it.is_null()).map(|it| unsafe { CStr::from_ptr(it) });
    text.unwrap_or_default().to_string_lossy().into_owned()
}

fn log(read: Option<unsafe extern "C" fn(u32, i32, *mut i32, *mut u8)>, object: u32) -> String {
    let mut bytes = [0; 2048];
    let mut length = 0;
    // SAFETY: the context is current, the object is of the function's kind, and there is that much room.
    read.into_iter()
        .for_each(|read| unsafe { read(object, bytes.len() as i32, &mut length, bytes.as_mut_ptr()) });
    String::from_utf8_lossy(bytes.get(..length as usize).unwrap_or_default()).into_owned()
}

impl Gl {
    /// `find` is the window system's `GetProcAddress`.
    pub fn load(find: impl Fn(&CStr) -> Address) -> Self {
        let gl = Self(Functions::load(&find, ""));
        if gl.string(VERSION).starts_with("OpenGL ES") { Self(Functions::load(find, "EXT")) } else { gl }
    }

    pub fn finish(&self) {
        call!(self.finish());
    }

    pub fn flush(&self) {
        call!(self.flush());
    }

    /// It orders the writes to query buffers alone.
    pub fn query_barrier(&self) {
        call!(self.barrier(0x8000));
    }

    pub fn is_enabled(&self, feature: u32) -> bool {
        call!(self.is_enabled(feature)) == Some(1)
    }

    pub fn switch(&self, feature: u32, is_on: bool) {
        if is_on {
            call!(self.enable(feature))
        } else {
            call!(self.disable(feature))
        };
    }

    /// Mesa tells the program's debug callback of a failed compile, and many a callback aborts.
    pub fn quietly<T>(&self, work: impl FnOnce() -> T) -> T {
        const DEBUG_OUTPUT: u32 = 0x92E0;
        let is_heard = crate::device::extensions(self).iter().any(|it| it == "GL_KHR_debug")
            && self.is_enabled(DEBUG_OUTPUT);
        let switch = |is_on| is_heard.then(|| self.switch(DEBUG_OUTPUT, is_on));
        switch(false);
        let result = work();
        switch(true);
        result
    }

    /// Of a state with up to four values.
    pub fn integers(&self, state: u32) -> [i32; 4] {
        let mut values = [0; 4];
        call!(self.integers(state, values.as_mut_ptr()));
        values
    }

    pub fn integer(&self, state: u32) -> u32 {
        self.integers(state)[0] as u32
    }

    /// The GPU's clock now, which waits for no work.
    pub fn ticks(&self) -> u64 {
        let mut ticks = 0;
        call!(self.integer64(TIMESTAMP, &mut ticks));
        ticks
    }

    pub fn uuid(&self) -> [u8; 16] {
        let mut uuid = [0; 16];
        call!(self.bytes(DEVICE_UUID, 0, uuid.as_mut_ptr()));
        uuid
    }

    pub fn string(&self, name: u32) -> String {
        text(call!(self.string(name)))
    }

    pub fn nth_string(&self, name: u32, position: u32) -> String {
        text(call!(self.nth_string(name, position)))
    }

    pub fn bind_buffer(&self, target: u32, buffer: u32) {
        call!(self.bind_buffer(target, buffer));
    }

    pub fn gen_queries(&self, names: &mut [u32]) {
        call!(self.gen_queries(names.len() as i32, names.as_mut_ptr()));
    }

    pub fn delete_queries(&self, names: &[u32]) {
        call!(self.delete_queries(names.len() as i32, names.as_ptr()));
    }

    pub fn stamp(&self, query: u32) {
        call!(self.stamp(query, TIMESTAMP));
    }

    pub fn begin_query(&self, target: u32, query: u32) {
        call!(self.begin_query(target, query));
    }

    pub fn end_query(&self, target: u32) {
        call!(self.end_query(target));
    }

    pub fn stamp_bits(&self) -> u32 {
        let mut bits = 0;
        call!(self.query_target(TIMESTAMP, QUERY_COUNTER_BITS, &mut bits));
        bits as u32
    }

    /// No query buffer may be bound, here and in [`Gl::result`].
    pub fn is_available(&self, query: u32) -> bool {
        let mut is_available = 0;
        call!(self.query(query, QUERY_RESULT_AVAILABLE, &mut is_available));
        is_available != 0
    }

    /// It waits for the GPU.
    pub fn short_result(&self, query: u32) -> u32 {
        let mut result = 0;
        call!(self.query(query, QUERY_RESULT, &mut result));
        result
    }

    /// `None` once the context is lost.
    pub fn result(&self, query: u32) -> Option<u64> {
        let mut result = u64::MAX;
        call!(self.query64(query, QUERY_RESULT, &mut result));
        (result != u64::MAX).then_some(result)
    }

    /// `None` if it is no shader.
    pub fn shader(&self, shader: u32, property: u32) -> Option<u32> {
        let mut value = 0;
        call!(self.is_shader(shader)).filter(|&is| is != 0)?;
        call!(self.shader(shader, property, &mut value));
        Some(value as u32)
    }

    pub fn source(&self, shader: u32) -> Option<String> {
        let mut bytes = vec![0; self.shader(shader, SHADER_SOURCE_LENGTH)? as usize + 1];
        let mut length = 0;
        call!(self.source(shader, bytes.len() as i32, &mut length, bytes.as_mut_ptr()));
        Some(String::from_utf8_lossy(bytes.get(..length as usize)?).into_owned())
    }

    /// Compiles `text`, and leaves the shader the source that it had. The error is the driver's log.
    pub fn compile(&self, shader: u32, text: &[u8]) -> Result<(), String> {
        let set = |text: &[u8]| call!(self.set_source(shader, 1, &text.as_ptr(), &(text.len() as i32)));
        let before = self.source(shader).unwrap_or_default();
        set(text);
        call!(self.compile(shader));
        let has_compiled = self.shader(shader, COMPILE_STATUS) != Some(0);
        let outcome = if has_compiled { Ok(()) } else { Err(log(self.0.shader_log, shader)) };
        set(before.as_bytes());
        outcome
    }

    /// The error is the driver's log.
    pub fn link_outcome(&self, program: u32) -> Result<(), String> {
        if self.program(program, LINK_STATUS) == Some(0) {
            Err(log(self.0.program_log, program))
        } else {
            Ok(())
        }
    }

    /// A separable program of one shader.
    pub fn create_linked(&self, kind: u32, text: &[u8]) -> Result<u32, String> {
        let text = CString::new(text).map_err(|_| "it holds a zero byte")?;
        let program =
            call!(self.create_linked(kind, 1, &text.as_ptr())).filter(|&it| it != 0).ok_or("no program")?;
        self.link_outcome(program).map(|()| program).inspect_err(|_| _ = call!(self.delete_program(program)))
    }

    /// `None` if it is no program.
    pub fn program(&self, program: u32, property: u32) -> Option<u32> {
        let mut value = 0;
        call!(self.is_program(program)).filter(|&is| is != 0)?;
        call!(self.program(program, property, &mut value));
        Some(value as u32)
    }

    pub fn attached(&self, program: u32) -> Option<Vec<u32>> {
        let mut shaders = vec![0; self.program(program, ATTACHED_SHADERS)? as usize + 1];
        let mut count = 0;
        call!(self.attached(program, shaders.len() as i32, &mut count, shaders.as_mut_ptr()));
        shaders.truncate(count as usize);
        Some(shaders)
    }
}
