//! OpenGL's constants, and the calls that the probe makes itself. They go straight to the driver, past any tracer.

#[allow(unsafe_op_in_unsafe_fn, unused, clippy::all, clippy::undocumented_unsafe_blocks)]
mod generated {
    include!(concat!(env!("OUT_DIR"), "/gl.rs"));
}
mod version;

use std::ffi::{CStr, CString, c_char};
use std::sync::OnceLock;

pub use generated::*;
pub use version::Version;

use crate::interpose::Address;

/// The functions that OpenGL ES has for timer queries only with the suffix `EXT`.
const SUFFIXED_IN_ES: [&str; 7] = [
    "glBeginQuery",
    "glDeleteQueries",
    "glEndQuery",
    "glGenQueries",
    "glGetQueryObjectui64v",
    "glGetQueryObjectuiv",
    "glQueryCounter",
];
/// A driver's log is cut to this length.
const MAX_LOG_BYTES: usize = 2048;

/// The functions of GLX or of EGL. Their addresses are the same in every context.
pub struct Loader {
    get_proc_address: fn(&CStr) -> Address,
    desktop: OnceLock<generated::Gl>,
    es: OnceLock<generated::Gl>,
}

// SAFETY: the tables hold only addresses of code, and never change.
unsafe impl Sync for Loader {}

impl Loader {
    pub const fn new(get_proc_address: fn(&CStr) -> Address) -> Self {
        Self { get_proc_address, desktop: OnceLock::new(), es: OnceLock::new() }
    }

    fn find(&self, name: &str) -> Address {
        (self.get_proc_address)(&CString::new(name).unwrap_or_default())
    }

    /// Returns the functions for the current context.
    pub fn load(&'static self) -> Gl {
        let desktop = self.desktop.get_or_init(|| generated::Gl::load_with(|name| self.find(name)));
        let gl = Gl { functions: desktop, loader: self };
        if !gl.string(VERSION).starts_with("OpenGL ES") {
            return gl;
        }
        let find_in_es = |name: &str| {
            let suffix = if SUFFIXED_IN_ES.contains(&name) { "EXT" } else { "" };
            self.find(&format!("{name}{suffix}")).cast_const()
        };
        Gl { functions: self.es.get_or_init(|| generated::Gl::load_with(find_in_es)), loader: self }
    }
}

/// Makes calls in one context. It is used only while that context is current, and only for what the context supports.
#[derive(Clone, Copy)]
pub struct Gl {
    pub functions: &'static generated::Gl,
    loader: &'static Loader,
}

// SAFETY: both references lead only to addresses of code.
unsafe impl Send for Gl {}

/// Calls a function that `build.rs` lists, and returns `None` if the driver lacks it. Each pointer that is passed must
/// have room for all that the call writes.
macro_rules! call {
    ($gl:ident.$function:ident($($arg:expr),*)) => {
        // SAFETY: the function is loaded, the context is current, and each pointer has room for the result.
        $gl.functions.$function.is_loaded().then(|| unsafe { $gl.functions.$function($($arg),*) })
    };
}

pub(crate) use call;

fn copy_driver_string(pointer: Option<*const u8>) -> String {
    // SAFETY: the driver returns null or a C string.
    let text =
        pointer.filter(|pointer| !pointer.is_null()).map(|pointer| unsafe { CStr::from_ptr(pointer.cast()) });
    text.unwrap_or_default().to_string_lossy().into_owned()
}

/// Returns the text that `read` writes. It gets the size of a buffer, a place for the text's length, and the buffer.
pub fn read_text(max_bytes: usize, read: impl FnOnce(i32, *mut i32, *mut c_char) -> Option<()>) -> String {
    let mut bytes = vec![0u8; max_bytes];
    let mut length = 0;
    read(max_bytes as i32, &raw mut length, bytes.as_mut_ptr().cast());
    String::from_utf8_lossy(bytes.get(..length as usize).unwrap_or_default()).into_owned()
}

