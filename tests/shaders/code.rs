//! A shader's code in each form, and what becomes of code that is broken.

use ergscope_api::code::Form;
use ergscope_capture::{Capture, Writer, schema};
use serde_json::{Value, json};

use crate::common::*;
use crate::loaded::*;
use crate::need;

const BODY: &str = "void main() {
    vec4 albedo = texture(image, uv);
    float wave = sin(uv.y);
    colour = albedo * wave;
}
";

#[test]
fn each_form_has_the_cost_of_its_lines_and_leads_to_the_assembly() {
    for flags in ["-g", "-gVS"] {
        let bench = need!(with_compiler());
        bench.compile("a.frag", &format!("{HEADER}{BODY}"), flags);
        bench.record_loaded("");
        let row = bench.shader("a.frag");
        assert_eq!((&row["status"], &row["debug_flag"]), (&json!("source"), &Value::Null), "{flags}");
        let assembly = bench.code("a.frag", Form::Assembly);
        assert_eq!(cycles_at(&assembly, "OpImageSample"), 32.0);
        let sample = assembly.code.text.lines().position(|line| line.contains("OpImageSample")).unwrap();
        for (form, read) in [(Form::Source, "texture("), (Form::Glsl, "texture("), (Form::Hlsl, ".Sample(")] {
            let shader = bench.code("a.frag", form);
            // The read, and the two words of the input.
            assert_eq!([read, "sin("].map(|it| cycles_at(&shader, it)), [32.0 + 8.0, 9.0], "{flags} {form}");
            let line = shader.code.text.lines().nth(shader.code.from_assembly[sample] as usize - 1).unwrap();
            assert!(line.contains(read), "{flags} {form}: {line}");
        }
    }
}

#[test]
fn hlsl_keeps_its_source_and_its_entry_point() {
    let bench = need!(with_compiler());
    let source = "float4 shade(float2 uv : TEXCOORD) : SV_Target {\n    return sin(uv.x);\n}\n";
    bench.compile("a.hlsl", source, "-D -S frag -e shade -g");
    bench.record_loaded("");
    let shader = bench.code("a.hlsl.spv (shade)", Form::Source);
    assert_eq!((shader.code.text.as_str(), cycles_at(&shader, "sin")), (source, 9.0));
}

#[test]
fn a_source_folder_gives_what_the_code_lacks() {
    let bench = need!(with_compiler());
    let source = format!("{HEADER}{BODY}");
    bench.compile("a.frag", &source, "-g0");
    bench.record_loaded("");
    let row = bench.shader("a.frag");
    assert_eq!(
        [&row["status"], &row["debug_info"], &row["debug_flag"]],
        [&json!("binary"), &json!([]), &json!("glslang -g or -gVS")]
    );
    assert!(bench.code("a.frag", Form::Source).problem.unwrap().contains("--source-dir"));
    bench.record_loaded("--source-dir .");
    std::fs::remove_file(bench.path("a.frag")).unwrap();
    assert_eq!(bench.shader("a.frag")["status"], "source");
    assert_eq!(bench.code("a.frag", Form::Source).code.text, source);

    let output = bench.run(ERGSCOPE, &["record", "--source-dir", "nowhere", "--", "true"]);
    assert!(output.status.code() == Some(2) && text(&output.stderr).contains("nowhere"));
}

/// With an instruction of an opcode that does not exist, before the last.
fn with_unknown_opcode(spirv: &[u8]) -> Vec<u8> {
    let (most, last) = spirv.split_at(spirv.len() - 4);
    [most, &(1u32 << 16 | 0xfff0).to_le_bytes(), last].concat()
}

#[test]
fn broken_code_costs_only_that_shader_its_analysis() {
    let bench = need!(with_compiler());
    bench.compile("good.frag", &format!("{HEADER}{BODY}"), "");
    let good = std::fs::read(bench.path("good.frag.spv")).unwrap();
    // This claims a hundred words, where the module ends.
    let cut = [&good[..good.len() - 4], &(100u32 << 16 | 12).to_le_bytes()].concat();
    std::fs::write(bench.path("unknown.spv"), with_unknown_opcode(&good)).unwrap();
    std::fs::write(bench.path("cut.spv"), cut).unwrap();
    bench.record_loaded("");
    assert!(bench.notices().contains(&("unanalysed".into(), 2)), "{:?}", bench.notices());
    for row in bench.rows("shaders") {
        let is_broken = row["name"] == "unknown.spv" || row["name"] == "cut.spv";
        assert_eq!((row["status"] == "unreadable", row["cycles"].is_null()), (is_broken, is_broken), "{row}");
    }
    assert!(bench.shader("unknown")["why_unknown"]["cycles"].as_str().unwrap().contains("65520"));
    assert!(bench.code("cut", Form::Assembly).problem.unwrap().contains("cannot be read"));
}

#[test]
fn a_draw_with_a_broken_shader_keeps_its_time_and_is_not_split() {
    let bench = need!(Bench::lavapipe());
    bench.workload("auto", "stages --frames 2 --size 32");
    let before = bench.rows("shaders --frames 1");
    let ergs = bench.rows("ergs");
    std::fs::rename(bench.path(CAPTURE), bench.path("whole.ergs")).unwrap();
    let whole = Capture::open(&bench.path("whole.ergs")).unwrap();
    let shader =
        whole.read_all::<schema::Shader>().unwrap().into_iter().find(|it| it.name == "pixel_heavy.frag");
    let mut modules = whole.read_all::<schema::ShaderCode>().unwrap();
    let code = &mut modules[shader.unwrap().code.unwrap() as usize].code;
    *code = with_unknown_opcode(code);
    let mut writer = Writer::copy_of(&whole, &bench.path(CAPTURE)).unwrap();
    writer.replace(&modules).and_then(|()| writer.finish()).unwrap();

    assert_eq!(bench.rows("ergs"), ergs);
    for row in bench.rows("shaders --frames 1") {
        let (name, old) = (row["name"].as_str().unwrap(), named(&before, row["name"].as_str().unwrap()));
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
    let bench = need!(with_compiler());
    let source = format!("{HEADER}// © café → blur\nvoid main() {{\n    colour = sin(uv.xyxy);\n}}\n");
    bench.compile("blur.frag", &source, "-g");
    bench.compile("bare.frag", &source, "");
    let args = format!(
        "record -o {CAPTURE} -- ergscope-workloads case occlusion --load bare.frag.spv --load blur.frag.spv"
    );
    succeeded(bench.run(ERGSCOPE, &args.split(' ').collect::<Vec<_>>()));
    let unused: Vec<_> = bench.rows("shaders").into_iter().filter(|row| row["never_bound"] == true).collect();
    assert_eq!((unused.len(), &unused[0]["status"]), (1, &json!("source")));
    assert!(cycles_at(&bench.code("bare.frag", Form::Source), "sin(") > 0.0);
}
