//! Frame boundaries, debug markers, barriers and compiles.

use ergscope_harness::*;

#[test]
fn frame_boundaries_end_frames_on_a_driver_without_them() {
    for sandbox in need!(Sandbox::on_both_lavapipes()) {
        assert_eq!(printed_json(&sandbox.record_validated("", "case boundary --frames 4"))["boundary"], true);
        assert_eq!(sandbox.summary()["frames_from"], "boundaries");
        assert_eq!(
            sandbox.rows("frames").iter().map(|frame| number(&frame["ergs"])).collect::<Vec<_>>(),
            [9; 4]
        );
    }
}

#[test]
fn debug_markers_become_passes_and_names() {
    for sandbox in need!(Sandbox::on_both_lavapipes()) {
        assert_eq!(printed_json(&sandbox.record_validated("", "case marker --frames 1"))["marker"], true);
        let passes = sandbox.rows("passes");
        let ergs_in = |name: &str| number(&passes.iter().find(|pass| pass["name"] == name).unwrap()["ergs"]);
        assert_eq!((ergs_in("Outer"), ergs_in("Inner")), (7, 3));
        assert_eq!(sandbox.rows("ergs")[0]["program"], "Marked pipeline");
    }
}

#[test]
fn barriers_lie_between_the_ergs_of_their_queue() {
    let sandbox = need!(Sandbox::lavapipe());
    sandbox.record_validated("", "case transfers --frames 2");
    let capture = ergscope_capture::Capture::open(&sandbox.path(CAPTURE)).unwrap();
    let mut spans: Vec<ergscope_capture::schema::Span> = capture.read_all().unwrap();
    spans.retain(|span| span.kind == Some(ergscope_model::SpanKind::Barrier));
    assert!(spans.len() >= 4 && spans.iter().any(|span| span.name == "vkCmdPipelineBarrier"), "{spans:?}");
    for erg in sandbox.rows("ergs") {
        let start_ns = number(&erg["start_ns"]);
        let duration_ns = number(&erg["duration_ns"]);
        assert!(
            spans.iter().all(|span| span.start_ns + span.duration_ns <= start_ns
                || span.start_ns >= start_ns + duration_ns)
        );
    }
}

#[test]
fn the_frame_with_a_compile_is_marked() {
    let sandbox = need!(Sandbox::lavapipe());
    let stderr = text(&sandbox.record_validated("--timing pass", "demo --frames 24 --size 64").stderr);
    let frames = sandbox.rows("frames");
    let marked: Vec<_> =
        frames.iter().filter(|frame| frame["compiles"] != 0).map(|frame| number(&frame["frame"])).collect();
    assert_eq!(marked, [0, 20]);
    assert!(stderr.contains("Shaders compiled in 1 frame"), "{stderr}");
}

#[test]
fn a_named_command_or_pass_ends_the_frames_of_a_program_that_does_not_present() {
    let sandbox = need!(Sandbox::lavapipe());
    let python = need!(python());
    let scene = repository("tests/programs/pygfx_scene.py");
    let flags = "erg --frame-end vkCmdCopyImageToBuffer";
    sandbox.record(flags, &[&python, scene.to_str().unwrap()]);
    assert_eq!(sandbox.summary()["frames_from"], "named_work");
    let ergs = sandbox.rows("ergs");
    let last: Vec<_> =
        ergs.chunk_by(|a, b| a["frame"] == b["frame"]).map(|frame| &frame[frame.len() - 1]["name"]).collect();
    assert_eq!(last, ["vkCmdCopyImageToBuffer"; 5]);
    assert!(sandbox.rows("passes --frames 1..").iter().all(|pass| pass["runs"] == 4));

    let record = |name: &str| {
        let args =
            ["record", "-o", CAPTURE, "--frame-end", name, "--", "ergscope-workloads", "case", "marker"];
        sandbox.run(ERGSCOPE, &args)
    };
    let ends_frames =
        |name: &str| record(name).status.success() && sandbox.summary()["frames_from"] == "named_work";
    assert!(ends_frames("Inner"));
    let inner = sandbox.rows("passes").into_iter().find(|pass| pass["name"] == "Inner").unwrap();
    assert!(ends_frames(inner["path"].as_str().filter(|path| path.contains('/')).unwrap()));
    assert!(text(&record("Render pass 2").stderr).contains("its number depends on where frames end"));
}

#[test]
fn a_frame_end_that_does_nothing_says_why() {
    let sandbox = need!(Sandbox::lavapipe());
    for (name, case, exit_code, source, why) in [
        ("Other/Inner", "marker", 2, "submits", r#"is named "Other/Inner""#),
        ("vkCmdDraw", "boundary", 0, "boundaries", "the program ends its frames itself"),
    ] {
        let output = sandbox
            .record_command(&format!("--frame-end {name}"), &format!("case {case} --frames 3"))
            .output()
            .unwrap();
        let stderr = text(&output.stderr);
        assert!(stderr.contains(why) && output.status.code() == Some(exit_code), "{stderr}");
        assert_eq!((&sandbox.summary()["frames_from"], sandbox.rows("frames").len()), (&source.into(), 3));
    }
}
