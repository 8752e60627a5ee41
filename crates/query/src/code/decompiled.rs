//! Decompiled GLSL or HLSL, and the line that each instruction became.
//!
//! Each instruction is given its position as its source line, which SPIRV-Cross then writes as `#line`.

use ergscope_api::code::{Form, Text};
use ergscope_index::ShaderEntry;
use ergscope_model::Stage;
use ergscope_shader::spirv::ids;
use ergscope_shader::spirv::{Module, numbered};
use rspirv::spirv::Op;
use rustc_hash::FxHashMap;

use super::Shown;
use super::source::directive;

/// Turns an entry point of SPIR-V into text with `#line` directives, or says why not. SPIRV-Cross trusts its
/// input, so this should run it in a process of its own.
pub type Decompile<'a> = &'a dyn Fn(&[u8], Stage, &str, Form) -> Shown<String>;

/// Returns the decompiled text, and each instruction's line in it, or 0.
pub fn text(
    module: &Module,
    shader: &ShaderEntry,
    form: Form,
    decompile: Decompile,
) -> Shown<(Text, Vec<u32>)> {
    let marked = decompile(&numbered(module), shader.id.stage, &shader.entry_point, form).map_err(|why| {
        format!("SPIRV-Cross cannot decompile this shader: {}.", why.trim_end_matches(['.', '\n']))
    })?;
    let code = &module.instructions;
    let mut text = String::new();
    let mut lines = vec![0; code.len()];
    let mut count = 0;
    let mut last = None;
    for line in marked.lines().filter(|line| !line.contains("GL_GOOGLE_cpp_style_line_directive")) {
        if let Some((number, _)) = directive(line) {
            last = (number as usize).checked_sub(1).filter(|&position| position < code.len());
            continue;
        }
        text.extend([line, "\n"]);
        count += 1;
        if let Some(position) = last.take_if(|_| line.contains(char::is_alphanumeric)) {
            lines[position] = count;
        }
    }

    // An instruction that wrote no statement is part of the expression that first uses it.
    let mut used_at = FxHashMap::default();
    for (instruction, line) in code.iter().zip(&mut lines).rev() {
        if *line == 0 && instruction.class.opcode != Op::Variable {
            *line = instruction.result_id.and_then(|result| used_at.get(&result)).copied().unwrap_or(0);
        }
        if instruction.class.opcode == Op::Function {
            used_at.clear();
        } else if *line > 0 {
            used_at.extend(ids(instruction).map(|operand| (operand, *line)));
        }
    }
    Ok((Text { text, ..Text::default() }, lines))
}
