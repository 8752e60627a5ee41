//! Contexts, threads and processes that end in awkward ways.

use ergscope_harness::*;

use super::*;

#[test]
fn an_idle_context_does_not_hold_up_the_others() {
    let sandbox = need!(Sandbox::opengl());
    sandbox.record("erg", &["./opengl", "idle_loader"]);
    assert_eq!(column(&sandbox.rows("frames"), "ergs"), [2, 1, 1]);
    assert_eq!(sandbox.notice("untimed").unwrap()["count"], 1);
}

#[test]
fn a_process_ends_with_its_last_thread() {
    let sandbox = need!(Sandbox::opengl());
    sandbox.record("erg", &["timeout", "-s", "KILL", "60", "./opengl", "last_thread"]);
    assert!(sandbox.summary()["ergs"] == 3 && problem_notices(&sandbox).is_empty());
}

#[test]
fn the_work_of_a_forked_child_is_reported_as_lost() {
    let sandbox = need!(Sandbox::opengl());
    sandbox.record("auto", &["./opengl", "forked"]);
    assert!(sandbox.notice("dropped").unwrap()["message"].as_str().unwrap().contains("forked"));
}

#[test]
fn nothing_is_shown_in_a_window_that_is_gone() {
    let sandbox = need!(Sandbox::opengl());
    let xvfb = need!(program("xvfb-run"));
    need!(sandbox.cc("loaders", "loaders/loaders.c", "-DFRONT -lGL -lX11"));
    for timing in TIMINGS {
        sandbox.record(timing, &[&xvfb, "-a", "./loaders"]);
        assert_eq!(sandbox.summary()["ergs"], 16);
    }
}
