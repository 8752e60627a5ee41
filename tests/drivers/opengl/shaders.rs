//! Which shaders an erg is billed to, and what is known of their code.

use ergscope_api::code::{CodeQuery, Form, ShaderCode};
use ergscope_query::Analysis;

use ergscope_harness::*;

use super::*;

fn shader_row(sandbox: &Sandbox, name: &str) -> Value {
    let named = sandbox.rows("shaders").into_iter().filter(|row| row["name"] == name);
    named.max_by_key(|row| number(&row["ergs"])).unwrap()
}

fn shader_code(sandbox: &Sandbox, name: &str, form: Form) -> ShaderCode {
    let id = shader_row(sandbox, name)["id"].as_str().unwrap().parse().unwrap();
    let query = CodeQuery { form: Some(form), program: None };
    Analysis::open(&sandbox.path(CAPTURE))
        .unwrap()
        .shader_code(id, query, &|_, _, _, _| Err(String::new()))
        .unwrap()
}

#[test]
fn relinked_separable_binary_and_spirv_programs() {
    let sandbox = need!(Sandbox::opengl());
    record_case(&sandbox, "", "programs");
    let mut expected = ["cheap", "cheap", "cheap", "heavy", "parts", "parts", "one", "two"]
        .map(|name| format!("{name}.frag"))
        .to_vec();
    expected.push("-".into());
    assert_eq!(shaders_of_ergs(&sandbox, "PS"), expected);
    assert_eq!(shaders_of_ergs(&sandbox, "VS")[5..8], ["quad.vert", "separable.vert", "separable.vert"]);
    assert_eq!(shaders_of_ergs(&sandbox, "CS")[8], "loaded.comp");
    assert_eq!(problem_notices(&sandbox), []);
    for name in ["parts.frag", "two.frag", "loaded.comp"] {
        assert!(shader_row(&sandbox, name)["cycles"].is_number(), "{name}");
    }
    let programs = column(&sandbox.rows("programs"), "name");
    assert_eq!(
        ["changing", "pipeline"].map(|name| programs.iter().filter(|program| **program == name).count()),
        [2, 2]
    );

    // Now the binary comes from the first run.
    let hash = shader_row(&sandbox, "heavy.frag")["hash"].clone();
    record_case(&sandbox, "", "programs");
    expected[1] = "Pixel shader (code unavailable)".into();
    assert_eq!(shaders_of_ergs(&sandbox, "PS"), expected);
    assert_eq!(problem_notices(&sandbox), counted(&[("unknown_shaders", 2)]));
    assert_eq!(shader_row(&sandbox, "heavy.frag")["hash"], hash);
}

#[test]
fn each_dialect_has_estimates_on_its_own_lines() {
    let sandbox = need!(Sandbox::opengl());
    record_case(&sandbox, "", "dialects");
    for name in ["110", "100", "300", "330"] {
        let source = shader_code(&sandbox, name, Form::Source).code;
        assert!(
            source.text.starts_with(&format!("#version {name}")) && !source.text.contains("was_once_"),
            "{source:?}"
        );
        let (costliest_line, _) =
            source.cycles.iter().max_by(|(_, one), (_, other)| one.total_cmp(other)).unwrap();
        assert_eq!(*costliest_line, 4, "{source:?}");
    }
    assert!(shader_code(&sandbox, "110", Form::Source).code.text.contains('é'));
    let notice = sandbox.notice("not_compiled").unwrap();
    assert!(
        notice["count"] == 1
            && notice["message"].as_str().unwrap().contains("For subroutines it says: line 2")
    );
    assert!(
        shader_row(&sandbox, "subroutines")["cycles"].is_null()
            && shader_row(&sandbox, "unused")["ergs"] == 0
    );
    assert!(shader_code(&sandbox, "subroutines", Form::Source).code.text.contains("subroutine(F)"));
    assert!(shader_code(&sandbox, "subroutines", Form::Assembly).problem.unwrap().contains("not compiled"));
}

#[test]
fn without_glslang_the_source_stays_and_a_notice_says_what_to_install() {
    let mut sandbox = need!(Sandbox::opengl());
    sandbox.set_env("PATH", "/nowhere");
    record_case(&sandbox, "", "heavy_and_cheap");
    assert!(sandbox.notice("not_compiled").unwrap()["message"].as_str().unwrap().contains("glslang-tools"));
    let heavy = shader_row(&sandbox, "heavy.frag");
    assert!(
        heavy["status"] == "source" && heavy["gpu_time_ns"].is_null() && heavy["erg_time_ns"].is_u64(),
        "{heavy}"
    );
}

#[test]
fn a_replacement_runs_unless_the_driver_refuses_it() {
    let sandbox = need!(Sandbox::opengl());
    let red = "#version 450\nout vec4 color;\nvoid main() { color = vec4(1, 0, 0, 0.5); }";
    let unlinkable = "#version 450\nout vec4 color; vec4 f();\nvoid main() { color = f(); }";
    for (case, name) in [("passes", "cheap.frag"), ("programs", "two.frag")] {
        let before = record_case(&sandbox, "", case)["image"].clone();
        let hash = shader_row(&sandbox, name)["hash"].clone();
        for (text, why) in
            [(red, None), (&*red.replace("0.5", "oops"), Some("0:3(")), (unlinkable, Some("unresolved"))]
        {
            sandbox.write("new.frag", text);
            let reported =
                record_case(&sandbox, &format!("--replace-shader {}=new.frag", hash.as_str().unwrap()), case);
            assert_eq!(
                (reported["image"] == before, shader_row(&sandbox, name)["hash"] == hash),
                (why.is_some(), why.is_some()),
                "{text}"
            );
            let notice = sandbox.notice(if why.is_some() { "not_replaced" } else { "replaced" }).unwrap();
            assert!(notice["message"].as_str().unwrap().contains(why.unwrap_or("new.frag")), "{notice}");
            assert_eq!(reported["last_error"], 0);
        }
    }
}

#[test]
fn a_replacement_stays_out_of_the_programs_cache() {
    let sandbox = need!(Sandbox::opengl());
    // It begins with its format and its length.
    let is_blank = || sandbox.read("binary")[8..].iter().all(|&byte| byte == 0);
    record_case(&sandbox, "", "programs");
    assert!(!is_blank());
    std::fs::remove_file(sandbox.path("binary")).unwrap();
    sandbox.write("new.frag", "#version 450\nout vec4 c;\nvoid main() { c = vec4(1); }");
    record_case(
        &sandbox,
        &format!(
            "--replace-shader {}=new.frag",
            shader_row(&sandbox, "cheap.frag")["hash"].as_str().unwrap()
        ),
        "programs",
    );
    assert!(sandbox.notice("replaced").is_some() && is_blank());
}
