//! A shader's hash and listing, on code from the real compiler.

use ergscope_model::Stage;
use ergscope_shader::spirv::{Module, listing, shader_hash};

use ergscope_harness::*;

const SOURCE: &str = "#version 450
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 colour;
float wave(float x) { return sin(x * 2.5); }
void main() { colour = vec4(wave(uv.x), uv.y, -1, 1); }
";

fn compile(compiler: &str, source: &str, flags: &[&str]) -> Module {
    let sandbox = Sandbox::new();
    sandbox.write("wave.frag", source);
    succeeded(sandbox.run(compiler, &[&["-V", "wave.frag", "-o", "wave.spv"], flags].concat()));
    Module::parse(&sandbox.read("wave.spv")).unwrap()
}

#[test]
fn the_hash_follows_the_code_and_not_the_debug_info() {
    let compiler = need!(program("glslangValidator"));
    let hash = |source: &str, flags: &[&str]| {
        shader_hash(&compile(&compiler, source, flags), Stage::Pixel, "main").unwrap()
    };
    let plain = hash(SOURCE, &[]);
    for flags in ["-g", "-g0", "-gVS"] {
        assert_eq!(hash(SOURCE, &[flags]), plain, "{flags}");
    }
    assert_eq!(hash(&SOURCE.replace("wave", "ripple").replace(";\n", ";\n\n"), &["-g"]), plain);
    for (old, new) in [("2.5", "2.75"), ("sin", "cos"), ("location = 0) in", "location = 1) in")] {
        assert_ne!(hash(&SOURCE.replace(old, new), &[]), plain, "{new}");
    }
    assert_eq!(shader_hash(&compile(&compiler, SOURCE, &[]), Stage::Vertex, "main"), None);
}

#[test]
fn the_listing_has_the_opcodes_of_spirv_dis_and_readable_operands() {
    let compiler = need!(program("glslangValidator"));
    let disassembler = need!(program("spirv-dis"));
    let sandbox = Sandbox::new();
    sandbox.write("wave.frag", SOURCE);
    succeeded(sandbox.run(&compiler, &["-V", "wave.frag", "-o", "wave.spv"]));
    let ours = listing(&compile(&compiler, SOURCE, &[]));
    let opcodes = |text: &str| {
        text.split_whitespace().filter(|word| word.starts_with("Op")).map(str::to_owned).collect::<Vec<_>>()
    };
    assert_eq!(opcodes(&ours), opcodes(&text(&succeeded(sandbox.run(&disassembler, &["wave.spv"])).stdout)));
    for wanted in [
        "%float_2_5 = OpConstant %float 2.5",
        "OpConstant %float -1.0",
        " Sin %",
        "OpFunctionCall %float %wave",
    ] {
        assert!(ours.contains(wanted), "{wanted} in {ours}");
    }
    for flags in ["-g", "-gVS"] {
        let sources = compile(&compiler, SOURCE, &[flags]).debug().files;
        assert!(
            sources.iter().any(|file| file.name == "wave.frag" && file.text.as_deref() == Some(SOURCE)),
            "{flags}"
        );
    }
}
