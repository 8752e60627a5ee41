//! Frame boundaries, debug markers, barriers and compiles.

use crate::common::*;
use crate::need;

#[test]
fn frame_boundaries_end_frames_on_a_driver_without_them() {
    for bench in need!(Bench::on_both_lavapipes()) {
        assert_eq!(printed(&bench.cleanly("", "case boundary --frames 4"))["boundary"], true);
        assert_eq!(bench.summary()["frames_from"], "boundaries");
        assert_eq!(bench.rows("frames").iter().map(|it| number(&it["ergs"])).collect::<Vec<_>>(), [9; 4]);
    }
}

#[test]
fn debug_markers_become_passes_and_names() {
    for bench in need!(Bench::on_both_lavapipes()) {
        assert_eq!(printed(&bench.cleanly("", "case marker --frames 1"))["marker"], true);
        let passes = bench.rows("passes");
        let ergs_in = |name: &str| number(&passes.iter().find(|pass| pass["name"] == name).unwrap()["ergs"]);
        assert_eq!((ergs_in("Outer"), ergs_in("Inner")), (7, 3));
        assert_eq!(bench.rows("ergs")[0]["program"], "Marked pipeline");
    }
}

#[test]
fn barriers_lie_between_the_ergs_of_their_queue() {
    let bench = need!(Bench::lavapipe());
    bench.cleanly("", "case transfers --frames 2");
    let capture = ergscope_capture::Capture::open(&bench.path(CAPTURE)).unwrap();
    let mut spans: Vec<ergscope_capture::schema::Span> = capture.read_all().unwrap();
    spans.retain(|span| span.kind == Some(ergscope_model::SpanKind::Barrier));
    assert!(spans.len() >= 4 && spans.iter().any(|span| span.name == "vkCmdPipelineBarrier"), "{spans:?}");
    for erg in bench.rows("ergs") {
        let start_ns = number(&erg["start_ns"]);
        let duration_ns = number(&erg["duration_ns"]);
        assert!(
            spans
                .iter()
                .all(|it| it.start_ns + it.duration_ns <= start_ns || it.start_ns >= start_ns + duration_ns)
        );
    }
}

#[test]
fn the_frame_with_a_compile_is_marked() {
    let bench = need!(Bench::lavapipe());
    let said = text(&bench.cleanly("--timing pass", "demo --frames 24 --size 64").stderr);
    let frames = bench.rows("frames");
    let marked: Vec<_> =
        frames.iter().filter(|it| it["compiles"] != 0).map(|it| number(&it["frame"])).collect();
    assert_eq!(marked, [0, 20]);
    assert!(said.contains("Shaders compiled in 1 frame"), "{said}");
}

#[test]
fn a_named_command_or_pass_ends_the_frames_of_a_program_that_does_not_present() {
    let bench = need!(Bench::lavapipe());
    let python = need!(python());
    let scene = repository("tests/programs/pygfx_scene.py");
    let flags = "erg --frame-end vkCmdCopyImageToBuffer";
    bench.record(flags, &[&python, scene.to_str().unwrap()]);
    assert_eq!(bench.summary()["frames_from"], "named_work");
    let ergs = bench.rows("ergs");
    let last: Vec<_> =
        ergs.chunk_by(|a, b| a["frame"] == b["frame"]).map(|it| &it[it.len() - 1]["name"]).collect();
    assert_eq!(last, ["vkCmdCopyImageToBuffer"; 5]);
    assert!(bench.rows("passes --frames 1..").iter().all(|pass| pass["runs"] == 4));

    let record = |name: &str| {
        let args =
            ["record", "-o", CAPTURE, "--frame-end", name, "--", "ergscope-workloads", "case", "marker"];
        bench.run(ERGSCOPE, &args)
    };
    let ends_frames =
        |name: &str| record(name).status.success() && bench.summary()["frames_from"] == "named_work";
    assert!(ends_frames("Inner"));
    let inner = bench.rows("passes").into_iter().find(|pass| pass["name"] == "Inner").unwrap();
    assert!(ends_frames(inner["path"].as_str().filter(|path| path.contains('/')).unwrap()));
    assert!(text(&record("Render pass 2").stderr).contains("its number depends on where frames end"));
}

#[test]
fn a_frame_end_that_does_nothing_says_why() {
    let bench = need!(Bench::lavapipe());
    for (name, case, exit_code, source, why) in [
        ("Other/Inner", "marker", 2, "submits", r#"is named "Other/Inner""#),
        ("vkCmdDraw", "boundary", 0, "boundaries", "the program ends its frames itself"),
    ] {
        let output = bench
            .recorder(&format!("--frame-end {name}"), &format!("case {case} --frames 3"))
            .output()
            .unwrap();
        let said = text(&output.stderr);
        assert!(said.contains(why) && output.status.code() == Some(exit_code), "{said}");
        assert_eq!((&bench.summary()["frames_from"], bench.rows("frames").len()), (&source.into(), 3));
    }
}
