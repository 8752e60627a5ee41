//! Snapshots of framebuffers, against known histories.

use ergscope_harness::*;

use crate::bands::check_all_bands;

/// Records a case, and requires that the program sees what it sees when it runs alone.
fn record(sandbox: &Sandbox, flags: &str, case: &str) {
    let seen = |output| {
        let mut report = printed_json(&succeeded(output));
        report.as_object_mut().unwrap().retain(|field, _| !field.ends_with("_ns"));
        report
    };
    let line = format!("record -o {CAPTURE} {flags} -- ./opengl {case} 72 4");
    assert_eq!(seen(sandbox.ergscope(&line)), seen(sandbox.run("./opengl", &[case, "72", "4"])), "{case}");
}

#[test]
fn histories_are_the_known_ones() {
    let mut sandbox = need!(Sandbox::opengl());
    for timing in ["pass", "erg", "isolated"] {
        record(&sandbox, &format!("--snapshots --timing {timing}"), "bands");
        check_all_bands(&sandbox, 4);
        let frames = sandbox.rows("frames");
        assert!(
            frames[1]["disturbed"] == true
                && frames[1]["gpu_time_ns"].is_null()
                && frames[3]["disturbed"] == false
        );
        assert_eq!(sandbox.notice_messages("missing_snapshots").concat(), "");
    }
    // The window is blitted to in its lower half, which was the same a frame before.
    assert_eq!(sandbox.rows("targets")[4]["name"], "Default framebuffer");
    assert_eq!(sandbox.rows("pixel --target 4 --pixel 70,3")[0]["after"][2], 1.0);
    record(&sandbox, "--snapshots=Glass", "bands");
    assert_eq!(sandbox.rows("pixel --target 1 --pixel 20,5").len(), 2);

    for (variable, targets, why) in [
        ("SNORM", 1, "Glow has no snapshots, because its signed normalised format is not supported"),
        ("ES", 2, "OpenGL ES cannot read depth"),
    ] {
        sandbox.set_env(variable, "1");
        record(&sandbox, "--snapshots", "bands");
        check_all_bands(&sandbox, targets);
        assert!(
            sandbox.notice_messages("missing_snapshots").concat().contains(why),
            "{}",
            sandbox.notice_messages("missing_snapshots").concat()
        );
        sandbox.env.pop();
    }
}

#[test]
fn uploads_and_state_for_reading_do_not_falsify_them() {
    let mut sandbox = need!(Sandbox::opengl());
    sandbox.set_env("MEDDLE", "1");
    record(&sandbox, "--snapshots", "bands");
    check_all_bands(&sandbox, 4);
    let history = sandbox.rows("pixel --target 0 --pixel 71,0");
    let upload = history.iter().find(|change| change["after"] == serde_json::json!([1.0, 1.0, 1.0, 1.0]));
    assert_eq!(upload.unwrap()["cause"], "earlier", "{history:?}");
}

#[test]
fn no_kind_of_program_notices_them() {
    let sandbox = need!(Sandbox::opengl());
    for case in ["actions", "passes", "programs", "surfaceless", "legacy", "open_lists", "old_es"] {
        record(&sandbox, "--snapshots --frames 0..100", case);
        assert!(
            sandbox.notice("snapshot_frames").is_some() && sandbox.notice("probe_fault").is_none(),
            "{case}"
        );
    }
}

#[test]
fn targets_have_their_own_formats_whatever_they_are_read_as() {
    let mut sandbox = need!(Sandbox::opengl());
    let all = [
        ("R8", "R8_UNORM", "R"),
        ("RGB565", "R5G6B5_UNORM_PACK16", "RGB"),
        ("SRGB8_ALPHA8", "R8G8B8A8_SRGB", "RGBA"),
        ("RG16F", "R16G16_SFLOAT", "RG"),
        ("R11F_G11F_B10F", "B10G11R11_UFLOAT_PACK32", "RGB"),
        ("RGB10_A2", "A2B10G10R10_UNORM_PACK32", "RGBA"),
        ("RG16", "R16G16_UNORM", "RG"),
        ("DEPTH_COMPONENT16", "D16_UNORM", "D"),
        ("DEPTH24_STENCIL8", "X8_D24_UNORM_PACK32", "D"),
        ("DEPTH24_STENCIL8, stencil", "S8_UINT", "S"),
    ];
    // OpenGL ES can read the first five.
    for expected in [&all[..], &all[..5]] {
        record(&sandbox, "--snapshots", "formats");
        let targets = sandbox.rows("targets");
        let shown = targets
            .iter()
            .map(|target| ["name", "format", "channels"].map(|field| target[field].as_str().unwrap()));
        assert_eq!(Vec::from_iter(shown.map(<(&str, &str, &str)>::from)), expected);
        let red = &sandbox.rows("pixel --target 3 --pixel 71,71")[0]["after"];
        assert_eq!(*red, serde_json::json!([1.0, 0.0]));
        sandbox.set_env("ES", "1");
    }
}
