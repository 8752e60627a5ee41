//! A shader's code in each form, and what becomes of code that is broken.

use ergscope_api::code::Form;
use ergscope_capture::{Capture, Writer, schema};
use serde_json::{Value, json};

use super::loaded::*;
use ergscope_harness::*;

const BODY: &str = "void main() {
    vec4 albedo = texture(image, uv);
    float wave = sin(uv.y);
    colour = albedo * wave;
}
";

#[test]
fn each_form_has_the_cost_of_its_lines_and_leads_to_the_assembly() {
    for flags in ["-g", "-gVS"] {
        let sandbox = need!(with_compiler());
        compile(&sandbox, "a.frag", &format!("{HEADER}{BODY}"), flags);
        record_loaded(&sandbox, "");
        let row = shader_row(&sandbox, "a.frag");
        assert_eq!((&row["status"], &row["debug_flag"]), (&json!("source"), &Value::Null), "{flags}");
        let assembly = shader_code(&sandbox, "a.frag", Form::Assembly);
        assert_eq!(cycles_at(&assembly, "OpImageSample"), 32.0);
        let sample = assembly.code.text.lines().position(|line| line.contains("OpImageSample")).unwrap();
        for (form, read) in [(Form::Source, "texture("), (Form::Glsl, "texture("), (Form::Hlsl, ".Sample(")] {
            let shader = shader_code(&sandbox, "a.frag", form);
            // The read, and the two words of the input.
            assert_eq!(
                [read, "sin("].map(|code| cycles_at(&shader, code)),
                [32.0 + 8.0, 9.0],
                "{flags} {form}"
            );
            let line = shader.code.text.lines().nth(shader.code.from_assembly[sample] as usize - 1).unwrap();
            assert!(line.contains(read), "{flags} {form}: {line}");
        }
    }
}

#[test]
fn hlsl_keeps_its_source_and_its_entry_point() {
    let sandbox = need!(with_compiler());
    let source = "float4 shade(float2 uv : TEXCOORD) : SV_Target {\n    return sin(uv.x);\n}\n";
    compile(&sandbox, "a.hlsl", source, "-D -S frag -e shade -g");
    record_loaded(&sandbox, "");
    let shader = shader_code(&sandbox, "a.hlsl.spv (shade)", Form::Source);
    assert_eq!((shader.code.text.as_str(), cycles_at(&shader, "sin")), (source, 9.0));
}

#[test]
fn a_source_folder_gives_what_the_code_lacks() {
    let sandbox = need!(with_compiler());
    let source = format!("{HEADER}{BODY}");
    compile(&sandbox, "a.frag", &source, "-g0");
    record_loaded(&sandbox, "");
    let row = shader_row(&sandbox, "a.frag");
    assert_eq!(
        [&row["status"], &row["debug_info"], &row["debug_flag"]],
        [&json!("binary"), &json!([]), &json!("glslang -g or -gVS")]
    );
    assert!(shader_code(&sandbox, "a.frag", Form::Source).problem.unwrap().contains("--source-dir"));
    record_loaded(&sandbox, "--source-dir .");
    std::fs::remove_file(sandbox.path("a.frag")).unwrap();
    assert_eq!(shader_row(&sandbox, "a.frag")["status"], "source");
    assert_eq!(shader_code(&sandbox, "a.frag", Form::Source).code.text, source);

    let output = sandbox.ergscope("record --source-dir nowhere -- true");
    assert!(output.status.code() == Some(2) && text(&output.stderr).contains("nowhere"));
}

/// Inserts an instruction with an opcode that does not exist, before the last instruction.
fn with_unknown_opcode(spirv: &[u8]) -> Vec<u8> {
    let (most, last) = spirv.split_at(spirv.len() - 4);
    [most, &(1u32 << 16 | 0xfff0).to_le_bytes(), last].concat()
}

#[test]
fn broken_code_costs_only_that_shader_its_analysis() {
    let sandbox = need!(with_compiler());
    compile(&sandbox, "good.frag", &format!("{HEADER}{BODY}"), "");
    let good = sandbox.read("good.frag.spv");
    // This claims a hundred words, where the module ends.
    let cut = [&good[..good.len() - 4], &(100u32 << 16 | 12).to_le_bytes()].concat();
    sandbox.write("unknown.spv", with_unknown_opcode(&good));
    sandbox.write("cut.spv", cut);
    record_loaded(&sandbox, "");
    assert!(sandbox.notices().contains(&("unanalysed".into(), 2)), "{:?}", sandbox.notices());
    for row in sandbox.rows("shaders") {
        let is_broken = row["name"] == "unknown.spv" || row["name"] == "cut.spv";
        assert_eq!((row["status"] == "unreadable", row["cycles"].is_null()), (is_broken, is_broken), "{row}");
    }
    assert!(shader_row(&sandbox, "unknown")["why_unknown"]["cycles"].as_str().unwrap().contains("65520"));
    assert!(shader_code(&sandbox, "cut", Form::Assembly).problem.unwrap().contains("cannot be read"));
}

#[test]
fn a_draw_with_a_broken_shader_keeps_its_time_and_is_not_split() {
    let sandbox = need!(Sandbox::lavapipe());
    sandbox.record_workload("auto", "stages --frames 2 --size 32");
    let before = sandbox.rows("shaders --frames 1");
    let ergs = sandbox.rows("ergs");
    std::fs::rename(sandbox.path(CAPTURE), sandbox.path("whole.ergs")).unwrap();
    let whole = Capture::open(&sandbox.path("whole.ergs")).unwrap();
    let shader = whole
        .read_all::<schema::Shader>()
        .unwrap()
        .into_iter()
        .find(|shader| shader.name == "pixel_heavy.frag");
    let mut modules = whole.read_all::<schema::ShaderCode>().unwrap();
    let code = &mut modules[shader.unwrap().code.unwrap() as usize].code;
    *code = with_unknown_opcode(code);
    let mut writer = Writer::copy_of(&whole, &sandbox.path(CAPTURE)).unwrap();
    writer.replace(&modules).and_then(|()| writer.finish()).unwrap();

    assert_eq!(sandbox.rows("ergs"), ergs);
    for row in sandbox.rows("shaders --frames 1") {
        let name = row["name"].as_str().unwrap();
        let old = named(&before, name);
        if name.starts_with("pixel_heavy") {
            assert_eq!((&row["gpu_time_ns"], &row["unsplit_ergs"]), (&Value::Null, &json!(1)));
            assert_eq!(row["erg_time_ns"], old["erg_time_ns"]);
            assert_eq!(row["cycles"] == old["cycles"], name.ends_with("vert"));
        } else {
            assert_eq!(row, old);
        }
    }
}

#[test]
fn the_copy_with_source_is_kept_whatever_its_comments_hold() {
    let sandbox = need!(with_compiler());
    let source = format!("{HEADER}// © café → blur\nvoid main() {{\n    colour = sin(uv.xyxy);\n}}\n");
    compile(&sandbox, "blur.frag", &source, "-g");
    compile(&sandbox, "bare.frag", &source, "");
    let args = format!(
        "record -o {CAPTURE} -- ergscope-workloads case occlusion --load bare.frag.spv --load blur.frag.spv"
    );
    succeeded(sandbox.ergscope(&args));
    let unused: Vec<_> =
        sandbox.rows("shaders").into_iter().filter(|row| row["never_bound"] == true).collect();
    assert_eq!((unused.len(), &unused[0]["status"]), (1, &json!("source")));
    assert!(cycles_at(&shader_code(&sandbox, "bare.frag", Form::Source), "sin(") > 0.0);
}
