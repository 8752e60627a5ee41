//! Drivers, translators and other layers that would falsify a capture.

use serde_json::{Value, json};

use ergscope_harness::*;

#[test]
fn commands_that_are_newer_than_the_bindings_are_ergs_of_their_own() {
    let sandbox = need!(need!(Sandbox::lavapipe()).with_test_layer("TEST_LAYER_BITS=64"));
    let stderr = text(&sandbox.record_workload("isolated", "case newer --frames 2").stderr);
    let ergs = sandbox.rows("ergs --frames 1..2");
    let names = Vec::from_iter(ergs.iter().map(|erg| erg["name"].as_str().unwrap()));
    assert_eq!(names[..4], ["vkCmdDrawIndirect2KHR", "vkCmdDraw", "vkCmdDrawFutureTEST", "vkCmdDraw"]);
    assert!(ergs.iter().all(|erg| erg["gpu_time_ns"].is_u64()));
    assert_eq!(ergs[0]["args"], json!({"address": "0x1000", "draw_count": 3, "stride": 16}));
    assert_eq!(ergs[0]["shaders"], ergs[1]["shaders"]);
    let vertices = [0, 1, 3].map(|position| number(&ergs[position]["statistics"]["vertices"]));
    assert_eq!(vertices, [18, 6, 6]);
    assert!(
        stderr.contains("vkCmdDrawFutureTEST is not supported") && !stderr.contains("vkCmdDrawIndirect2KHR"),
        "{stderr}"
    );
    assert_eq!(sandbox.notice("unsupported").unwrap()["count"], 2);
}

#[test]
fn intels_ergs_have_statistics_only_in_isolated_timing() {
    let sandbox = need!(need!(Sandbox::lavapipe()).with_test_layer("TEST_LAYER_VENDOR=32902"));
    for (timing, has_statistics) in [("auto", false), ("isolated", true)] {
        sandbox.record_workload(timing, "case many --draws 4 --frames 1");
        let draw = sandbox.rows("ergs").into_iter().find(|erg| erg["kind"] == "draw").unwrap();
        assert!(draw["gpu_time_ns"].is_u64());
        assert_eq!(draw["statistics"]["vertices"].is_u64(), has_statistics, "{timing}");
        assert_eq!(sandbox.notice("no_statistics").is_none(), has_statistics);
    }
}

/// RADV compiles for a GPU that is not there. It cannot run anything, so lavapipe does the capture's work.
#[test]
fn radv_compiles_nothing_again_for_its_register_counts() {
    let sandbox = need!(Sandbox::lavapipe());
    let radv = need!(vulkan_manifest("icd.d", "radeon_icd"));
    let compile = |cache: &str| {
        let variables =
            format!("RADV_FORCE_FAMILY=navi21 VK_ICD_FILENAMES={radv} MESA_SHADER_CACHE_DIR=$PWD/{cache}");
        format!("{variables} ergscope-workloads registers --compile-only")
    };
    let entries =
        |cache: &str| text(&succeeded(sandbox.run("find", &[cache, "-type", "f"])).stdout).lines().count();
    let recorded_registers = |cache: &str| -> Value {
        let script = format!("{} && ergscope-workloads case occlusion", compile(cache));
        sandbox.record("pass", &["sh", "-c", &script]);
        let shaders = sandbox.rows("shaders");
        shaders.iter().find(|shader| shader["name"] == "spills.comp").unwrap()["registers"].clone()
    };

    succeeded(sandbox.run("sh", &["-c", &compile("warm")]));
    let before = entries("warm");
    assert_eq!(recorded_registers("warm"), Value::Null);
    assert_eq!(entries("warm"), before, "the driver has compiled a pipeline that it had in its cache");
    assert_eq!(sandbox.notice("cached_pipelines").unwrap()["count"], 3);

    // Where the program would have waited for the compiler anyway, the counts are free. The next run finds them cached.
    for _ in 0..2 {
        assert!(number(&recorded_registers("cold")) > 0);
        assert_eq!((entries("cold"), sandbox.notice("cached_pipelines")), (before, None));
    }
}

#[test]
fn vkd3d_proton_is_told_to_pass_its_shaders_code() {
    let mut sandbox = Sandbox::new();
    for (own, expected) in
        [("", "pipeline_library_ignore_spirv\n"), ("dxr", "dxr,pipeline_library_ignore_spirv\n")]
    {
        sandbox.set_env("VKD3D_CONFIG", own);
        assert_eq!(text(&sandbox.ergscope("record -- printenv VKD3D_CONFIG").stdout), expected);
    }
}

/// Mesa's overlay stands in for Steam's, in the folder where Steam installs that.
#[test]
fn an_overlays_draws_are_not_the_programs() {
    let mut sandbox = need!(Sandbox::lavapipe());
    let overlay = need!(vulkan_manifest("explicit_layer.d", "VkLayer_MESA_overlay"));
    let command =
        [&*need!(program("xvfb-run")), "-a", &*need!(program("vkcube")), "--c", "10"].map(str::to_owned);
    let mut overlay: Value = serde_json::from_slice(&std::fs::read(overlay).unwrap()).unwrap();
    overlay["layer"]["disable_environment"] = json!({"NO_OVERLAY": "1"});
    let folder = sandbox.path("share/vulkan/implicit_layer.d");
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(folder.join("overlay.json"), overlay.to_string()).unwrap();
    sandbox.set_env("XDG_DATA_HOME", sandbox.path("share").display());
    sandbox.set_env("VK_LAYER_MESA_OVERLAY_CONFIG", "output_file=overlay.csv");
    sandbox.record("pass", &command.each_ref().map(String::as_str));
    assert!(sandbox.path("overlay.csv").exists(), "the overlay did not run");
    let names = Vec::from_iter(sandbox.rows("ergs").iter().map(|erg| erg["name"].clone()));
    assert_eq!(names, ["vkCmdDraw"; 10]);
}
