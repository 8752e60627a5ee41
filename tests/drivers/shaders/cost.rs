//! The cost model's rules, on code from the real compiler.

use ergscope_api::code::Form;
use ergscope_harness::*;

use super::loaded::*;

#[test]
fn costs_follow_widths_calls_and_reads_that_wait_for_each_other() {
    let sandbox = need!(with_compiler());
    for (name, body) in [
        ("plain", "void main() { colour = uv.xyxy; }"),
        ("narrow", "void main() { colour = vec4(sin(uv.x)); }"),
        ("wide", "void main() { colour = sin(uv.xyxy); }"),
        ("called", "vec4 f(vec4 x) { return sin(x); } void main() { colour = f(f(f(uv.xyxy))); }"),
        ("apart", "void main() { colour = texture(image, uv) + texture(image, uv.yx); }"),
        ("chained", "void main() { colour = uv.xyxy + texture(image, texture(image, uv).xy); }"),
    ] {
        compile(&sandbox, &format!("{name}.frag"), &format!("{HEADER}{body}"), "");
    }
    record_loaded(&sandbox, "");
    let rows = sandbox.rows("shaders");
    let of = |name: &str, field: &str| named(&rows, &format!("{name}.frag"))[field].as_f64();
    let more = |name| of(name, "cycles").unwrap() - of("plain", "cycles").unwrap();
    assert_eq!(["narrow", "wide", "called"].map(more), [9.0, 36.0, 108.0]);
    assert_eq!(more("chained") - more("apart"), 300.0);
    assert_eq!(of("chained", "avg_cycles"), of("apart", "avg_cycles"));
    assert_eq!((of("apart", "alu_tex_instructions"), of("wide", "alu_tex_instructions")), (Some(0.5), None));
    let wide = named(&rows, "wide.frag");
    assert_eq!(wide["basis"]["avg_cycles"], "estimated");
    assert_eq!(wide["why_unknown"]["alu_tex_cycles"], "It reads no texture.");
}

#[test]
fn loops_are_counted_where_constants_decide_them() {
    let sandbox = need!(with_compiler());
    let loops = [
        ("for (int i = 0; i < 10; i++) WORK", Some(10.0)),
        ("for (uint i = 64; i > 0; i >>= 1) WORK", Some(7.0)),
        ("for (float t = 0.0; t < 1.0; t += 0.25) WORK", Some(4.0)),
        ("for (int y = -1; y <= 1; y++) for (int i = 0; i <= y + 1; i++) WORK", Some(6.0)),
        ("int i = 0; do WORK while (++i < 5);", Some(5.0)),
        ("int i = 0; while (true) { if (i++ == 12) break; WORK }", Some(12.0)),
        ("for (int i = 0; i < count; i++) WORK", None),
        ("for (int i = 0; i < 900; i++) { WORK if (x > 0.5) break; }", None),
        ("while (true) WORK", None),
    ];
    for (number, (code, _)) in loops.iter().enumerate() {
        let code = code.replace("WORK", "{\nx = sin(x);\n}\n");
        let source = format!("{HEADER}void main() {{\nfloat x = uv.x;\n{code}\ncolour = vec4(x); }}");
        compile(&sandbox, &format!("{number}.frag"), &source, "-g");
    }
    record_loaded(&sandbox, "");
    for (number, (code, rounds)) in loops.into_iter().enumerate() {
        let shader = shader_code(&sandbox, &format!("{number}.frag"), Form::Source);
        let is_unknown = shader.code.notes.iter().any(|note| note.contains("count is not known"));
        assert_eq!((!is_unknown).then(|| cycles_at(&shader, "sin(x)") / 9.0), rounds, "{code}");
        let is_marked = |text: &str| {
            let line = shader.code.text.lines().position(|line| line.contains(text)).unwrap();
            shader.code.unreliable_lines.contains(&(line as u32 + 1))
        };
        assert_eq!([is_marked("sin(x)"), is_marked("float x = uv.x")], [rounds.is_none(), false], "{code}");
    }
}
