//! Snapshots of render targets, against known histories and against the program's own image.

use ergscope_harness::*;
use serde_json::{Value, json};

use crate::bands::check_all_bands;

fn disturbed_frames(sandbox: &Sandbox) -> Vec<u64> {
    sandbox
        .rows("frames")
        .iter()
        .filter(|frame| frame["disturbed"] == true)
        .map(|frame| number(&frame["program_frame"]))
        .collect()
}

#[test]
fn histories_are_the_known_ones_and_their_frame_is_out_of_the_statistics() {
    for (sandbox, timing) in
        need!(Sandbox::on_both_lavapipes()).iter().flat_map(|sandbox| TIMINGS.map(|timing| (sandbox, timing)))
    {
        sandbox.record_validated(
            &format!("--snapshots --frames 6..100 --timing {timing}"),
            "case bands --frames 100 --size 72",
        );
        check_all_bands(sandbox, 4);
        assert_eq!(sandbox.notice_messages("missing_snapshots").concat(), "");
        let frames = sandbox.rows("frames");
        let slowed = disturbed_frames(sandbox);
        assert!(slowed[0] == 6 && !slowed.contains(&99) && frames[0]["gpu_time_ns"].is_null(), "{frames:?}");
        let longest_ns = frames
            .iter()
            .filter(|frame| frame["disturbed"] == false)
            .map(|frame| number(&frame["duration_ns"]))
            .max();
        assert_eq!(sandbox.summary()["frame_ms"]["max"], json!(longest_ns.unwrap() as f64 / 1e6));
        // The floor has four of the five columns of tiles.
        assert_eq!(sandbox.rows("targets")[3]["bytes"], 4 * 5 * 256);
    }
}

#[test]
fn a_pass_a_budget_and_a_frame_that_never_comes() {
    let sandbox = need!(Sandbox::validating_newer());
    sandbox.record_validated("--snapshots=Bands/Glass", "case bands --size 72");
    let history = sandbox.rows("pixel --target 1 --pixel 20,5");
    let fields: Vec<_> = history.iter().map(|change| json!([change["cause"], change["after"]])).collect();
    assert_eq!(json!(fields), json!([["earlier", [2.0, 4.0, 6.0, 1.0]], ["erg", [5.0, 2.0, 3.0, 1.0]]]));

    // The clear takes 0.7 MiB.
    sandbox.record_validated("--snapshots --snapshot-budget 1", "case bands --size 208");
    let targets = sandbox.rows("targets");
    assert!(
        sandbox.notice_messages("missing_snapshots").concat().contains("filled their budget")
            && targets[0]["ergs"] == 1
            && targets[1]["ergs"] == 0,
        "{targets:?}"
    );
    assert!(targets.iter().map(|target| number(&target["bytes"])).sum::<u64>() <= 1 << 20);

    sandbox.record_validated("--snapshots=Water", "case bands --size 32");
    let refused = sandbox.ergscope(&format!("report {CAPTURE} --table targets"));
    assert!(
        text(&refused.stderr).contains("nothing was drawn in a pass called \"Water\"")
            && !refused.status.success()
    );

    sandbox.record_validated("--snapshots --delay 200ms --frames 0..3", "case hitch --frames 300 --size 32");
    assert_eq!(
        (sandbox.rows("targets").len(), disturbed_frames(&sandbox)[0]),
        (1, number(&sandbox.rows("frames")[0]["program_frame"]))
    );
}

#[test]
fn the_last_snapshot_is_the_programs_image_and_what_has_none_says_why() {
    let sandbox = need!(Sandbox::validating_newer());
    for (case, target, why) in [
        ("demo", None, ""),
        ("heavy-and-cheap --iterations 20 --dynamic", Some("Output"), ""),
        (
            "case msaa",
            Some("Multisampled colour"),
            "Multisampled depth has no snapshots, because multisampled depth",
        ),
        ("case msaa2", Some("Multisampled colour"), "multisampled depth"),
        ("case msaa-dynamic", Some("Multisampled colour"), "multisampled depth"),
        ("case hitch --prerecorded", Some("Output"), ""),
        ("case objects", Some("Output"), ""),
        ("case handles", Some("Output"), ""),
        ("case occlusion", None, "a query"),
        ("case subpasses", None, "several subpasses"),
        ("case secondaries", None, "secondary command buffer"),
        ("case multiview", None, "several views"),
        ("case suspended", None, "suspended"),
    ] {
        let args = format!("{case} --frames 3 --size 40 --image image.ppm");
        sandbox.run_workload(&args);
        let image = sandbox.read("image.ppm");
        sandbox.record_validated("--snapshots --frames 2", &args);
        let missing = sandbox.notice_messages("missing_snapshots").concat();
        assert!(sandbox.read("image.ppm") == image, "{case}");
        assert!(missing.contains(why) && missing.is_empty() == why.is_empty(), "{case}: {missing}");
        let Some(name) = target else { continue };
        let targets = sandbox.rows("targets");
        let target = targets
            .iter()
            .rfind(|target| target["name"] == name)
            .unwrap_or_else(|| panic!("{case}: {targets:?}"));
        for (x, y) in [(0, 0), (9, 12), (20, 20), (31, 17), (39, 39)] {
            let history = sandbox.rows(&format!("pixel --target {} --pixel {x},{y}", target["id"]));
            let byte = |channel: &Value| (255.0 * channel.as_f64().unwrap()).round() as u8;
            let last: Vec<_> =
                history.last().unwrap()["after"].as_array().unwrap().iter().map(byte).take(3).collect();
            assert_eq!(last, image[image.len() - 3 * (1600 - 40 * y - x)..][..3], "{case} at {x},{y}");
        }
    }
}

#[test]
fn vkcube_records_once_and_so_has_snapshots_but_no_times() {
    let sandbox = need!(Sandbox::validating());
    let xvfb = need!(program("xvfb-run"));
    let vkcube = need!(program("vkcube"));
    let bare = validation_message_ids(&succeeded(sandbox.run(&xvfb, &["-a", &vkcube, "--c", "8"])));
    let output = sandbox
        .run(ERGSCOPE, &["record", "-o", CAPTURE, "--snapshots", "--", &xvfb, "-a", &vkcube, "--c", "8"]);
    assert_eq!(validation_message_ids(&succeeded(output)), bare);
    let targets = sandbox.rows("targets");
    assert_eq!(
        json!(Vec::from_iter(targets.iter().map(|target| json!([
            target["name"],
            target["first_erg"],
            target["ergs"]
        ])))),
        json!([["Swapchain image", 1, 1], ["Depth", 1, 1]])
    );
    assert_eq!(
        [
            sandbox.rows("pixel --target 0 --pixel 250,250").len(),
            sandbox.rows("pixel --target 0 --pixel 2,2").len()
        ],
        [2, 1]
    );
    assert!(sandbox.summary()["frame_ms"]["median"].is_null() && disturbed_frames(&sandbox).len() == 8);
}
