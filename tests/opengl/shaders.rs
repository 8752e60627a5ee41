//! Which shaders an erg is billed to, and what is known of their code.

use ergscope_api::code::{CodeQuery, Form, ShaderCode};
use ergscope_query::Analysis;

use crate::*;

impl Bench {
    fn shader(&self, name: &str) -> Value {
        let named = self.rows("shaders").into_iter().filter(|row| row["name"] == name);
        named.max_by_key(|row| number(&row["ergs"])).unwrap()
    }

    fn code(&self, name: &str, form: Form) -> ShaderCode {
        let id = self.shader(name)["id"].as_str().unwrap().parse().unwrap();
        let query = CodeQuery { form: Some(form), program: None };
        Analysis::open(&self.path(CAPTURE))
            .unwrap()
            .shader_code(id, query, &|_, _, _, _| Err(String::new()))
            .unwrap()
    }
}

#[test]
fn relinked_separable_binary_and_spirv_programs() {
    let bench = need!(Bench::opengl());
    bench.case("", "programs");
    let mut expected = ["cheap", "cheap", "cheap", "heavy", "parts", "parts", "one", "two"]
        .map(|it| format!("{it}.frag"))
        .to_vec();
    expected.push("-".into());
    assert_eq!(bench.shaders_of_ergs("PS"), expected);
    assert_eq!(bench.shaders_of_ergs("VS")[5..8], ["quad.vert", "separable.vert", "separable.vert"]);
    assert_eq!(bench.shaders_of_ergs("CS")[8], "loaded.comp");
    assert_eq!(bench.own_notices(), []);
    for name in ["parts.frag", "two.frag", "loaded.comp"] {
        assert!(bench.shader(name)["cycles"].is_number(), "{name}");
    }
    let programs = column(&bench.rows("programs"), "name");
    assert_eq!(
        ["changing", "pipeline"].map(|name| programs.iter().filter(|it| **it == name).count()),
        [2, 2]
    );

    // Now the binary comes from the first run.
    let hash = bench.shader("heavy.frag")["hash"].clone();
    bench.case("", "programs");
    expected[1] = "Pixel shader (code unavailable)".into();
    assert_eq!(bench.shaders_of_ergs("PS"), expected);
    assert_eq!(bench.own_notices(), counted(&[("unknown_shaders", 2)]));
    assert_eq!(bench.shader("heavy.frag")["hash"], hash);
}

#[test]
fn each_dialect_has_estimates_on_its_own_lines() {
    let bench = need!(Bench::opengl());
    bench.case("", "dialects");
    for name in ["110", "100", "300", "330"] {
        let source = bench.code(name, Form::Source).code;
        assert!(
            source.text.starts_with(&format!("#version {name}")) && !source.text.contains("was_once_"),
            "{source:?}"
        );
        let costliest = source.cycles.iter().max_by(|one, other| one.1.total_cmp(&other.1)).unwrap();
        assert_eq!(costliest.0, 4, "{source:?}");
    }
    assert!(bench.code("110", Form::Source).code.text.contains('é'));
    let notice = bench.notice("not_compiled").unwrap();
    assert!(
        notice["count"] == 1
            && notice["message"].as_str().unwrap().contains("For subroutines it says: line 2")
    );
    assert!(bench.shader("subroutines")["cycles"].is_null() && bench.shader("unused")["ergs"] == 0);
    assert!(bench.code("subroutines", Form::Source).code.text.contains("subroutine(F)"));
    assert!(bench.code("subroutines", Form::Assembly).problem.unwrap().contains("not compiled"));
}

#[test]
fn without_glslang_the_source_stays_and_a_notice_says_what_to_install() {
    let mut bench = need!(Bench::opengl());
    bench.env.push(("PATH", "/nowhere".into()));
    bench.case("", "heavy_and_cheap");
    assert!(bench.notice("not_compiled").unwrap()["message"].as_str().unwrap().contains("glslang-tools"));
    let heavy = bench.shader("heavy.frag");
    assert!(
        heavy["status"] == "source" && heavy["gpu_time_ns"].is_null() && heavy["erg_time_ns"].is_u64(),
        "{heavy}"
    );
}

#[test]
fn a_replacement_runs_unless_the_driver_refuses_it() {
    let bench = need!(Bench::opengl());
    let red = "#version 450\nout vec4 color;\nvoid main() { color = vec4(1, 0, 0, 0.5); }";
    let unlinkable = "#version 450\nout vec4 color; vec4 f();\nvoid main() { color = f(); }";
    for (case, name) in [("passes", "cheap.frag"), ("programs", "two.frag")] {
        let before = bench.case("", case)["image"].clone();
        let hash = bench.shader(name)["hash"].clone();
        for (text, why) in
            [(red, None), (&*red.replace("0.5", "oops"), Some("0:3(")), (unlinkable, Some("unresolved"))]
        {
            std::fs::write(bench.path("new.frag"), text).unwrap();
            let said = bench.case(&format!("--replace-shader {}=new.frag", hash.as_str().unwrap()), case);
            assert_eq!(
                (said["image"] == before, bench.shader(name)["hash"] == hash),
                (why.is_some(), why.is_some()),
                "{text}"
            );
            let notice = bench.notice(if why.is_some() { "not_replaced" } else { "replaced" }).unwrap();
            assert!(notice["message"].as_str().unwrap().contains(why.unwrap_or("new.frag")), "{notice}");
            assert_eq!(said["last_error"], 0);
        }
    }
}

#[test]
fn a_replacement_stays_out_of_the_programs_cache() {
    let bench = need!(Bench::opengl());
    // It begins with its format and its length.
    let is_blank = || std::fs::read(bench.path("binary")).unwrap()[8..].iter().all(|&byte| byte == 0);
    bench.case("", "programs");
    assert!(!is_blank());
    std::fs::remove_file(bench.path("binary")).unwrap();
    std::fs::write(bench.path("new.frag"), "#version 450\nout vec4 c;\nvoid main() { c = vec4(1); }")
        .unwrap();
    bench.case(
        &format!("--replace-shader {}=new.frag", bench.shader("cheap.frag")["hash"].as_str().unwrap()),
        "programs",
    );
    assert!(bench.notice("replaced").is_some() && is_blank());
}
