//! `record --replace-shader` on Vulkan, under the validation layer.

use ergscope_harness::*;
use serde_json::Value;

use super::loaded::shader_code;

const HEAD: &str = "#version 450\nlayout(location = 0) in vec2 uv;\nlayout(location = 0) out vec4 color;\n";
const RED: &str = "void main() { color = vec4(1, 0, 0, 1); }\n";

/// Records a workload, and returns the image that it drew.
fn record_image(sandbox: &Sandbox, flags: &str, args: &str) -> Vec<u8> {
    sandbox.record_validated(flags, &format!("{args} --size 32 --image out.ppm"));
    sandbox.read("out.ppm")
}

fn busiest_pixel_shader(sandbox: &Sandbox) -> Value {
    sandbox
        .rows("shaders")
        .into_iter()
        .filter(|shader| shader["stage"] == "PS")
        .max_by_key(|shader| number(&shader["ergs"]))
        .unwrap()
}

/// Writes `text` to `file`, and returns the flag that puts it in the place of `shader`.
fn replacement_flag(sandbox: &Sandbox, shader: &Value, file: &str, text: &str) -> String {
    sandbox.write(file, text);
    format!("--replace-shader {}={file}", &shader["hash"].as_str().unwrap()[..8])
}

#[test]
fn in_modules_chained_stages_libraries_shader_objects_and_reused_buffers() {
    let sandbox = need!(Sandbox::validating_newer());
    for case in ["msaa", "chained", "libraries", "objects", "reused"] {
        let args = format!("case {case}");
        let before = record_image(&sandbox, "", &args);
        let old = busiest_pixel_shader(&sandbox);
        let flag = replacement_flag(&sandbox, &old, "red.frag", &format!("{HEAD}{RED}"));
        assert!(record_image(&sandbox, &format!("--strict {flag}"), &args) != before, "{case}");
        assert!(sandbox.notice("replaced").unwrap()["message"].as_str().unwrap().contains("red.frag"));
        assert!(sandbox.rows("shaders").iter().all(|shader| shader["hash"] != old["hash"]), "{case}");
    }
}

#[test]
fn each_form_of_the_original_gives_the_same_image() {
    let sandbox = need!(Sandbox::validating());
    let before = record_image(&sandbox, "", "case msaa");
    let old = busiest_pixel_shader(&sandbox);
    let name = old["name"].as_str().unwrap();
    for form in [ergscope_api::code::Form::Glsl, ergscope_api::code::Form::Assembly] {
        record_image(&sandbox, "", "case msaa");
        let flag = replacement_flag(&sandbox, &old, "same.txt", &shader_code(&sandbox, name, form).code.text);
        assert!(record_image(&sandbox, &format!("--strict {flag}"), "case msaa") == before, "{form}");
    }
    succeeded(sandbox.run("spirv-as", &["--target-env", "spv1.0", "same.txt", "-o", "same.spv"]));
    let flag = format!("--strict --replace-shader {}=same.spv", old["hash"].as_str().unwrap());
    assert!(record_image(&sandbox, &flag, "case msaa") == before);
    let hlsl = replacement_flag(
        &sandbox,
        &old,
        "red.hlsl",
        "float4 main(float2 uv : TEXCOORD) : SV_Target { return float4(1, 0, 0, 1); }",
    );
    assert!(record_image(&sandbox, &format!("--strict {hlsl}"), "case msaa") != before);
}

#[test]
fn a_shader_that_does_not_fit_is_refused_and_the_original_runs() {
    let sandbox = need!(Sandbox::validating());
    let before = record_image(&sandbox, "", "case msaa");
    let old = busiest_pixel_shader(&sandbox);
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
        assert!(
            record_image(&sandbox, &replacement_flag(&sandbox, &old, "bad.frag", &text), "case msaa")
                == before,
            "{why}"
        );
        let notice = sandbox.notice("not_replaced").unwrap();
        assert!(notice["message"].as_str().unwrap().contains(why), "{notice}");
        assert_eq!(sandbox.notice("replaced"), None);
    }
}

#[test]
fn what_cannot_apply_is_an_error() {
    let sandbox = need!(Sandbox::validating());
    sandbox.write("red.frag", RED);
    for (flags, args, why) in [
        ("--replace-shader PS:1=red.frag", "case msaa", "HASH=FILE"),
        ("--replace-shader 01234567=none.frag", "case msaa", "cannot read none.frag"),
        ("--strict --replace-shader 01234567=red.frag", "case msaa", "no shader with that hash"),
    ] {
        let output = sandbox.record_command(flags, args).output().unwrap();
        assert!(output.status.code() == Some(2) && text(&output.stderr).contains(why), "{output:?}");
    }
    sandbox.record_validated("", "case entries");
    sandbox.record_validated(
        &replacement_flag(&sandbox, &busiest_pixel_shader(&sandbox), "red.frag", &format!("{HEAD}{RED}")),
        "case entries",
    );
    assert!(
        sandbox.notice("not_replaced").unwrap()["message"]
            .as_str()
            .unwrap()
            .contains("edit its whole SPIR-V")
    );
}

mod wall_clock {
    use super::*;

    #[test]
    fn half_the_loop_takes_half_the_time() {
        let mut sandbox = need!(Sandbox::validating());
        // With two threads, a draw takes half the time whenever the other core is free.
        sandbox.env.extend([("LP_NUM_THREADS", "1".into())]);
        let source = std::fs::read_to_string(repository("tests/workloads/shaders/heavy.frag")).unwrap();
        std::fs::copy(repository("tests/workloads/shaders/quad.glsl"), sandbox.path("quad.glsl")).unwrap();
        // The draws of `ratio` have 1, 2, 4 and 1 units, so each frame holds its own yardstick.
        let four_over_two = || {
            let ergs = sandbox.rows("ergs --frames 1..");
            let ns = |erg: &serde_json::Value| number(&erg["gpu_time_ns"]) as f64;
            let mut ratios: Vec<_> = ergs.chunks(4).map(|frame| ns(&frame[2]) / ns(&frame[1])).collect();
            ratios.sort_by(f64::total_cmp);
            ratios[ratios.len() / 2]
        };
        let args = "ratio --frames 12 --size 128 --iterations 1000";
        sandbox.record_validated("", args);
        assert!(four_over_two() > 1.5, "{}", four_over_two());
        let halved =
            source.replace("i < iterations;", "i < (iterations > 3000 ? iterations / 2 : iterations);");
        sandbox.record_validated(
            &format!(
                "--strict {}",
                replacement_flag(&sandbox, &busiest_pixel_shader(&sandbox), "heavy.frag", &halved)
            ),
            args,
        );
        assert!((0.67..1.5).contains(&four_over_two()), "{}", four_over_two());
    }
}
