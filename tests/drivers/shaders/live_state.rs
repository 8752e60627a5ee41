//! What lives across a trace call, in glslang's own code and after spirv-opt has made it plain SSA.

use ergscope_model::Stage;
use ergscope_shader::spirv::{Module, live};

use ergscope_harness::*;

const HEAD: &str = "#version 460
    #extension GL_EXT_ray_tracing : require
    layout(binding = 0) uniform accelerationStructureEXT scene;
    layout(binding = 1) buffer Data { vec4 data[]; };
    layout(push_constant) uniform Constants { vec4 tint; int bounces; };
    struct Hit { vec3 color; double distance; bool is_sky; };
    layout(location = 0) rayPayloadEXT Hit hit;
    #define TRACE(from) traceRayEXT(scene, 0, 255, 0, 0, 0, from, 0.0, vec3(0, 0, 1), 9.0, 0)
    void fetch(out vec3 late, out vec4 early) { early = data[1]; TRACE(vec3(0)); late = hit.color; }
";

fn calls(sandbox: &Sandbox, file: &str) -> Vec<live::Call> {
    live::calls(&Module::parse(&sandbox.read(file)).unwrap(), Stage::RayGeneration, "main")
}

#[test]
fn only_what_is_written_before_and_read_after_counts() {
    let sandbox = Sandbox::new();
    let glslang = need!(program("glslangValidator"));
    let optimiser = need!(program("spirv-opt"));
    for (body, bytes) in [
        ("vec4 from = data[0]; TRACE(from.xyz); data[0] = hit.color.rgbb * tint;", 0),
        ("vec4 kept = data[0]; TRACE(vec3(0)); data[1] = kept;", 16),
        ("vec4 again = data[0]; TRACE(again.xyz); again = data[1]; data[2] = again;", 0),
        (
            "vec2 parts; TRACE(vec3(0)); parts.x = hit.color.r; parts.y = hit.color.g; data[0] = parts.xyxy;",
            0,
        ),
        (
            "vec3 sum = vec3(0); for (int at = 0; at < bounces; at++) { TRACE(vec3(0)); sum += hit.color; } data[0] = sum.xyzz;",
            16,
        ),
        ("vec4 other = data[0]; if (bounces > 0) TRACE(vec3(0)); else data[1] = other;", 0),
        ("vec3 late; vec4 early; fetch(late, early); data[0] = late.xyzz * early;", 16),
    ] {
        sandbox.write("a.rgen", format!("{HEAD}void main() {{ {body} }}"));
        succeeded(sandbox.run(&glslang, &["-V", "--target-env", "spirv1.4", "a.rgen", "-o", "plain.spv"]));
        succeeded(sandbox.run(&optimiser, &["-O", "plain.spv", "-o", "optimised.spv"]));
        for file in ["plain.spv", "optimised.spv"] {
            let [live::Call { payload_bytes, live: Some(live), .. }] = &calls(&sandbox, file)[..] else {
                panic!("{body}")
            };
            assert_eq!(
                (live.iter().map(|value| value.bytes).sum::<u32>(), *payload_bytes),
                (bytes, Some(24)),
                "{file}: {body}: {live:?}"
            );
        }
    }
}

#[test]
fn reordering_is_a_call_too() {
    let sandbox = Sandbox::new();
    let glslang = need!(program("glslangValidator"));
    let head = HEAD.replace("require\n", "require\n#extension GL_NV_shader_invocation_reorder : require\n");
    let body = "hitObjectNV object; float kept = data[0].x;
        hitObjectTraceRayNV(object, scene, 0, 255, 0, 0, 0, vec3(0), 0.0, vec3(0, 0, 1), 9.0, 0);
        reorderThreadNV(object); data[1].x = kept; hitObjectExecuteShaderNV(object, 0);";
    sandbox.write("a.rgen", format!("{head}void main() {{ {body} }}"));
    succeeded(sandbox.run(&glslang, &["-V", "--target-env", "spirv1.4", "a.rgen", "-o", "a.spv"]));
    let found: Vec<_> = calls(&sandbox, "a.spv")
        .into_iter()
        .map(|call| (call.kind, call.payload_bytes, call.live.unwrap().len()))
        .collect();
    assert_eq!(found, [("trace", Some(24), 1), ("reorder", None, 1), ("trace", Some(24), 0)]);
}
