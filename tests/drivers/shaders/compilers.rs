//! Instruction counts against `spirv-dis`, on what four compilers give to real programs.

use std::collections::BTreeMap;

use ergscope_api::Selection;
use ergscope_capture::{Capture, schema};
use ergscope_model::ShaderId;
use ergscope_query::Analysis;
use ergscope_shader::spirv::{Module, listing};

use ergscope_harness::*;

const NOT_COUNTED: &str = "OpLine OpNoLine OpLabel OpVariable OpSelectionMerge OpLoopMerge OpFunction OpFunctionParameter OpFunctionEnd";

/// Adds the opcodes of a function in `spirv-dis`'s text, with those of each call.
fn count_opcodes(lines: &[Vec<&str>], function: &str, counts: &mut BTreeMap<String, u64>) {
    let body = lines.iter().skip_while(|words| !words.starts_with(&[function, "=", "OpFunction"]));
    for words in body.take_while(|words| words[..] != ["OpFunctionEnd"]) {
        let opcode = *words.iter().find(|word| word.starts_with("Op")).unwrap();
        if !NOT_COUNTED.split(' ').any(|ignored| ignored == opcode) {
            *counts.entry(opcode.to_owned()).or_default() += 1;
        }
        if opcode == "OpFunctionCall" {
            count_opcodes(lines, words[4], counts);
        }
    }
}

/// Checks every shader of the capture, and that the headers of at least `min_shaders` name `generator`.
fn check(sandbox: &Sandbox, generator: &str, min_shaders: usize) {
    let capture = Capture::open(&sandbox.path(CAPTURE)).unwrap();
    let analysis = Analysis::open(&sandbox.path(CAPTURE)).unwrap();
    let modules = capture.read_all::<schema::ShaderCode>().unwrap();
    let mut checked = 0;
    for shader in capture.read_all::<schema::Shader>().unwrap() {
        let code = &modules[shader.code.unwrap() as usize].code;
        sandbox.write("shader.spv", code);
        let theirs = text(&succeeded(sandbox.run("spirv-dis", &["--raw-id", "shader.spv"])).stdout);
        let lines: Vec<Vec<_>> = theirs.lines().map(|line| line.split_whitespace().collect()).collect();
        let name = format!("\"{}\"", shader.entry_point);
        let entry =
            lines.iter().find(|words| words.first() == Some(&"OpEntryPoint") && words[3] == name).unwrap();
        let mut counts = BTreeMap::new();
        count_opcodes(&lines, entry[2], &mut counts);

        let id = ShaderId { stage: shader.stage, number: shader.id };
        let facts = analysis.shader_facts(&Selection::default(), &[id]).unwrap().remove(0);
        assert_eq!(facts.opcodes, counts, "{id}");
        assert_eq!(facts.row.figures.estimates.instructions, Some(counts.values().sum()), "{id}");
        assert_eq!(
            facts.mix.values().map(|class| class.instructions).sum::<u64>(),
            counts.values().sum::<u64>()
        );
        let opcodes = |text: &str| {
            let from_code = text.lines().skip_while(|line| !line.contains(" = OpType"));
            from_code
                .filter_map(|line| {
                    Some(line.split_whitespace().find(|word| word.starts_with("Op"))?.to_owned())
                })
                .collect::<Vec<_>>()
        };
        assert_eq!(opcodes(&listing(&Module::parse(code).unwrap())), opcodes(&theirs), "{id}");
        checked += usize::from(
            theirs.lines().any(|line| line.starts_with("; Generator") && line.contains(generator)),
        );
    }
    assert!(checked >= min_shaders, "{checked} shaders from {generator}");
    println!("{checked} shaders from {generator}");
}

fn lavapipe_with(programs: &str) -> Result<Sandbox, String> {
    programs.split(' ').try_for_each(|name| program(name).map(drop)).and_then(|()| Sandbox::lavapipe())
}

#[test]
fn glslang() {
    let sandbox = need!(lavapipe_with("spirv-dis"));
    sandbox.record_workload("pass", "demo --frames 1 --size 32");
    check(&sandbox, "Glslang", 15);
}

#[test]
fn naga() {
    let sandbox = need!(lavapipe_with("spirv-dis"));
    let python = need!(python());
    sandbox.record("pass", &[&python, repository("tests/python/wgpu_program.py").to_str().unwrap()]);
    // Naga's number stands where its version belongs.
    check(&sandbox, "Khronos; 28", 3);
    assert!(sandbox.rows("shaders").iter().all(|row| row["debug_flag"].as_str().unwrap().contains("naga")));
}

#[test]
fn vkd3d() {
    let sandbox = need!(lavapipe_with("spirv-dis xvfb-run vkd3d-gears"));
    // The demo has no end of its own.
    let script = format!(
        "vkd3d-gears & until ls {CAPTURE}.partial/frames/* || ! kill -0 $!; do sleep 0.2; done; kill $!"
    );
    sandbox.record("pass", &["xvfb-run", "-a", "sh", "-c", &script]);
    check(&sandbox, "VKD3D", 3);
}

#[test]
fn zink() {
    let mut sandbox = need!(lavapipe_with("spirv-dis xvfb-run glmark2"));
    sandbox
        .env
        .extend([("MESA_LOADER_DRIVER_OVERRIDE", "zink".into()), ("LIBGL_ALWAYS_SOFTWARE", "1".into())]);
    let line = format!(
        "record -o {CAPTURE} --timing pass --api vulkan -- xvfb-run -a glmark2 --validate --size 64x64"
    );
    succeeded(sandbox.ergscope(&line));
    // Zink has no number in Khronos's registry.
    check(&sandbox, "Khronos; 0", 20);
}
