//! Every way to hand the driver a shader.

use serde_json::Value;

use ergscope_harness::*;

/// Records a workload, and returns a sorted line `STAGE NAME ERGS` for each of its shaders.
fn shaders(sandbox: &Sandbox, args: &str) -> Vec<String> {
    sandbox.record_validated("", args);
    let line = |shader: &Value| {
        format!(
            "{} {} {}",
            shader["stage"].as_str().unwrap(),
            shader["name"].as_str().unwrap(),
            shader["ergs"]
        )
    };
    let mut lines: Vec<_> = sandbox.rows("shaders").iter().map(line).collect();
    lines.sort();
    lines
}

#[test]
fn code_and_a_name_chained_on_the_stage() {
    for sandbox in need!(Sandbox::on_both_lavapipes()) {
        let expected = ["CS pattern.comp 1", "PS Chained pixels 9", "VS quad.vert 9"];
        assert_eq!(shaders(&sandbox, "case chained --frames 1"), expected);
    }
}

#[test]
fn linked_libraries_share_their_shaders_and_are_no_programs() {
    for sandbox in need!(Sandbox::on_both_lavapipes()) {
        let expected = ["PS cheap.frag 2", "PS stripes.frag 7", "VS quad.vert 9"];
        assert_eq!(shaders(&sandbox, "case libraries --frames 1"), expected);
        let mut programs: Vec<_> =
            sandbox.rows("programs").iter().map(|program| program["name"].to_string()).collect();
        programs.sort();
        assert_eq!(programs, [r#""Fast cheap""#, r#""Fast stripes""#, r#""Optimised stripes""#]);
        assert!(sandbox.rows("ergs").iter().all(|erg| erg["shaders"][0].as_str().unwrap().starts_with("VS")));
    }
}

#[test]
fn shader_objects_are_billed_as_they_are_bound() {
    let sandbox = need!(Sandbox::validating_newer());
    let expected = [
        "CS Pattern object 1",
        "PS Binary object 1",
        "PS Cheap object 2",
        "PS Linked pixels 2",
        "PS Stripes object 3",
        "PS heavy.frag 1",
        "VS Linked vertex 2",
        "VS quad.vert 7",
    ];
    assert_eq!(shaders(&sandbox, "case objects --frames 1"), expected);
    let rows = sandbox.rows("shaders");
    assert_eq!(rows.iter().find(|shader| shader["name"] == "Binary object").unwrap()["status"], "no_code");
}

#[test]
fn each_entry_point_of_a_module_is_a_shader() {
    let expected = [
        "PS Three entries (shade_flat) 4",
        "PS Three entries (shade_rings) 5",
        "VS Three entries (place_corner) 9",
    ];
    assert_eq!(shaders(&need!(Sandbox::validating()), "case entries --frames 1"), expected);
}

#[test]
fn a_reused_handle_starts_afresh() {
    let sandbox = need!(Sandbox::lavapipe());
    let expected = ["PS cheap.frag 27", "PS stripes.frag 18", "VS quad.vert 45"];
    assert_eq!(shaders(&sandbox, "case handles --frames 5"), expected);
    for erg in sandbox.rows("ergs") {
        assert_eq!(erg["program"], ["Even", "Odd"][number(&erg["frame"]) as usize % 2]);
    }
}

#[test]
fn a_ray_launch_has_the_shaders_of_all_groups() {
    let expected = [
        "AH hole.rahit 2",
        "CH surface.rchit 2",
        "RC brighten.rcall 2",
        "RG camera.rgen 2",
        "RM background.rmiss 2",
    ];
    assert_eq!(shaders(&need!(Sandbox::validating_newer()), "case rays --frames 1"), expected);
}
