//! Compiles shaders, records a program that loads them, and reads their code back.

use std::io::Write;
use std::process::Stdio;

use ergscope_api::code::{CodeQuery, Form, ShaderCode};
use ergscope_model::Stage;
use ergscope_query::Analysis;
use serde_json::Value;

use ergscope_harness::*;

pub const HEADER: &str = "#version 450
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 colour;
layout(binding = 0) uniform sampler2D image;
layout(push_constant) uniform Constants { int count; };
";

pub fn with_compiler() -> Result<Sandbox, String> {
    program("glslangValidator").and_then(|_| Sandbox::lavapipe())
}

/// Writes `file`, and `file.spv` from it.
pub fn compile(sandbox: &Sandbox, file: &str, source: &str, flags: &str) {
    sandbox.write(file, source);
    let args = format!("-V {file} -o {file}.spv {flags}");
    succeeded(sandbox.run("glslangValidator", &args.split_whitespace().collect::<Vec<_>>()));
}

/// Records a small frame, in a program that also loads every `.spv` file of the folder.
pub fn record_loaded(sandbox: &Sandbox, flags: &str) {
    let names = std::fs::read_dir(sandbox.folder.path())
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let loads: String =
        names.filter(|name| name.ends_with(".spv")).map(|name| format!(" --load {name}")).collect();
    let args = format!("record -o {CAPTURE} {flags} -- ergscope-workloads case occlusion --size 32{loads}");
    succeeded(sandbox.ergscope(&args));
}

pub fn shader_row(sandbox: &Sandbox, name: &str) -> Value {
    named(&sandbox.rows("shaders"), name)
}

pub fn shader_code(sandbox: &Sandbox, name: &str, form: Form) -> ShaderCode {
    let decompile = |spirv: &[u8], stage: Stage, entry_point: &str, form: Form| {
        let mut command =
            sandbox.command(ERGSCOPE, &["decompile", "1024", form.word(), stage.word(), entry_point]);
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(spirv).unwrap();
        let output = child.wait_with_output().unwrap();
        if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
    };
    let id = shader_row(sandbox, name)["id"].as_str().unwrap().parse().unwrap();
    let analysis = Analysis::open(&sandbox.path(CAPTURE)).unwrap();
    analysis.shader_code(id, CodeQuery { form: Some(form), program: None }, &decompile).unwrap()
}

/// The cycles of the first line that has `part`.
pub fn cycles_at(shader: &ShaderCode, part: &str) -> f32 {
    let line = shader.code.text.lines().position(|line| line.contains(part));
    let line = line.unwrap_or_else(|| panic!("no {part} in {shader:#?}")) as u32 + 1;
    shader.code.cycles.iter().find(|(at, _)| *at == line).map_or(0.0, |(_, cycles)| *cycles)
}
