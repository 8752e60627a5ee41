//! `record --replace-shader` on Vulkan, under the validation layer.

use serde_json::Value;

use crate::common::*;
use crate::need;

const HEAD: &str = "#version 450\nlayout(location = 0) in vec2 uv;\nlayout(location = 0) out vec4 color;\n";
const RED: &str = "void main() { color = vec4(1, 0, 0, 1); }\n";

impl Bench {
    /// Returns the image.
    fn image(&self, flags: &str, args: &str) -> Vec<u8> {
        self.cleanly(flags, &format!("{args} --size 32 --image out.ppm"));
        std::fs::read(self.path("out.ppm")).unwrap()
    }

    fn pixel_shader(&self) -> Value {
        self.rows("shaders")
            .into_iter()
            .filter(|it| it["stage"] == "PS")
            .max_by_key(|it| number(&it["ergs"]))
            .unwrap()
    }

    fn replacing(&self, shader: &Value, file: &str, text: &str) -> String {
        std::fs::write(self.path(file), text).unwrap();
        format!("--replace-shader {}={file}", &shader["hash"].as_str().unwrap()[..8])
    }
}

#[test]
fn in_modules_chained_stages_libraries_shader_objects_and_reused_buffers() {
    let bench = need!(Bench::validating_newer());
    for case in ["msaa", "chained", "libraries", "objects", "reused"] {
        let args = format!("case {case}");
        let before = bench.image("", &args);
        let old = bench.pixel_shader();
        let flag = bench.replacing(&old, "red.frag", &format!("{HEAD}{RED}"));
        assert!(bench.image(&format!("--strict {flag}"), &args) != before, "{case}");
        assert!(bench.notice("replaced").unwrap()["message"].as_str().unwrap().contains("red.frag"));
        assert!(bench.rows("shaders").iter().all(|it| it["hash"] != old["hash"]), "{case}");
    }
}

#[test]
fn half_the_loop_takes_half_the_time() {
    let mut bench = need!(Bench::validating());
    // With two threads, a draw takes half the time whenever the other core is free.
    bench.env.extend([("LP_NUM_THREADS", "1".into())]);
    let source = std::fs::read_to_string(repository("tests/workloads/shaders/heavy.frag")).unwrap();
    std::fs::copy(repository("tests/workloads/shaders/quad.glsl"), bench.path("quad.glsl")).unwrap();
    // The draws of `ratio` have 1, 2, 4 and 1 units, so each frame holds its own yardstick.
    let four_over_two = || {
        let ergs = bench.rows("ergs --frames 1..");
        let ns = |erg: &serde_json::Value| number(&erg["gpu_time_ns"]) as f64;
        let mut ratios: Vec<_> = ergs.chunks(4).map(|frame| ns(&frame[2]) / ns(&frame[1])).collect();
        ratios.sort_by(f64::total_cmp);
        ratios[ratios.len() / 2]
    };
    let args = "ratio --frames 12 --size 128 --iterations 1000";
    bench.cleanly("", args);
    assert!(four_over_two() > 1.5, "{}", four_over_two());
    let halved = source.replace("i < iterations;", "i < (iterations > 3000 ? iterations / 2 : iterations);");
    bench.cleanly(
        &format!("--strict {}", bench.replacing(&bench.pixel_shader(), "heavy.frag", &halved)),
        args,
    );
    assert!((0.67..1.5).contains(&four_over_two()), "{}", four_over_two());
}

#[test]
fn each_form_of_the_original_gives_the_same_image() {
    let bench = need!(Bench::validating());
    let before = bench.image("", "case msaa");
    let old = bench.pixel_shader();
    let name = old["name"].as_str().unwrap();
    for form in [ergscope_api::code::Form::Glsl, ergscope_api::code::Form::Assembly] {
        bench.image("", "case msaa");
        let flag = bench.replacing(&old, "same.txt", &bench.code(name, form).code.text);
        assert!(bench.image(&format!("--strict {flag}"), "case msaa") == before, "{form}");
    }
    succeeded(bench.run("spirv-as", &["--target-env", "spv1.0", "same.txt", "-o", "same.spv"]));
    let flag = format!("--strict --replace-shader {}=same.spv", old["hash"].as_str().unwrap());
    assert!(bench.image(&flag, "case msaa") == before);
    let hlsl = bench.replacing(
        &old,
        "red.hlsl",
        "float4 main(float2 uv : TEXCOORD) : SV_Target { return float4(1, 0, 0, 1); }",
    );
    assert!(bench.image(&format!("--strict {hlsl}"), "case msaa") != before);
}

#[test]
fn a_shader_that_does_not_fit_is_refused_and_the_original_runs() {
    let bench = need!(Bench::validating());
    let before = bench.image("", "case msaa");
    let old = bench.pixel_shader();
    let with = |declaration: &str, value: &str| {
        format!("{HEAD}{declaration}\nvoid main() {{ color = vec4({value}); }}")
    };
    for (text, why) in [
        (with("", "oops"), "bad.frag:5: 'oops'"),
        (
            with("layout(binding = 3) uniform sampler2D image;", "texture(image, uv)"),
            "it uses set 0, binding 3",
        ),
        (with("layout(location = 5) in float more;", "more"), "it uses the input at location 5"),
        (
            with("layout(push_constant) uniform P { mat4 m; };", "m[3]"),
            "reaches beyond the original's bytes 0 to 40",
        ),
        (with("", "float(sqrt(double(uv.x)))"), "the capability Float64"),
        (with("", "uv.x").replace("in vec2", "in vec3"), "is float32x3, and in the original float32x2"),
        ("#version 450\nvoid main() {}".into(), "it lacks the output at location 0"),
        (
            "OpCapability Shader\nOpMemoryModel Logical GLSL450\nOpEntryPoint Fragment %1 \"main\"".into(),
            "not been defined",
        ),
    ] {
        assert!(bench.image(&bench.replacing(&old, "bad.frag", &text), "case msaa") == before, "{why}");
        let notice = bench.notice("not_replaced").unwrap();
        assert!(notice["message"].as_str().unwrap().contains(why), "{notice}");
        assert_eq!(bench.notice("replaced"), None);
    }
}

#[test]
fn what_cannot_apply_is_an_error() {
    let bench = need!(Bench::validating());
    std::fs::write(bench.path("red.frag"), RED).unwrap();
    for (flags, args, why) in [
        ("--replace-shader PS:1=red.frag", "case msaa", "HASH=FILE"),
        ("--replace-shader 01234567=none.frag", "case msaa", "cannot read none.frag"),
        ("--strict --replace-shader 01234567=red.frag", "case msaa", "no shader with that hash"),
    ] {
        let output = bench.recorder(flags, args).output().unwrap();
        assert!(output.status.code() == Some(2) && text(&output.stderr).contains(why), "{output:?}");
    }
    bench.cleanly("", "case entries");
    bench.cleanly(
        &bench.replacing(&bench.pixel_shader(), "red.frag", &format!("{HEAD}{RED}")),
        "case entries",
    );
    assert!(
        bench.notice("not_replaced").unwrap()["message"].as_str().unwrap().contains("edit its whole SPIR-V")
    );
}
