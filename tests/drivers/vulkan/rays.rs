//! The ray-tracing inspector, on a scene whose counts, flags and overlap are known.

use serde_json::{Value, json};

use ergscope_harness::*;

/// For each row, the values of the fields that `names` lists.
fn fields(rows: &[Value], names: &str) -> Value {
    rows.iter().map(|row| Value::from_iter(names.split(' ').map(|name| row[name].clone()))).collect()
}

fn findings(sandbox: &Sandbox) -> Value {
    let mut rows = sandbox.rows("findings --frames 2");
    // These two kinds depend on the load of the machine, and have nothing to do with rays.
    rows.retain(|row| row["kind"] != "waits_for_cpu" && row["kind"] != "gpu_hitch");
    rows.sort_by_key(|finding| finding["kind"].to_string());
    fields(&rows, "kind subject")
}

fn overlap(sandbox: &Sandbox) -> f64 {
    sandbox.rows("structures")[0]["overlap_percent"].as_f64().unwrap()
}

#[test]
fn counts_flags_and_overlap_are_the_scenes() {
    let sandbox = need!(Sandbox::validating_newer());
    for timing in ["pass", "erg", "isolated"] {
        sandbox.record_validated(
            &format!("--structures --timing {timing}"),
            "case girders --careless --frames 4 --size 32",
        );
        let mut rows = sandbox.rows("structures --frames 2");
        rows.sort_by_key(|structure| number(&structure["id"]));
        assert_eq!(
            fields(&rows, "name level primitives flags mode erg builds updates bounds"),
            json!([
                [
                    "Cube",
                    "bottom",
                    4,
                    ["allow_compaction", "prefer_fast_trace"],
                    "build",
                    0,
                    1,
                    0,
                    [[0.0, 0.0, 0.0], [0.5, 0.5, 0.5]]
                ],
                [
                    "Girder",
                    "bottom",
                    7,
                    ["prefer_fast_build"],
                    "build",
                    7,
                    4,
                    0,
                    [[0.0, 0.0, 0.0], [3.5, 3.5, 3.5]]
                ],
                ["Scene", "top", 66, ["allow_update"], "update", 8, 1, 3, [[0.0, 0.0, 0.0], [3.5, 3.5, 3.5]]],
            ])
        );
        assert_eq!(rows[1]["build_ns"], sandbox.rows("ergs --ergs 7")[0]["gpu_time_ns"]);
        assert!(rows.iter().all(|structure| number(&structure["bytes"]) > 0
            && structure["build_ns"].is_null() == (timing == "pass")));
    }
    // The girder's box, of surface 73.5, holds 64 of 1.5.
    assert!((overlap(&sandbox) - 100.0 * 96.0 / 169.5).abs() < 1e-9);
    let instances = sandbox.rows("instances");
    assert_eq!(
        fields(&[27, 65].map(|at| instances[at].clone()), "name custom_index mask bounds"),
        json!([
            ["Cube", 27, 255, [[3.0, 2.0, 1.0], [3.5, 2.5, 1.5]]],
            ["Cube", 65, 0, [[0.25, 0.25, 0.25], [0.75, 0.75, 0.75]]]
        ])
    );
    assert_eq!(
        fields(&sandbox.rows("overlaps")[..1], "instances area percent"),
        json!([[[0, 64], 1.5, 100.0]])
    );
    let traces = sandbox.rows("traces");
    let laden = format!("{} laden.rgen", traces[0]["shader"].as_str().unwrap());
    assert_eq!(
        findings(&sandbox),
        json!([
            ["live_state", laden],
            ["no_fast_trace", "Girder"],
            ["off_axis", "Girder, instance 64"],
            ["overlap", "Scene"],
            ["static_rebuilt", "Girder"]
        ])
    );
    assert_eq!(
        fields(&traces, "name call payload_bytes live_bytes reorders"),
        json!([["laden.rgen", "trace", 12, 136, false], ["surface.rchit", "callable", 12, 0, false]])
    );
    assert_eq!(
        fields(traces[0]["live"].as_array().unwrap(), "name bytes"),
        json!([["warm", 64], ["dim", 64], ["pixel", 8]])
    );

    sandbox.record_validated("--structures", "case girders --split --frames 4 --size 32");
    // Four of the seven pieces have the box of a cube.
    assert!((overlap(&sandbox) - 100.0 * 6.0 / 106.5).abs() < 1e-9);
    assert_eq!(
        (&sandbox.rows("traces")[0]["live_bytes"], findings(&sandbox)),
        (&json!(136 - 128), json!([]))
    );
}

#[test]
fn structures_from_before_a_trigger_are_known_and_clones_too() {
    let sandbox = need!(Sandbox::validating_newer());
    sandbox.record_validated("--structures --frames 20..22", "case girders --frames 30 --size 32");
    let rows = sandbox.rows("structures --frames 0");
    assert_eq!(fields(&rows[..1], "name erg builds updates"), json!([["Scene", 0, 0, 2]]));
    assert_eq!(fields(&rows[1..], "erg build_ns"), json!([[null, null], [null, null]]));
    assert!((overlap(&sandbox) - 100.0 * 96.0 / 169.5).abs() < 1e-9);

    sandbox.record_validated("--structures", "case rays --frames 2 --size 32");
    assert_eq!(
        fields(&sandbox.rows("instances"), "name bounds"),
        json!([["Cloned triangle", [[-0.8f32, -0.8f32, 0.0], [0.8f32, 0.7f32, 0.0]]]])
    );
    sandbox.record_validated("", "case rays --frames 2 --size 32");
    let refused = sandbox.ergscope(&format!("report {CAPTURE} --table structures"));
    assert!(text(&refused.stderr).contains("record with --structures") && sandbox.rows("traces").len() == 2);
}