/// The state of the context.
impl Gl {
    /// Looks up a function whose name is known only at run time.
    pub fn find(&self, name: &str) -> Option<Address> {
        Some(self.loader.find(name)).filter(|address| !address.is_null())
    }

    pub fn finish(&self) {
        call!(self.Finish());
    }

    pub fn flush(&self) {
        call!(self.Flush());
    }

    pub fn is_enabled(&self, capability: u32) -> bool {
        call!(self.IsEnabled(capability)) == Some(TRUE)
    }

    pub fn set_enabled(&self, capability: u32, is_enabled: bool) {
        if is_enabled {
            call!(self.Enable(capability));
        } else {
            call!(self.Disable(capability));
        }
    }

    /// Runs `work` with the program's debug callback switched off. Mesa would tell it of a failed compile, and many a
    /// callback aborts.
    pub fn without_debug_output<T>(&self, work: impl FnOnce() -> T) -> T {
        let has_debug_output = self.extensions().iter().any(|extension| extension == "GL_KHR_debug");
        if !has_debug_output || !self.is_enabled(DEBUG_OUTPUT) {
            return work();
        }
        self.set_enabled(DEBUG_OUTPUT, false);
        let result = work();
        self.set_enabled(DEBUG_OUTPUT, true);
        result
    }

    /// Reads a state that has up to four values.
    pub fn integers(&self, state: u32) -> [i32; 4] {
        let mut values = [0; 4];
        call!(self.GetIntegerv(state, values.as_mut_ptr()));
        values
    }

    pub fn integer(&self, state: u32) -> u32 {
        self.integers(state)[0] as u32
    }

    /// Reads the GPU's clock, without waiting for any work.
    pub fn ticks(&self) -> u64 {
        let mut ticks = 0;
        call!(self.GetInteger64v(TIMESTAMP, &mut ticks));
        ticks as u64
    }

    pub fn uuid(&self) -> [u8; 16] {
        let mut uuid = [0; 16];
        call!(self.GetUnsignedBytei_vEXT(DEVICE_UUID_EXT, 0, uuid.as_mut_ptr()));
        uuid
    }

    pub fn string(&self, name: u32) -> String {
        copy_driver_string(call!(self.GetString(name)))
    }

    pub fn extensions(&self) -> Vec<String> {
        if Version::parse(&self.string(VERSION)).is_some_and(|(version, _)| version.number >= (3, 0)) {
            let extension = |index| copy_driver_string(call!(self.GetStringi(EXTENSIONS, index)));
            (0..self.integer(NUM_EXTENSIONS)).map(extension).collect()
        } else {
            self.string(EXTENSIONS).split(' ').map(str::to_owned).collect()
        }
    }

    pub fn bind_buffer(&self, target: u32, buffer: u32) {
        call!(self.BindBuffer(target, buffer));
    }
}

/// Queries. No query buffer may be bound while a result is read.
impl Gl {
    pub fn gen_queries(&self, names: &mut [u32]) {
        call!(self.GenQueries(names.len() as i32, names.as_mut_ptr()));
    }

    pub fn delete_queries(&self, names: &[u32]) {
        call!(self.DeleteQueries(names.len() as i32, names.as_ptr()));
    }

    pub fn stamp(&self, query: u32) {
        call!(self.QueryCounter(query, TIMESTAMP));
    }

    pub fn begin_query(&self, target: u32, query: u32) {
        call!(self.BeginQuery(target, query));
    }

    pub fn end_query(&self, target: u32) {
        call!(self.EndQuery(target));
    }

    /// Orders the writes to query buffers, and nothing else.
    pub fn query_barrier(&self) {
        call!(self.MemoryBarrier(QUERY_BUFFER_BARRIER_BIT));
    }

    /// Returns how many bits of a timestamp are valid.
    pub fn stamp_bits(&self, version: Version) -> u32 {
        let mut bits = 0;
        if version.is_es {
            call!(self.GetQueryivEXT(TIMESTAMP, QUERY_COUNTER_BITS, &mut bits));
        } else {
            call!(self.GetQueryiv(TIMESTAMP, QUERY_COUNTER_BITS, &mut bits));
        }
        bits as u32
    }

