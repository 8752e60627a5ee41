//! Who may control a program, what its graphs hold, and what is left when it or the browser ends.

use serde_json::json;

use crate::common::*;
use crate::need;
use crate::running::Running;

#[test]
fn control_needs_the_token_and_our_own_page() {
    let bench = need!(Bench::lavapipe());
    let running = Running::vulkan(&bench, "bound cpu");
    let capture = json!({ "capture": { "frames": 1 } });
    let ask = || running.post("viewer/live", &capture);
    for refused in [
        running.get("viewer/live"),
        ask(),
        ask().bearer_auth(""),
        ask().bearer_auth("0".repeat(32)),
        ask().bearer_auth(&running.token).header("origin", "http://example.invalid"),
        ask().bearer_auth(&running.token).header("host", "example.invalid"),
        running.post("viewer/live/token", &json!({ "token": "" })),
    ] {
        assert_eq!(refused.send().unwrap().status(), 403);
    }
    assert!(running.base.starts_with("http://127.0.0.1:") && !bench.path(CAPTURE).exists());
    let first = running.token.clone();
    let own = ask().bearer_auth(&running.token).header("origin", &running.base);
    assert_eq!(own.send().unwrap().status(), 200);
    running.end();
    assert_ne!(Running::vulkan(&bench, "bound cpu").token, first);
}

#[test]
fn the_graphs_and_a_capture_hold_the_known_counts() {
    let bench = need!(Bench::validating());
    let running = Running::vulkan(&bench, "bound cpu");
    assert_eq!(running.ask(json!({ "capture": { "frames": 7 } }))["saved"]["file"], CAPTURE);
    let point = running.status()["points"].as_array().unwrap().last().unwrap().clone();
    let paths: Vec<_> = point["passes"].as_array().unwrap().iter().map(|pass| &pass[0]).collect();
    assert_eq!(paths, ["Main pass", "Main pass/Costly", "Main pass/Cheap"]);
    // Three squares, and the copy of the image.
    assert_eq!([&point["ergs"], &point["primitives"]], [4, 6]);
    assert_eq!(running.ask(json!({ "capture": { "frames": 1 } }))["saved"]["file"], "capture-2.ergs");
    assert!(
        running.ask(json!({ "capture": { "frames": 0 } }))["error"].as_str().unwrap().contains("1 to 10000")
    );
    assert!(text(&running.end().stderr).contains("ergscope view capture.ergs capture-2.ergs"));
    let summary = bench.summary();
    let frames = bench.rows("frames");
    assert_eq!([&summary["frames"], &summary["ergs"], &summary["shaders"]], [7, 28, 2]);
    assert_eq!(number(&frames[6]["program_frame"]), number(&frames[0]["program_frame"]) + 6);
}

#[test]
fn a_program_that_ends_leaves_its_capture_and_nothing_else() {
    let mut bench = need!(Bench::validating());
    std::fs::create_dir(bench.path("tmp")).unwrap();
    bench.env.push(("TMPDIR", bench.path("tmp").display().to_string()));
    let running = Running::vulkan(&bench, "bound pixels");
    running.apply(&running.draft(&running.hash_of("heavy.frag"), "source"), "65000", "9");
    assert!(running.ask(json!("measure"))["comparison"].is_object());
    // The page that asked has gone too.
    let request =
        running.post("viewer/live", &json!({ "capture": { "frames": 10_000 } })).bearer_auth(&running.token);
    assert!(request.timeout(std::time::Duration::from_millis(500)).send().is_err());
    wait_until("frames are captured", || {
        running.status()["task"].as_str().is_some_and(|it| it.starts_with("Capturing"))
    });
    assert!(running.ask(json!("measure"))["error"].as_str().unwrap().contains("under way"));
    running.end();
    std::fs::rename(bench.path("capture-2.ergs"), bench.path(CAPTURE)).unwrap();
    assert!(number(&bench.summary()["frames"]) > 0 && bench.notice("replaced").is_some());
    assert!(
        std::fs::read_dir(bench.path("tmp")).unwrap().next().is_none()
            && !bench.path("capture-2.ergs.partial").exists()
    );
}

#[test]
fn edits_go_when_no_page_is_left_and_their_text_stays() {
    let bench = need!(Bench::validating());
    let running = Running::vulkan(&bench, "bound cpu");
    let hash = running.hash_of("heavy.frag");
    let original = running.image();
    running.apply(&running.draft(&hash, "source"), "65000", "0");
    assert!(running.image() != original);
    wait_until("the edit is taken back", || running.image() == original);
    let opened = running.ask(json!({ "open": { "hash": hash, "form": "source" } }));
    assert!(opened["draft"]["text"].as_str().unwrap().contains("MAX_ITERATIONS = 65000"));
    assert!(opened["edit"]["text"].as_str().unwrap().contains("MAX_ITERATIONS = 0"));
    running.end();
}

#[test]
fn a_killed_recorder_leaves_the_program_as_it_was_built() {
    let bench = need!(Bench::lavapipe());
    let mut running = Running::vulkan(&bench, "bound cpu");
    let original = running.image();
    running.apply(&running.draft(&running.hash_of("heavy.frag"), "source"), "65000", "0");
    assert!(running.image() != original);
    running.child.kill().unwrap();
    wait_until("the edit is taken back", || running.image() == original);
    std::fs::write(bench.path("image.end"), "").unwrap();
    wait_until("the program ends", || {
        std::fs::read_to_string(bench.path("stdout")).unwrap().contains("ergs_per_frame")
    });
}
