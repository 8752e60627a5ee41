//! `--replace-shader`: compiles the user's GLSL in the place of the program's. If the driver refuses it, the original
//! runs. The hooks of the compiling commands call this directly, as it does nothing around ergs.

use ergscope_probe::edits;
use ergscope_protocol::edits::{Edit, ShaderRequest};

use crate::gl::{self, Gl};
use crate::state::shaders::{Replacement, Shaders, stage_of};

fn find_replacement(shader_type: u32, text: &str) -> Option<Edit> {
    let stage = stage_of(shader_type)?;
    edits::find_replacement(|| ShaderRequest::Glsl { stage, text: text.to_owned() })
}

/// Compiles the user's replacement of a shader. Returns `None` if the program's own compile is still to be done.
/// Whether the replacement fits the other stages shows at the link.
pub fn compile(shaders: &mut Shaders, gl: &Gl, shader: u32) -> Option<()> {
    if !edits::is_replacing() {
        return None;
    }
    let original = gl.source(shader)?;
    let Edit { number, code } = find_replacement(gl.shader_property(shader, gl::SHADER_TYPE)?, &original)?;
    if let Err(log) = gl.without_debug_output(|| gl.compile(shader, &code)) {
        edits::report_outcome(number, Err(log));
        return None;
    }
    shaders.set_glsl(gl, shader, String::from_utf8_lossy(&code).into_owned());
    shaders.set_replacement(shader, Replacement { number, original });
    Some(())
}

/// Reports how a link with replacements went. If it failed, this compiles the originals again and returns true, and the
/// program must be linked once more.
pub fn undo_after_failed_link(shaders: &mut Shaders, gl: &Gl, program: u32) -> bool {
    if !edits::is_replacing() {
        return false;
    }
    let mut is_undone = false;
    for shader in gl.attached_shaders(program).unwrap_or_default() {
        let Some(replacement) = shaders.replacement(shader) else { continue };
        let outcome = gl.link_outcome(program);
        edits::report_outcome(replacement.number, outcome.clone());
        if outcome.is_err() {
            let original = replacement.original.clone();
            is_undone |= gl.compile(shader, original.as_bytes()).is_ok();
            shaders.set_glsl(gl, shader, original);
        }
    }
    is_undone
}

/// Does the work of `glCreateShaderProgramv` with the user's replacement. Returns the program and its text.
pub fn create_linked(gl: &Gl, shader_type: u32, original: &str) -> Option<(u32, String)> {
    let Edit { number, code } = find_replacement(shader_type, original)?;
    let program = gl.without_debug_output(|| gl.create_linked(shader_type, &code));
    edits::report_outcome(number, program.clone().map(drop));
    Some((program.ok()?, String::from_utf8_lossy(&code).into_owned()))
}
