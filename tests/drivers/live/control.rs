//! Who may control a program, what its graphs hold, and what is left when it or the browser ends.

use serde_json::json;

use super::session::LiveSession;
use ergscope_harness::*;

#[test]
fn control_needs_the_token_and_our_own_page() {
    let sandbox = need!(Sandbox::lavapipe());
    let session = LiveSession::vulkan(&sandbox, "bound cpu");
    let capture = json!({ "capture": { "frames": 1 } });
    let request = || session.post("viewer/live", &capture);
    for refused in [
        session.get("viewer/live"),
        request(),
        request().bearer_auth(""),
        request().bearer_auth("0".repeat(32)),
        request().bearer_auth(&session.token).header("origin", "http://example.invalid"),
        request().bearer_auth(&session.token).header("host", "example.invalid"),
        session.post("viewer/live/token", &json!({ "token": "" })),
    ] {
        assert_eq!(refused.send().unwrap().status(), 403);
    }
    assert!(session.base.starts_with("http://127.0.0.1:") && !sandbox.path(CAPTURE).exists());
    let first = session.token.clone();
    let from_own_page = request().bearer_auth(&session.token).header("origin", &session.base);
    assert_eq!(from_own_page.send().unwrap().status(), 200);
    session.end();
    assert_ne!(LiveSession::vulkan(&sandbox, "bound cpu").token, first);
}

#[test]
fn the_graphs_and_a_capture_hold_the_known_counts() {
    let sandbox = need!(Sandbox::validating());
    let session = LiveSession::vulkan(&sandbox, "bound cpu");
    assert_eq!(session.request(json!({ "capture": { "frames": 7 } }))["saved"]["file"], CAPTURE);
    let point = session.status()["points"].as_array().unwrap().last().unwrap().clone();
    let paths: Vec<_> = point["passes"].as_array().unwrap().iter().map(|pass| &pass[0]).collect();
    assert_eq!(paths, ["Main pass", "Main pass/Costly", "Main pass/Cheap"]);
    // Three squares, and the copy of the image.
    assert_eq!([&point["ergs"], &point["primitives"]], [4, 6]);
    assert_eq!(session.request(json!({ "capture": { "frames": 1 } }))["saved"]["file"], "capture-2.ergs");
    assert!(
        session.request(json!({ "capture": { "frames": 0 } }))["error"]
            .as_str()
            .unwrap()
            .contains("1 to 10000")
    );
    assert!(text(&session.end().stderr).contains("ergscope view capture.ergs capture-2.ergs"));
    let summary = sandbox.summary();
    let frames = sandbox.rows("frames");
    assert_eq!([&summary["frames"], &summary["ergs"], &summary["shaders"]], [7, 28, 2]);
    assert_eq!(number(&frames[6]["program_frame"]), number(&frames[0]["program_frame"]) + 6);
}

#[test]
fn a_program_that_ends_leaves_its_capture_and_nothing_else() {
    let mut sandbox = need!(Sandbox::validating());
    std::fs::create_dir(sandbox.path("tmp")).unwrap();
    sandbox.set_env("TMPDIR", sandbox.path("tmp").display());
    let session = LiveSession::vulkan(&sandbox, "bound pixels");
    session.apply(&session.draft(&session.hash_of("heavy.frag"), "source"), "65000", "9");
    assert!(session.request(json!("measure"))["comparison"].is_object());
    // The page that asked has gone too.
    let request =
        session.post("viewer/live", &json!({ "capture": { "frames": 10_000 } })).bearer_auth(&session.token);
    assert!(request.timeout(std::time::Duration::from_millis(500)).send().is_err());
    wait_until("frames are captured", || {
        session.status()["task"].as_str().is_some_and(|task| task.starts_with("Capturing"))
    });
    assert!(session.request(json!("measure"))["error"].as_str().unwrap().contains("under way"));
    session.end();
    std::fs::rename(sandbox.path("capture-2.ergs"), sandbox.path(CAPTURE)).unwrap();
    assert!(number(&sandbox.summary()["frames"]) > 0 && sandbox.notice("replaced").is_some());
    assert!(
        std::fs::read_dir(sandbox.path("tmp")).unwrap().next().is_none()
            && !sandbox.path("capture-2.ergs.partial").exists()
    );
}

#[test]
fn edits_go_when_no_page_is_left_and_their_text_stays() {
    let sandbox = need!(Sandbox::validating());
    let session = LiveSession::vulkan(&sandbox, "bound cpu");
    let hash = session.hash_of("heavy.frag");
    let original = session.image();
    session.apply(&session.draft(&hash, "source"), "65000", "0");
    assert!(session.image() != original);
    wait_until("the edit is taken back", || session.image() == original);
    let opened = session.request(json!({ "open": { "hash": hash, "form": "source" } }));
    assert!(opened["draft"]["text"].as_str().unwrap().contains("MAX_ITERATIONS = 65000"));
    assert!(opened["edit"]["text"].as_str().unwrap().contains("MAX_ITERATIONS = 0"));
    session.end();
}

#[test]
fn a_killed_recorder_leaves_the_program_as_it_was_built() {
    let sandbox = need!(Sandbox::lavapipe());
    let mut session = LiveSession::vulkan(&sandbox, "bound cpu");
    let original = session.image();
    session.apply(&session.draft(&session.hash_of("heavy.frag"), "source"), "65000", "0");
    assert!(session.image() != original);
    session.child.kill().unwrap();
    wait_until("the edit is taken back", || session.image() == original);
    sandbox.write("image.end", "");
    wait_until("the program ends", || {
        std::fs::read_to_string(sandbox.path("stdout")).unwrap().contains("ergs_per_frame")
    });
}