    pub fn is_available(&self, query: u32) -> bool {
        let mut is_available = 0;
        call!(self.GetQueryObjectuiv(query, QUERY_RESULT_AVAILABLE, &mut is_available));
        is_available != 0
    }

    /// Waits for the GPU, and returns a query's result in 32 bits.
    pub fn result_u32(&self, query: u32) -> u32 {
        let mut result = 0;
        call!(self.GetQueryObjectuiv(query, QUERY_RESULT, &mut result));
        result
    }

    /// Returns a query's result, or `None` once the context is lost.
    pub fn result(&self, query: u32) -> Option<u64> {
        let mut result = u64::MAX;
        call!(self.GetQueryObjectui64v(query, QUERY_RESULT, &mut result));
        (result != u64::MAX).then_some(result)
    }
}

/// Shaders and programs. An error is the driver's log.
impl Gl {
    /// Returns `None` if the name is not that of a shader.
    pub fn shader_property(&self, shader: u32, property: u32) -> Option<u32> {
        call!(self.IsShader(shader)).filter(|&is_shader| is_shader != FALSE)?;
        let mut value = 0;
        call!(self.GetShaderiv(shader, property, &mut value));
        Some(value as u32)
    }

    /// Returns `None` if the name is not that of a program.
    pub fn program_property(&self, program: u32, property: u32) -> Option<u32> {
        call!(self.IsProgram(program)).filter(|&is_program| is_program != FALSE)?;
        let mut value = 0;
        call!(self.GetProgramiv(program, property, &mut value));
        Some(value as u32)
    }

    pub fn source(&self, shader: u32) -> Option<String> {
        let max_bytes = self.shader_property(shader, SHADER_SOURCE_LENGTH)? as usize + 1;
        Some(read_text(max_bytes, |size, length, text| {
            call!(self.GetShaderSource(shader, size, length, text))
        }))
    }

    /// Compiles `text`, and leaves the shader with the source that it had.
    pub fn compile(&self, shader: u32, text: &[u8]) -> Result<(), String> {
        let set_source =
            |text: &[u8]| call!(self.ShaderSource(shader, 1, &text.as_ptr().cast(), &(text.len() as i32)));
        let source_before = self.source(shader).unwrap_or_default();
        set_source(text);
        call!(self.CompileShader(shader));
        let outcome = if self.shader_property(shader, COMPILE_STATUS) == Some(0) {
            Err(read_text(MAX_LOG_BYTES, |size, length, log| {
                call!(self.GetShaderInfoLog(shader, size, length, log))
            }))
        } else {
            Ok(())
        };
        set_source(source_before.as_bytes());
        outcome
    }

    pub fn link_outcome(&self, program: u32) -> Result<(), String> {
        if self.program_property(program, LINK_STATUS) == Some(0) {
            Err(read_text(MAX_LOG_BYTES, |size, length, log| {
                call!(self.GetProgramInfoLog(program, size, length, log))
            }))
        } else {
            Ok(())
        }
    }

    /// Creates a separable program of one shader.
    pub fn create_linked(&self, shader_type: u32, text: &[u8]) -> Result<u32, String> {
        let text = CString::new(text).map_err(|_| "it holds a zero byte")?;
        let program = call!(self.CreateShaderProgramv(shader_type, 1, &text.as_ptr()));
        let program = program.filter(|&program| program != 0).ok_or("no program")?;
        if let Err(log) = self.link_outcome(program) {
            call!(self.DeleteProgram(program));
            return Err(log);
        }
        Ok(program)
    }

    pub fn attached_shaders(&self, program: u32) -> Option<Vec<u32>> {
        let mut shaders = vec![0; self.program_property(program, ATTACHED_SHADERS)? as usize + 1];
        let mut count = 0;
        call!(self.GetAttachedShaders(program, shaders.len() as i32, &mut count, shaders.as_mut_ptr()));
        shaders.truncate(count as usize);
        Some(shaders)
    }
}
