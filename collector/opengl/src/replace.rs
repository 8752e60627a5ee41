//! Compiles the user's GLSL in the place of the program's. Whatever the driver refuses, the original stands in for.

use ergscope_probe::edits;
use ergscope_protocol::edits::{Edit, ShaderRequest};

use crate::gl::{self, Gl};
use crate::shaders::stage_of;

fn ask(kind: u32, text: &str) -> Option<Edit> {
    let stage = stage_of(kind)?;
    edits::find_replacement(|| ShaderRequest::Glsl { stage, text: text.to_owned() })
}

/// What a shader object has had in place of its own code.
pub struct Replaced {
    pub number: usize,
    pub original: String,
}

/// Returns the text that the shader now holds compiled. Whether it fits the other stages shows at the link.
pub fn compile(gl: &Gl, shader: u32) -> Option<(Replaced, String)> {
    edits::is_replacing().then_some(())?;
    let original = gl.source(shader)?;
    let Edit { number, code } = ask(gl.shader(shader, gl::SHADER_TYPE)?, &original)?;
    gl.quietly(|| gl.compile(shader, &code)).map_err(|log| edits::report_outcome(number, Err(log))).ok()?;
    Some((Replaced { number, original }, String::from_utf8_lossy(&code).into_owned()))
}

/// For `glCreateShaderProgramv`. Returns the program and its text.
pub fn create_linked(gl: &Gl, kind: u32, original: &str) -> Option<(u32, String)> {
    let Edit { number, code } = ask(kind, original)?;
    let program = gl.quietly(|| gl.create_linked(kind, &code));
    edits::report_outcome(number, program.clone().map(drop));
    Some((program.ok()?, String::from_utf8_lossy(&code).into_owned()))
}
